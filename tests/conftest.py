import os
import shutil

import pytest
import torch
from hypothesis import HealthCheck, settings

# Two workers share the machine, and so do the processes that they start.
os.environ['OMP_NUM_THREADS'] = '1'
torch.set_num_threads(1)
# The dashboards are tested offline, and report to nobody.
os.environ.update(
    WANDB_MODE='offline', WANDB_ERROR_REPORTING='false', MLFLOW_DISABLE_TELEMETRY='true')
os.environ.pop('MLFLOW_TRACKING_URI', None)

settings.register_profile(
    'seeded',
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck))
settings.load_profile('seeded')


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    os.environ['STRANSGAN_CACHE'] = str(tmp_path_factory.mktemp('cache'))
    os.environ['TORCH_HOME'] = str(tmp_path_factory.mktemp('torch'))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope='session')
def trained(tmp_path_factory, private_cache):
    """The work directory of a finished run of the tiny config. Tests must not change it."""
    from helpers import train_tiny
    work_dir = tmp_path_factory.mktemp('trained')
    train_tiny(work_dir, {'train_cfg.max_iters': 6})
    return work_dir


@pytest.fixture(scope='session')
def backbone(tmp_path_factory):
    """A FeatureDiscriminator's settings for one of timm's tiny models, with seeded weights."""
    import timm
    from safetensors.torch import save_file
    folder = tmp_path_factory.mktemp('backbones')

    def settings(name='test_resnet.r160_in1k', seed=0):
        if not (path := folder / f'{name}.{seed}.safetensors').exists():
            with torch.random.fork_rng():
                torch.manual_seed(seed)
                state = timm.create_model(name).state_dict()
                for key, value in state.items():  # So that folding a batch norm shows.
                    if value.ndim == 1:
                        value.uniform_(*(0.5, 1.5) if key.endswith(('var', 'weight')) else (-0.2,
                                                                                            0.2))
            save_file(state, path)
        return dict(backbone=name, weights=str(path))

    return settings


@pytest.fixture(autouse=True)
def tiny_perceptual_network(request, monkeypatch, backbone):
    """Projection's default network is a download, so only the tests marked `hub` get it."""
    from stransgan_mm.models import perceptual
    real = perceptual.FrozenBackbone

    def tiny(model, weights, *others):
        is_default = model == perceptual.NETWORK and not weights
        return real(*(backbone().values() if is_default else (model, weights)), *others)

    if not request.node.get_closest_marker('hub'):
        monkeypatch.setattr(perceptual, 'FrozenBackbone', tiny)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / 'a copy')
