"""Refuses a GPU that this build of torch cannot use, and says which build can."""
import ctypes
import warnings

import torch

from ..errors import UserError

INSTALL = ('pip install --force-reinstall torch torchvision --index-url '
           'https://download.pytorch.org/whl/')
ON_THE_CPU = 'To use the CPU, set CUDA_VISIBLE_DEVICES to nothing.'


def driver_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver runs, or None if it does not answer."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL('libcuda.so.1').cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None


def check_driver() -> None:
    """With a driver that is too old, torch counts the GPUs and then uses none of them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        count = torch.cuda.device_count()
        if not count or torch.cuda.is_available():
            return
    driver, built = driver_version(), str(torch.version.cuda)
    start = f'This machine has {count} GPU(s), but torch {torch.__version__} cannot use them'
    if driver is None or driver[0] >= int(built.partition('.')[0]):
        cause = f' ({caught[0].message})' if caught else ''
        raise UserError(f'{start}{cause}. See whether nvidia-smi works. {ON_THE_CPU}')
    build = 'cu118' if driver[0] < 12 else 'cu126' if driver[0] == 12 else f'cu{driver[0]}0'
    raise UserError(f'{start}: it is built for CUDA {built}, and the driver runs up to '
                    f'{driver[0]}.{driver[1]}. Update the driver, or run: {INSTALL}{build}. '
                    f'{ON_THE_CPU}')


def check_kernels() -> None:
    """A build has kernels for some generations of cards only."""
    try:
        torch.ones(1, device='cuda').item()
    except RuntimeError as error:
        if 'no kernel image' not in str(error):
            raise
        major, minor = torch.cuda.get_device_capability()
        build = 'cu118' if major < 5 else 'cu126' if major < 10 else 'cu130'
        raise UserError(f'torch {torch.__version__} has no kernels for the '
                        f'{torch.cuda.get_device_name()} (sm_{major}{minor}). Run: '
                        f'{INSTALL}{build}. {ON_THE_CPU}') from error


def check_gpu_count(wanted: int) -> None:
    check_driver()
    if 0 < (found := torch.cuda.device_count()) < wanted:
        raise UserError(f'{wanted} GPUs were asked for, but this machine has {found}. Ask for '
                        f'{found} or fewer: accumulation keeps the recipe the same.')
