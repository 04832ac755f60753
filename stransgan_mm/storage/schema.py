"""What a checkpoint holds. All of it is tensors and plain data, and none of it is a location."""
from typing import TypedDict

from torch import Tensor

FORMAT_VERSION = 2  # Of checkpoints and .safetensors exports.


class Best(TypedDict):
    score: float
    protocol: str  # A protocol_id.
    higher_is_better: bool
    file: str


class Meta(TypedDict, total=False):
    """Hooks add entries of their own."""
    iter: int
    images_seen: int
    scored_iter: int
    schedule: dict  # The time that the run has taken, and the length that fits its budget.
    fast_paths: dict  # The device's name, and whether each path that was tried on it is in use.
    trained_against: list[str]  # The pretrained models in its discriminators, or its ancestors'.
    seed: int
    fine_tuning: bool
    classes: list[str]
    data: dict  # A DataDescription.
    best: Best | None
    best_if_higher: Best | None  # For a metric that does not say which way is better.
    version: str


class Checkpoint(TypedDict):
    meta: Meta
    config: dict  # As resolved.
    origin: dict | None  # What the config's files and the flags said: see config/origin.py.
    networks: dict[str, dict]  # The description of each player's network.
    state_dict: dict[str, Tensor]
    optimizer: dict[str, dict]  # Each player's moments.
    param_schedulers: dict[str, list[dict]]
    scheduled: dict[str, list[dict]]  # The rates that the schedulers have set.
