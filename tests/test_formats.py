"""Files that were written in each released format. They must open for ever."""
import numpy as np
import pytest
from helpers import ROOT, picture
from mmengine import Config
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.storage.checkpoint import read_checkpoint
from stransgan_mm.utils.images import tile

DATA = ROOT / 'tests/data'


@pytest.mark.parametrize('name', ['format1.pth', 'format1.safetensors'])
def test_generators_and_latents_give_the_same_images(name):
    generator = apis.load_generator(DATA / name)
    expected = np.asarray(Image.open(DATA / 'format1.png')).astype(int)
    for latents in (apis.load_latents(DATA / 'format1.npz'),
                    apis.latents_for(generator, [0, 1, 2, 3] * 10, sorted([*range(10)] * 4))):
        assert np.abs(tile(apis.sample_latents(generator, latents), 4)[0].numpy() -
                      expected).max() <= 1
    assert expected.std() > 10


def test_the_checkpoint_resumes_under_its_own_config(tmp_path):
    cfg = Config(read_checkpoint(DATA / 'format1.pth')['config'])
    cfg.merge_from_dict({
        'work_dir': str(tmp_path),
        'resume': True,
        'load_from': str(DATA / 'format1.pth'),
        'train_cfg.max_iters': 5
    })
    apis.train(cfg)
    assert read_checkpoint(tmp_path)['optimizer']['generator'][0]['step'] == 5


def test_the_prepared_zip_opens():
    dataset = ImageDataset(DATA / 'format1.zip', 8)
    assert dataset.classes == ['cat', 'dog'] and dataset[1]['label'] == 1
    np.testing.assert_array_equal(dataset[1]['img'].permute(1, 2, 0), picture(1, 8, 8))
