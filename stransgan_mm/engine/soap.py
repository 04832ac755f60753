"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of each matrix's gradients."""
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..errors import UserError, check_count
from ..ops.replay import Replay
from ..registry import OPTIMIZERS
from .soap_stack import Stack, refresh_bases, shape_for_soap

COVARIANCE_DECAY = 0.95


@OPTIMIZERS.register_module()
class SOAP(torch.optim.Optimizer):
    """Takes Adam's rates, and needs far fewer steps for some more work in each.

    A kernel counts as a matrix with a row for each output channel. Vectors get plain Adam.

    Args:
        interval: Steps between two updates of the bases.
        max_side: A longer side of a matrix is not rotated, since the cost is its cube.
        split_kernels: Gives a kernel's outputs, inputs and taps a basis each. As a matrix, its
            inputs and taps share a side, which is mostly too long to be rotated.

    Attributes:
        found_inf: As for torch's fused optimisers: 1 on the device leaves the weights and the
            averages as they are. The gradients must then be zero. The step is still counted.
        replays: Whether steps are replayed as CUDA graphs.
    """
    found_inf: Tensor | None = None
    replays = False

    def __init__(self,
                 params: Iterable,
                 lr: float = 1e-3,
                 betas: tuple[float, float] = (0.0, 0.99),
                 eps: float = 1e-8,
                 interval: int = 20,
                 max_side: int = 300,
                 split_kernels: bool = False) -> None:
        check_count("SOAP's interval", interval)
        check_count("SOAP's max_side", max_side, least=0)
        if lr < 0 or eps <= 0 or not all(0 <= beta < 1 for beta in betas):
            raise UserError('SOAP needs lr >= 0, eps > 0 and betas from 0 to below 1.')
        super().__init__(
            params,
            dict(
                lr=lr,
                betas=betas,
                eps=eps,
                interval=interval,
                max_side=max_side,
                split_kernels=split_kernels))
        self._prepared: dict[tuple, tuple[list[Stack], Callable]] = {}

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)  # Loading a state comes here too.
        self._prepared = {}

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = torch.enable_grad()(closure)() if closure else None
        earlier, self._prepared = self._prepared, {}
        for group in self.param_groups:
            by_step = defaultdict(list)
            for weight in group['params']:
                if weight.grad is not None:
                    state = self.state[weight]
                    state['step'] = state.get('step', 0) + 1
                    by_step[state['step']].append(weight)
            for step, weights in by_step.items():
                key = (*map(id, weights), bool(group['betas'][0]), group['eps'], self.replays)
                self._prepared[key] = earlier.get(key) or self._prepare(weights, group)
                self._step(weights, group, step, *self._prepared[key])
        return loss

    def _prepare(self, weights: list[Tensor], group: dict) -> tuple[list[Stack], Callable]:
        """Matrices of one shape are stacked. Kernels are not: a GPU is slow at a batch of the
        long, thin products that their taps need."""
        places = defaultdict(list)
        for place, weight in enumerate(weights):
            shape = shape_for_soap(weight, group['split_kernels'])
            places[shape, None if len(shape) == 2 else place].append(place)
        stacks = [
            Stack(shape, members, weights, self.state, group['max_side'], bool(group['betas'][0]))
            for (shape, _), members in places.items()
        ]
        update = partial(_update, stacks, weights, group['eps'], False)
        return stacks, Replay(update) if self.replays else update

    def _step(self, weights: list, group: dict, step: int, stacks: list[Stack],
              update: Callable) -> None:
        beta1, beta2 = group['betas']
        # On the device, so that a replay can take new ones. A skipped step has the second row.
        numbers = torch.tensor(
            [[COVARIANCE_DECAY, beta1, beta2, 1 - beta2**step, group['lr'] /
              (1 - beta1**step)], [1, 1, 1, 1, 0]],
            dtype=weights[0].dtype).to(
                weights[0].device, non_blocking=True)
        usual, idle = numbers
        numbers = usual if self.found_inf is None else torch.where(self.found_inf > 0, idle, usual)
        if step % group['interval'] == 0 or step.bit_count() == 1:  # Often, while all is new.
            update = partial(_update, stacks, weights, group['eps'], True)
        update(numbers, *(weight.grad for weight in weights))


def _update(stacks: list[Stack], weights: list[Tensor], eps: float, refreshes: bool,
            numbers: Tensor, *gradients: Tensor) -> None:
    decay, beta1, beta2, correction, rate = numbers
    grads = [stack.gather(gradients) for stack in stacks]
    if covariances := [each for stack in stacks for each in stack.covariances.values()]:
        torch._foreach_mul_(covariances, decay)
    for stack, grad in zip(stacks, grads, strict=True):
        stack.add_covariances(grad, 1 - COVARIANCE_DECAY)
    if refreshes:
        refresh_bases(stacks)

    turned = list(map(Stack.rotated, stacks, grads))
    squares = [stack.exp_avg_sq for stack in stacks]
    _average(squares, torch._foreach_mul(turned, turned), beta2)
    if means := [stack.exp_avg for stack in stacks if stack.exp_avg is not None]:
        _average(means, torch._foreach_mul(grads, 1), beta1)
        turned = list(map(Stack.rotated, stacks, means))

    scales = torch._foreach_mul(squares, 1 / correction)
    torch._foreach_sqrt_(scales)
    torch._foreach_add_(scales, eps)
    moves = torch._foreach_div(turned, scales)
    torch._foreach_mul_(moves, rate)
    targets, changes = [], []
    for stack, move in zip(stacks, moves, strict=True):
        for place, change in zip(stack.places, stack.rotated(move, back=True), strict=True):
            targets.append(weights[place])
            changes.append(change.view_as(weights[place]))
    torch._foreach_sub_(targets, changes)


def _average(averages: list[Tensor], values: Any, decay: Tensor) -> None:
    """One step of an exponential average, which uses ``values`` up."""
    torch._foreach_mul_(averages, decay)
    torch._foreach_mul_(values, 1 - decay)
    torch._foreach_add_(averages, values)
