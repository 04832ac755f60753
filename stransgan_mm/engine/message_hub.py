"""MMEngine's message hub, without a read from the device in every iteration."""
from collections import OrderedDict
from typing import Any

import torch
from mmengine.logging import MessageHub
from torch import Tensor

HISTORY_LENGTH = 1000  # MMEngine keeps a million values, and copies them all for each new one.
MOST_PENDING = 100


class LazyMessageHub(MessageHub):
    """An iteration's values stay on the device until a hook asks for any."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._pending: list[dict[str, Tensor]] = []

    def update_later(self, values: dict[str, Tensor]) -> None:
        self._pending.append(values)
        if len(self._pending) >= MOST_PENDING:
            self._read_pending()

    def update_scalar(self, key: str, *args: Any, **kwargs: Any) -> None:
        super().update_scalar(key, *args, **kwargs)
        self._log_scalars[key].max_length = HISTORY_LENGTH

    @property
    def log_scalars(self) -> OrderedDict:
        self._read_pending()
        return self._log_scalars

    def _read_pending(self) -> None:
        pairs = [pair for values in self._pending for pair in values.items()]
        self._pending.clear()
        if pairs:
            numbers = torch.stack([value.float() for _, value in pairs]).tolist()
            for (key, _), number in zip(pairs, numbers, strict=True):
                self.update_scalar(key, number)


# Each subclass gets a table of its own, and MessageHub.get_current_instance() must find ours.
LazyMessageHub._instance_dict = MessageHub._instance_dict
