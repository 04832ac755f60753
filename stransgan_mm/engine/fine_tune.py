"""``load_from``: starting from another run's networks, whatever has changed."""
from mmengine.dist import broadcast
from torch import nn

from ..errors import UserError, abridge
from ..models import GAN
from ..models.description import network_changes, network_key
from ..models.networks import build_discriminator, build_generator
from ..models.norm_conversion import convert_norms
from ..models.transfer import State, in_new_terms, matching, matching_share
from ..planning import Plan
from ..planning.pretrained import Pretrained, without_data_settings
from ..storage.weights import part_of
from ..utils.settings import describe_change, dotted
from .imitation import imitate

LEAST_SHARE = 0.5  # Of the smaller network's weights, for two networks to count as a match.


def load_networks(model: GAN, plan: Plan, imitation_steps: int, batch: int) -> list[str]:
    """Load all that fits, and return an account of it."""
    source = plan.pretrained
    assert source is not None
    old, classes = source.generator, plan.data.classes
    notes = [f'{old.source}, iteration {old.iteration:,}']
    if old.classes != classes:
        new = [name for name in classes if name not in old.classes]
        notes += [f'classes: {len(classes) - len(new)} kept by name; new: {abridge(new) or "none"}']
    notes += _load_generator(model, plan, source, imitation_steps, batch)
    for name in model.adversaries:
        notes += _load_discriminator(name, model, plan, source)
    if source.run:  # The plan lives as long as the run.
        source.run.checkpoint['state_dict'].clear()
        source.run.checkpoint['optimizer'].clear()
    return notes


def _load_generator(model: GAN, plan: Plan, source: Pretrained, steps: int,
                    batch: int) -> list[str]:
    old, description, classes = source.generator, plan.networks['generator'], plan.data.classes
    theirs = old.state_dict()
    state = in_new_terms(theirs, model.generator, old.description, description, old.classes,
                         classes, build_generator)
    found = matching(model.generator, state)
    if (share := matching_share(found, model.generator, theirs)) < LEAST_SHARE:
        raise UserError(f"Only {share:.0%} of the generator's weights match those in {old.source}. "
                        "Give the generator that run's widths, depths and noise_size.")
    notes = [_load('generator', model.generator, found), *_changes(source, plan, 'generator')]
    is_same = old.classes == classes and not network_changes(old.description, description,
                                                             'generator')
    if not is_same:
        convert_norms(model.generator, theirs, model.draw_inputs(max(batch, 8)))
        notes += imitate(model, old, classes, steps, batch)
        for value in model.generator.state_dict().values():  # GPUs do not round alike.
            broadcast(value)
    model.generator_ema.load_state_dict(model.generator.state_dict())
    if is_same and source.run:
        model.generator.load_state_dict(part_of(source.run.checkpoint['state_dict'], 'generator'))
    return notes


def _load_discriminator(name: str, model: GAN, plan: Plan, source: Pretrained) -> list[str]:
    network, description = model.adversaries[name].discriminator, plan.networks[name]
    key, all_new = network_key(name), f'{name}: all new, since the file'
    if source.run is None or name not in source.networks:
        return [f'{all_new} has none']
    old = source.networks[name]
    for setting in 'type', 'backbone':
        if (*key, setting) in network_changes(old, description, name):
            return [f'{all_new} has a {old[setting]}']
    theirs = part_of(source.run.checkpoint['state_dict'], dotted(key[1:]))
    state = in_new_terms(theirs, network, old, description, source.generator.classes,
                         plan.data.classes, build_discriminator)
    found, changes = matching(network, state), _changes(source, plan, name)
    if matching_share(found, network, theirs) < LEAST_SHARE:
        return [f"{all_new}'s has other shapes", *changes]
    return [_load(name, network, found), *changes]


def _changes(source: Pretrained, plan: Plan, name: str) -> list[str]:
    old, new = (without_data_settings(side[name]) for side in (source.networks, plan.networks))
    return [describe_change(key, *both) for key, both in network_changes(old, new, name).items()]


def _load(name: str, network: nn.Module, found: State) -> str:
    new = network.load_state_dict(found, strict=False).missing_keys
    parts = dict.fromkeys('.'.join(key.split('.')[:-1][:2]) or key for key in new)
    where = f', in {abridge(parts)}' if new else ''
    return f'{name}: {len(found)} tensors loaded, {len(new)} new{where}'
