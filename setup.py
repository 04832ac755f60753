import shutil
from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


def requirements(name: str) -> list[str]:
    return (ROOT / f'requirements/{name}.txt').read_text().splitlines()


class BuildWithConfigs(build_py):
    """Copies the configs into the package, where OpenMMLab's tools keep them."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            target = Path(self.build_lib) / 'stransgan_mm/.mim/configs'
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(ROOT / 'configs', target, ignore=shutil.ignore_patterns('__pycache__'))


setup(
    cmdclass=dict(build_py=BuildWithConfigs),
    name='stransgan_mm',
    version=run_path(str(ROOT / 'stransgan_mm/version.py'))['__version__'],
    description='STransGAN, a Swin Transformer GAN, as MMEngine components',
    long_description=(ROOT / 'README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    license='Apache-2.0',
    python_requires='>=3.10',
    packages=find_packages(include=['stransgan_mm*']),
    package_data={
        'stransgan_mm': ['py.typed', 'datasets/fashion_mnist/*', 'studio/*.css', 'studio/*.js']
    },
    # Under Python 3.10, OpenCV is held back, or it would bring NumPy 2 to an older torch.
    install_requires=requirements('runtime'),
    # ONNX is an extra because it would upgrade NumPy and protobuf under an older torch.
    extras_require=dict(
        onnx=requirements('onnx'),
        parquet=['pyarrow'],
        studio=requirements('studio'),
        dev=requirements('dev')),
    entry_points=dict(console_scripts=['stransgan=stransgan_mm.cli.main:main']))
