"""Work spread over threads, for libraries that release the interpreter's lock."""
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from os import cpu_count
from typing import TypeVar

T = TypeVar('T')
U = TypeVar('U')


def thread_map(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like ``map``. Unlike an executor's, it reads only a little ahead of the consumer."""
    workers = min(cpu_count() or 1, 16)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[U]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
