"""Starts this program again, with runtime.c in the place of CUDA's. It imports no torch."""
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

INSIDE = 'STRANSGAN_FAKE_CUDA'


def enter() -> None:
    """Returns only in the new process. It needs gcc, and a CUDA build of torch."""
    if INSIDE in os.environ:
        return
    packages = Path(sysconfig.get_path('purelib'))
    headers = [*packages.glob('nvidia/*/include'), packages / 'triton/backends/nvidia/include']
    with tempfile.TemporaryDirectory() as scratch:
        library = f'{scratch}/libcuda.so.1'
        source = Path(__file__).with_suffix('.c')
        flags = ['-shared', '-fPIC', '-w', '-Wl,-soname,libcuda.so.1']
        subprocess.run(['gcc', *flags, *(f'-I{path}' for path in headers), source, '-o', library],
                       check=True)
        env = os.environ | {
            INSIDE: '1',
            'LD_PRELOAD': library,
            'CUDA_VISIBLE_DEVICES': '0',
            # Code for a card that is not there must stay out of the real caches.
            'TORCHINDUCTOR_CACHE_DIR': f'{scratch}/inductor',
            'TRITON_CACHE_DIR': f'{scratch}/triton',
            'TORCHINDUCTOR_COMPILE_THREADS': '1'
        }
        sys.exit(subprocess.run([sys.executable, *sys.argv], env=env).returncode)
