"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of each matrix's gradients."""
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from ..errors import UserError, check_count
from ..registry import OPTIMIZERS
from .soap_stack import Stack, refresh_bases, stacks_of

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
    """
    found_inf: Tensor | None = None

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
        self._stacks: dict[tuple, list[Stack]] = {}

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)  # Loading a state comes here too.
        self._stacks = {}

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = torch.enable_grad()(closure)() if closure else None
        earlier, self._stacks = self._stacks, {}
        for group in self.param_groups:
            by_step = defaultdict(list)  # A weight that has missed steps goes on its own.
            for weight in group['params']:
                if weight.grad is not None:
                    state = self.state[weight]
                    state['step'] = state.get('step', 0) + 1
                    by_step[state['step']].append(weight)
            for step, weights in by_step.items():
                key = (*map(id, weights), bool(group['betas'][0]))
                self._stacks[key] = earlier.get(key) or stacks_of(weights, self.state, group)
                self._step(self._stacks[key], group, step)
        return loss

    def _step(self, stacks: list[Stack], group: dict, step: int) -> None:
        beta1, beta2 = group['betas']
        # A skipped step has no rate, and its averages do not decay.
        moving = 1.0 if self.found_inf is None else 1 - self.found_inf
        grads = [stack.gradient() for stack in stacks]
        if covariances := [each for stack in stacks for each in stack.covariances.values()]:
            torch._foreach_mul_(covariances, 1 - moving * (1 - COVARIANCE_DECAY))
        for stack, grad in zip(stacks, grads, strict=True):
            stack.add_covariances(grad, 1 - COVARIANCE_DECAY)
        if step % group['interval'] == 0 or step.bit_count() == 1:  # Often, while all is new.
            refresh_bases(stacks)

        turned = list(map(Stack.rotated, stacks, grads))
        squares = [stack.exp_avg_sq for stack in stacks]
        torch._foreach_mul_(squares, 1 - moving * (1 - beta2))
        torch._foreach_addcmul_(squares, turned, turned, 1 - beta2)
        if means := [stack.exp_avg for stack in stacks if stack.exp_avg is not None]:
            torch._foreach_mul_(means, 1 - moving * (1 - beta1))
            torch._foreach_add_(means, grads, alpha=1 - beta1)
            turned = list(map(Stack.rotated, stacks, means))

        scales = torch._foreach_div(squares, 1 - beta2**step)
        torch._foreach_sqrt_(scales)
        torch._foreach_add_(scales, group['eps'])
        moves = torch._foreach_div(turned, scales)
        torch._foreach_mul_(moves, moving * group['lr'] / (1 - beta1**step))
        weights = [weight for stack in stacks for weight in stack.weights]
        changes = chain.from_iterable(map(Stack.rotated_back, stacks, moves))
        torch._foreach_sub_(weights, list(map(Tensor.view_as, changes, weights)))
