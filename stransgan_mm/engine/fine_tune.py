"""``load_from``: starting from another run's networks, whatever has changed."""
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.dist import broadcast
from torch import Tensor, nn

from ..errors import UserError, abridge
from ..models import GAN
from ..models.norm_conversion import convert_norms
from ..storage.checkpoint import part_of, read_checkpoint
from ..storage.stored_generator import StoredGenerator, generator_in, is_export, read_generator
from ..storage.stored_model import build_stored
from ..utils.progress import progress

LEAST_SHARE = 0.5  # Of the smaller network's weights, for two networks to count as a match.
CLOSE_ENOUGH = 1e-4  # Squared error, in [-1, 1] units: about one grey level.

State = dict[str, Tensor]


def stored_networks(path: Path) -> dict[str, dict]:
    """The configs of the networks in a checkpoint or an export."""
    if is_export(path):
        return dict(generator=read_generator(path).config)
    return read_checkpoint(path)['config']['model']


def load_networks(model: GAN, path: Path, classes: list[str], imitation_steps: int,
                  batch: int) -> list[str]:
    """Load all that fits, and return an account of it."""
    state: State = {}
    if is_export(path):
        stored = read_generator(path)
    else:
        checkpoint = read_checkpoint(path)
        stored, state = generator_in(checkpoint, path), checkpoint['state_dict']

    found = _matching(model.generator, _translated(stored, model.generator, classes))
    if (share := _share(found, model.generator, stored.state)) < LEAST_SHARE:
        raise UserError(f"Only {share:.0%} of the generator's weights match those in {path}. Give "
                        "the generator that run's widths, depths and noise_size.")
    notes = [f'{path}, iteration {stored.iteration:,}', _load('generator', model.generator, found)]
    if stored.classes != classes:
        new = [name for name in classes if name not in stored.classes]
        notes.append(
            f'classes: {len(classes) - len(new)} kept by name; new: {abridge(new) or "none"}')
    same = stored.classes == classes and _shapes(stored.state) == _shapes(
        model.generator.state_dict())
    if not same:
        convert_norms(model.generator, stored.state, model.draw_inputs(max(batch, 8)))
        notes += _imitate(model, stored, classes, imitation_steps, batch)
        for value in model.generator.state_dict().values():  # GPUs do not round alike.
            broadcast(value)
    model.generator_ema.load_state_dict(model.generator.state_dict())
    if same and state:
        model.generator.load_state_dict(part_of(state, 'generator'))

    theirs = part_of(state, 'discriminator')
    found = _matching(model.discriminator, theirs)
    if _share(found, model.discriminator, theirs) < LEAST_SHARE:
        return [*notes, 'discriminator: all new, since the file has none like it']
    return [*notes, _load('discriminator', model.discriminator, found)]


def _shapes(state: State) -> dict:
    return {key: value.shape for key, value in state.items()}


def _matching(network: nn.Module, state: State) -> State:
    shapes = _shapes(network.state_dict())
    return {key: value for key, value in state.items() if shapes.get(key) == value.shape}


def _share(found: State, network: nn.Module, source: State) -> float:
    """AdaNorms are left out: they come and go with the classes, and can be most of a network."""
    ours, theirs, shared = (
        sum(value.numel()
            for key, value in state.items()
            if '.modulation.' not in key)
        for state in (network.state_dict(), source, found))
    return shared / max(1, min(ours, theirs))


def _load(name: str, network: nn.Module, found: State) -> str:
    new = network.load_state_dict(found, strict=False).missing_keys
    parts = dict.fromkeys('.'.join(key.split('.')[:-1][:2]) or key for key in new)
    return f'{name}: {len(found)} tensors loaded, {len(new)} new' + (f', in {abridge(parts)}'
                                                                     if new else '')


def _translated(stored: StoredGenerator, generator: Any, classes: list[str]) -> State:
    """The stored state, with its conditions and classes put in the new generator's terms."""
    state = dict(stored.state)
    for key, weight in generator.state_dict().items():
        old = state.get(key, weight)
        same_rows = key.endswith('.modulation.weight') and len(old) == len(weight)
        if same_rows and old.shape != weight.shape:
            # The condition has gained or lost its class. The noise's part stays.
            noise_part = old[:, :generator.noise_size]
            state[key] = F.pad(noise_part, (0, weight.shape[1] - noise_part.shape[1]))

    key = 'class_embedding.weight'
    rows = generator.state_dict().get(key)
    if rows is not None and key in state and state[key].shape[1] == rows.shape[1]:
        known = dict(zip(stored.classes, state[key], strict=True))
        state[key] = torch.stack(
            [known.get(name, row) for name, row in zip(classes, rows.cpu(), strict=True)])
    return state


def _imitate(model: GAN, stored: StoredGenerator, classes: list[str], steps: int,
             batch: int) -> list[str]:
    """Fit the changed generator to the old one's pictures.

    New stages, and norms over other axes or in other places, change the function in ways
    that no choice of initial values undoes.
    """
    student, teacher = model.generator, build_stored(stored.config, stored.state).to(model.device)
    if getattr(teacher, 'noise_size', None) != student.noise_size:
        return []
    # A class that the old generator lacks starts from one that it has.
    old = {name: i for i, name in enumerate(stored.classes)}
    nearest = torch.tensor([old.get(name, i % max(1, len(old))) for i, name in enumerate(classes)],
                           device=model.device)

    def error() -> tuple[Tensor, Tensor]:
        noise, labels = model.draw_inputs(batch)
        theirs = None
        if old:
            theirs = torch.zeros(
                batch, dtype=torch.long, device=model.device) if labels is None else nearest[labels]
        with model.autocast():
            ours, target = student(noise, labels), teacher(noise, theirs)
        target = F.interpolate(target.clamp(-1, 1), ours.shape[2:], mode='bilinear', antialias=True)
        if target.shape[1] != ours.shape[1]:
            target = target.mean(1, keepdim=True)
        return (ours - target).square().mean(), (ours.clamp(-1, 1) -
                                                 target).square().mean().detach()

    with torch.no_grad():
        before = after = error()[1]
    broadcast(before)
    if before > CLOSE_ENOUGH and steps:
        adam = torch.optim.Adam(student.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 1e-3, steps, pct_start=0.1)
        for _ in progress(range(steps), "Fitting to the old generator's pictures"):
            adam.zero_grad()
            loss, after = error()
            loss.backward()
            adam.step()
            schedule.step()
        adam.zero_grad()

    return [
        f"pictures: {127.5 * float(after)**0.5:.1f} grey levels from the old generator's "
        f'({127.5 * float(before)**0.5:.1f} before fitting to them)'
    ]
