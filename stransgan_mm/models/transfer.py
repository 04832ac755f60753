"""Puts one network's weights in the terms of another, for fine-tuning."""
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .layers.linear import Linear

State = dict[str, Tensor]


def matching(network: nn.Module, state: State) -> State:
    shapes = {key: value.shape for key, value in network.state_dict().items()}
    return {key: value for key, value in state.items() if shapes.get(key) == value.shape}


def matching_share(found: State, network: nn.Module, source: State) -> float:
    """AdaNorms are left out: a conditional model adds them, and they can be most of a network."""
    ours, theirs, shared = (
        sum(value.numel()
            for key, value in state.items()
            if '.modulation.' not in key)
        for state in (network.state_dict(), source, found))
    return shared / max(1, min(ours, theirs))


def in_new_terms(state: State, network: Any, old: dict, new: dict, old_classes: list[str],
                 classes: list[str], build: Callable[[dict], nn.Module]) -> State:
    """``state`` is of the description ``old``, and ``network`` of ``new``."""
    state = dict(state)
    for key, weight in network.state_dict().items():
        theirs = state.get(key, weight)
        if key.endswith('.modulation.weight') and bool(old_classes) != bool(classes):
            # The condition has gained or lost its class. The noise's part stays.
            noise_part = theirs[:, :network.noise_size]
            state[key] = F.pad(noise_part, (0, weight.shape[1] - noise_part.shape[1]))
    if old.get('multiplier') != new.get('multiplier'):
        _rescale(state, network, old.get('multiplier', 1))
    if old_classes and classes and old_classes != classes:
        _match_classes(state, network, _class_axes(network, new, build), old_classes, classes)
    return state


def _rescale(state: State, network: nn.Module, old_multiplier: float) -> None:
    """Eq. (2): a layer uses its stored weights times the multiplier."""
    for name, layer in network.named_modules():
        for key in (f'{name}.weight', f'{name}.bias') if isinstance(layer, Linear) else ():
            if key in state:
                state[key] = state[key] * old_multiplier / layer.multiplier


def _class_axes(network: nn.Module, description: dict, build: Callable) -> dict[str, int]:
    """The axis that runs over the classes, in each tensor that has one.

    They are those that grow with one more class, which finds them in any kind of network.
    """
    counts = [name for name in ('num_classes', 'cond_size') if description.get(name)]
    with torch.random.fork_rng(devices=[]):
        larger = build(description | {name: description[name] + 1 for name in counts}).state_dict()
    return {
        key: axis
        for key, value in network.state_dict().items()
        for axis, length in enumerate(value.shape)
        if larger[key].shape[axis] == length + 1
    }


def _match_classes(state: State, network: nn.Module, axes: dict[str, int], old_classes: list[str],
                   classes: list[str]) -> None:
    """A class keeps its entry by name, and a new class has a new one."""
    place = {name: i for i, name in enumerate(old_classes)}
    for key, axis in axes.items():
        if key not in state:
            continue
        ours, theirs = network.state_dict()[key].cpu().unbind(axis), state.pop(key).unbind(axis)
        if len(theirs) != len(old_classes) or ours[0].shape != theirs[0].shape:
            continue
        # An equalised layer divides by the root of its fan-in, which here is the class count.
        is_equalized = hasattr(network.get_submodule(key.rpartition('.')[0]), 'weight_gain')
        gain = (len(classes) / len(old_classes))**0.5 if is_equalized else 1
        entries = [
            theirs[place[name]] * gain if name in place else fresh
            for name, fresh in zip(classes, ours, strict=True)
        ]
        state[key] = torch.stack(entries, axis)
