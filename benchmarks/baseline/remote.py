"""An object in a fresh process, out of reach of this one's allocator setting."""
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

import torch

from stransgan_mm.engine.process import end_with_parent

_held: Any = None  # In the other process.


def _hold(build: Callable[[], object], threads: int) -> None:
    global _held
    end_with_parent()
    torch.set_num_threads(threads)
    _held = build()


def _call(method: str, *args: Any) -> Any:
    return getattr(_held, method)(*args)


class _Proxy:

    def __init__(self, pool: Executor) -> None:
        self.pool = pool

    def __getattr__(self, method: str) -> Callable:
        return lambda *args: self.pool.submit(_call, method, *args).result()


@contextmanager
def remote(build: Callable[[], object]) -> Iterator[Any]:
    """Stands in for the result of ``build``, whose methods it calls and waits for."""
    with ProcessPoolExecutor(1, get_context('spawn')) as pool:
        pool.submit(_hold, build, torch.get_num_threads()).result()
        yield _Proxy(pool)
