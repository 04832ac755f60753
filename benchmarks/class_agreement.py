"""How often a classifier, trained on the built-in images, sees the class that was asked for."""
import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stransgan_mm.apis import load_generator, sample
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.utils.images import from_bytes

HELD_OUT = 500


def train_classifier(images: Tensor, labels: Tensor, steps: int = 800) -> nn.Module:
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(16, 32, 3, padding=1),
        nn.MaxPool2d(2), nn.ReLU(), nn.Flatten(), nn.Dropout(0.3), nn.Linear(32 * 64, 10))
    adam = torch.optim.Adam(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 0.005, steps)
    for batch in torch.randint(len(images), (steps, 64)):
        adam.zero_grad()
        F.cross_entropy(net(from_bytes(images[batch])), labels[batch]).backward()
        adam.step()
        schedule.step()
    return net.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    generator = load_generator(parser.parse_args().checkpoint)
    data = ImageDataset('builtin:fashion-mnist', 32)
    images = data.read(range(len(data)))
    classifier = train_classifier(images[HELD_OUT:], data.labels[HELD_OUT:])
    for name, shown, labels in (('held-out real images', images[:HELD_OUT], data.labels[:HELD_OUT]),
                                ('samples', sample(generator,
                                                   range(1000)), torch.arange(1000) % 10)):
        agreement = (classifier(from_bytes(shown)).argmax(1) == labels).float().mean()
        print(f'{agreement:.1%} of {len(shown)} {name}')


if __name__ == '__main__':
    main()
