import pytest
import torch
from helpers import TINY, train_tiny, write_pictures

from stransgan_mm import apis
from stransgan_mm.engine import GANRunner
from stransgan_mm.errors import UserError
from stransgan_mm.storage.checkpoint import read_checkpoint

UNCONDITIONAL = {
    'model.generator.num_classes': 0,
    'model.discriminator.num_classes': 0,
    'model.generator.norm': None
}


@pytest.fixture(scope='module')
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp('plain')
    train_tiny(folder, {**UNCONDITIONAL, 'train_cfg.max_iters': 4}, validate=False)
    return folder


def loaded(source, folder, options, data=None, size=None):
    """A Runner just after it has loaded `source`."""
    runner = GANRunner.from_cfg(
        apis.load_config(TINY, data, size, {
            'load_from': str(source),
            'work_dir': str(folder),
            **options
        }))
    runner.optim_wrapper = None
    runner.load_or_resume()
    return runner


def gap(runner, source):
    """From the old generator's pictures, as a share of their distance from each other."""
    noise, labels = runner.model.draw_inputs(32)
    old = apis.load_generator(source)(noise).clamp(-1, 1)
    new = torch.nn.functional.adaptive_avg_pool2d(
        runner.model.generator_ema.train()(noise, labels).clamp(-1, 1), 16)
    return float((new - old).std() / (old - old.roll(1, 0)).std())


def test_ada_ln_in_the_branches_keeps_the_pictures_exactly(plain, tmp_path):
    runner = loaded(plain, tmp_path, {
        'model.generator.norm': dict(type='AdaLN'),
        'model.generator.placement': 'config-a'
    })
    assert gap(runner, plain) < 1e-5
    notes = ' '.join(runner.notes['Started from'])
    assert 'new, in class_embedding' in notes and 'mapping' in notes and 'Ankle boot' in notes


@pytest.mark.parametrize('options, size', [({
    'model.generator.norm': dict(type='AdaIN')
}, None), (UNCONDITIONAL, 32)])
def test_other_norms_and_sizes_are_fitted_to_the_old_pictures(plain, tmp_path, options, size):
    gaps = [
        gap(
            loaded(
                plain,
                tmp_path, {
                    **options, 'train_dataloader.batch_size': 8,
                    'train_cfg.imitation_steps': steps
                },
                size=size), plain) for steps in (0, 100)
    ]
    assert gaps[1] < min(0.35, 0.8 * gaps[0])


def test_a_new_size_keeps_the_layers_of_the_old_resolutions(plain, tmp_path):
    model = loaded(
        plain, tmp_path, {
            **UNCONDITIONAL, 'train_cfg.imitation_steps': 0
        }, size=32).model
    old = read_checkpoint(plain)['state_dict']
    assert torch.equal(model.discriminator.blocks.at16.conv.weight,
                       old['discriminator.blocks.at16.conv.weight'])
    assert torch.equal(model.generator.stages[2][1].mlp.fc1.weight,
                       old['generator_ema.stages.2.1.mlp.fc1.weight'])


def test_classes_are_matched_by_name_and_an_export_will_do(trained, tmp_path):
    apis.export(trained, tmp_path / 'g.safetensors')
    photos = write_pictures(tmp_path / 'photos', ['Bag/1.png', 'Hat/1.png'])
    runner = loaded(tmp_path / 'g.safetensors', tmp_path / 'run', {'train_cfg.imitation_steps': 0},
                    photos)
    assert torch.equal(runner.model.generator.class_embedding.weight[0],
                       apis.load_generator(trained).class_embedding.weight[8])
    assert 'discriminator: all new' in runner.notes['Started from'][-1]


def test_a_config_without_widths_takes_the_checkpoints(plain, tmp_path):
    options = {
        'load_from': str(plain),
        'work_dir': str(tmp_path),
        'train_cfg.total_batch': 2,
        'train_cfg.imitation_steps': 1
    }
    for launch in {'train_cfg.max_iters': 1}, {'train_cfg.max_iters': 2, 'resume': 'auto'}:
        model = apis.train(
            apis.load_config('custom_offline', 'builtin:fashion-mnist', 32, options | launch),
            validate=False).model
        assert (model.generator.noise_size, model.num_classes) == (8, 10)


@pytest.mark.parametrize('first, then', [('custom_offline', 'custom_paper'),
                                         ('custom_paper', 'custom_offline')])
def test_only_a_run_from_scratch_takes_the_recipes_generator(first, then, tmp_path):

    def launch(config, **options):
        options |= {
            'model.generator.num_classes': 0,
            'model.generator.noise_size': 256,
            'model.generator.widths': 8,
            'model.discriminator.max_channels': 8,
            'train_cfg.total_batch': 2,
            'train_cfg.max_iters': 1
        }
        return apis.load_config(config, 'builtin:fashion-mnist', 16, options)

    source = apis.train(launch(first, work_dir=str(tmp_path / 'a')), validate=False).model
    assert len(source.generator.mapping) == (2 if first == 'custom_offline' else 0)
    tuned = apis.train(
        launch(
            then,
            work_dir=str(tmp_path / 'b'),
            load_from=str(tmp_path / 'a'),
            **{'optim_wrapper.generator.optimizer.lr': 0}),
        validate=False).model
    noise = torch.randn(2, 256)
    assert torch.equal(tuned.generator(noise), source.generator(noise))


def test_a_checkpoint_that_hardly_matches_is_refused(trained, tmp_path):
    with pytest.raises(UserError, match=r"Only \d+% of the generator's weights"):
        loaded(trained, tmp_path, {'model.generator.widths': 24})


