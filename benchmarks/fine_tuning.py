"""Train on five built-in classes, then on the other five: fine-tuned, and from scratch."""
import argparse
import tempfile
from pathlib import Path

from stransgan_mm.apis import load_config, train
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.storage.history import read_history
from stransgan_mm.utils.images import to_picture


def write_halves(root: Path) -> None:
    data = ImageDataset('builtin:fashion-mnist', 32)
    for i, (image, label) in enumerate(
            zip(data.read(range(len(data))), data.labels.tolist(), strict=True)):
        folder = root / ('first' if label < 5 else 'second') / str(label)
        folder.mkdir(parents=True, exist_ok=True)
        to_picture(image).save(folder / f'{i}.png')


def score(data: Path, work_dir: Path, iterations: int, seed: int, load_from: Path | None) -> float:
    options = {
        'work_dir': str(work_dir),
        'train_cfg.max_iters': iterations,
        'randomness.seed': seed,
        'train_cfg.val_interval': iterations,
        'load_from': load_from and str(load_from),
        'log_level': 'ERROR'
    }
    train(load_config('quickstart', data, options=options))
    return read_history(work_dir)[-1]['val/fd_pixels']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--first', type=int, default=1000, help='iterations on the first half')
    parser.add_argument('--second', type=int, default=300, help='iterations on the second half')
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_halves(root)
        score(root / 'first', root / 'source', args.first, 0, None)
        for seed in 1, 2:
            for name, source in ('fine-tuned', root / 'source'), ('from scratch', None):
                found = score(root / 'second', root / f'{name} {seed}', args.second, seed, source)
                print(f'seed {seed}, {name}: fd_pixels {found:.1f}', flush=True)


if __name__ == '__main__':
    main()
