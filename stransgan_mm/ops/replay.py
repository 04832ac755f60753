"""A function as a CUDA graph: its kernels are recorded once, and then launched in one call."""
import gc
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class Replay:
    """Calls ``function`` once, records its second call, and replays that from then on.

    The function's Python no longer runs, so it may depend only on tensors, and those that are not
    its inputs must stay where they are. Random numbers follow the seed as they always do.

    Args:
        pool: Replays of one pool share their memory, so use each result before the next replay.
    """

    def __init__(self, function: Callable, pool: Any = None) -> None:
        self.function, self.pool = function, pool
        self.shapes: list | None = None
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor | None) -> Any:
        tensors = [x for x in inputs if x is not None]
        shapes = [x.shape for x in tensors]
        if shapes != self.shapes:  # Libraries tune and compile, which cannot be recorded.
            self.shapes, self.graph = shapes, None
            return self.function(*inputs)
        if self.graph is None:
            self.graph = self._record(inputs)
        torch._foreach_copy_(self.inputs, tensors)
        self.graph.replay()
        return self.result

    def _record(self, inputs: tuple[Tensor | None, ...]) -> torch.cuda.CUDAGraph:
        copies = [None if x is None else x.clone() for x in inputs]
        self.inputs = [x for x in copies if x is not None]
        graph = torch.cuda.CUDAGraph()
        gc.collect()  # An old graph that was freed during the recording would spoil it.
        # The loader's and NCCL's threads go on using the GPU.
        with torch.cuda.graph(graph, self.pool, capture_error_mode='thread_local'):
            self.result = self.function(*copies)
        return graph