def test_frozen_layers_stay_as_they_were(trained, tmp_path):
    train_tiny(tmp_path, {
        'load_from': str(trained),
        'model.freeze_layers': 2,
        'train_cfg.max_iters': 2
    })
    train_tiny(tmp_path, {'resume': 'auto', 'model.freeze_layers': 2, 'train_cfg.max_iters': 3})
    old, new = (read_checkpoint(folder)['state_dict'] for folder in (trained, tmp_path))
    same = {
        key.rpartition('.')[0]
        for key in old
        if key.startswith('discriminator') and torch.equal(old[key], new[key])
    }
    assert same == {'discriminator.from_rgb', 'discriminator.blocks.at16.conv'}


def test_custom_resumes_with_its_mapping_network_switched_off(tmp_path):
    options = {
        'work_dir': str(tmp_path),
        'resume': 'auto',
        'model.generator.mapping_depth': 0,
        'model.generator.widths': 8,
        'model.discriminator.max_channels': 8,
        'train_cfg.total_batch': 2
    }
    for length in 1, 2:
        cfg = apis.load_config('custom_offline', 'builtin:fashion-mnist', 16,
                               options | {'train_cfg.max_iters': length})
        runner = apis.train(cfg, validate=False)
    assert runner.plan.resumed and runner.model.iteration == 2


@pytest.mark.parametrize(
    'discriminator', [
        dict(type='StyleGAN2Discriminator', max_channels=8, mapping_depth=1),
        dict(type='StridedDiscriminator', max_channels=8),
        dict(type='STransDiscriminator', max_channels=8),
        dict(type='BigGANDiscriminator', channels=2),
    ],
    ids=lambda cfg: cfg['type'])
@pytest.mark.parametrize('later', [['ant', 'bee', 'cat'], ['ant', 'cat', 'dog', 'eel']])
def test_the_discriminator_matches_classes_by_name(discriminator, later, tmp_path):
    """'cat' moves to another index, and its logit must move with it."""
    first = write_pictures(tmp_path / 'first', [f'{name}/1.png' for name in ('cat', 'dog', 'fox')])
    second = write_pictures(tmp_path / 'second', [f'{name}/1.png' for name in later])
    options = {'model.discriminator': discriminator, 'train_cfg.imitation_steps': 0}
    old = apis.train(
        apis.load_config(TINY, first, 32, {
            **options, 'work_dir': str(tmp_path / 'old'),
            'train_cfg.max_iters': 1
        }),
        validate=False).model.discriminator.eval()
    new = loaded(tmp_path / 'old', tmp_path / 'new', options, second, 32).model.discriminator.eval()
    images, cat = torch.randn(2, 3, 32, 32), torch.tensor([later.index('cat')] * 2)
    if discriminator['type'] == 'BigGANDiscriminator':  # Its rows share one spectral norm.
        rows = [net.class_embedding.parametrizations.weight.original for net in (old, new)]
        assert torch.equal(rows[0][0], rows[1][cat[0]])
    else:
        torch.testing.assert_close(new(images, cat), old(images, torch.tensor([0, 0])))


def test_equal_shapes_are_not_taken_for_equal_networks(tmp_path):
    ada_in = {**UNCONDITIONAL, 'model.generator.norm': dict(type='AdaIN')}
    train_tiny(tmp_path / 'old', {**ada_in, 'train_cfg.max_iters': 4}, validate=False)
    options = {
        **ada_in, 'model.generator.norm': dict(type='AdaLN'),
        'train_dataloader.batch_size': 8
    }
    unfitted, fitted = (
        loaded(tmp_path / 'old', tmp_path / 'new', {
            **options, 'train_cfg.imitation_steps': steps
        }) for steps in (0, 100))
    assert gap(fitted, tmp_path / 'old') < 0.5 * gap(unfitted, tmp_path / 'old')
    assert "model.generator.norm.type was 'AdaIN' and is now 'AdaLN'" in fitted.notes[
        'Started from']


def test_another_multiplier_keeps_the_discriminators_function(tmp_path):
    options = {'model.discriminator': dict(type='STransDiscriminator', max_channels=8)}
    old = apis.train(
        apis.load_config(
            TINY,
            size=32,
            options={
                **options, 'work_dir': str(tmp_path / 'old'),
                'train_cfg.max_iters': 1
            }),
        validate=False).model.discriminator
    new = loaded(
        tmp_path / 'old',
        tmp_path / 'new', {
            **options, 'model.discriminator.multiplier': 1.0
        },
        size=32).model.discriminator
    inputs = torch.randn(2, 1, 32, 32), torch.tensor([1, 2])
    torch.testing.assert_close(new(*inputs), old(*inputs))


@pytest.mark.parametrize(
    'attention',
    [dict(type='SwinAttention', window_size=[2, 8]),
     dict(type='GridAttention', rel_pos=False)])
def test_custom_takes_both_networks_as_they_are(attention, tmp_path):
    old = train_tiny(
        tmp_path / 'old', {
            'model.generator.attention': attention,
            'model.generator.local_from': 8,
            'model.discriminator.residual': False,
            'train_cfg.max_iters': 1
        },
        validate=False).model.eval()
    cfg = apis.load_config('custom_offline', 'builtin:fashion-mnist', 16, {
        'load_from': str(tmp_path / 'old'),
        'work_dir': str(tmp_path / 'new')
    })
    runner = GANRunner.from_cfg(cfg)
    runner.load_or_resume()
    new, (noise, labels) = runner.model.eval(), old.draw_inputs(4)
    images = old.generator(noise, labels)
    assert torch.equal(new.generator(noise, labels), images)
    assert torch.equal(new.discriminator(images, labels), old.discriminator(images, labels))
