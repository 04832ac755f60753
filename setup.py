from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent


def requirements(name: str) -> list[str]:
    return (ROOT / f'requirements/{name}.txt').read_text().splitlines()


setup(
    name='stransgan_mm',
    version=run_path(str(ROOT / 'stransgan_mm/version.py'))['__version__'],
    description='STransGAN, a Swin Transformer GAN, as MMEngine components',
    long_description=(ROOT / 'README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    license='Apache-2.0',
    python_requires='>=3.10',
    packages=find_packages(include=['stransgan_mm*']),
    package_data={'stransgan_mm': ['py.typed', 'datasets/fashion_mnist/*']},
    install_requires=requirements('runtime'),
    extras_require=dict(dev=requirements('dev')),
    entry_points=dict(console_scripts=['stransgan=stransgan_mm.cli.main:main']))
