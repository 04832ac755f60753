"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of each matrix's gradients."""
from collections.abc import Callable, Iterable
from typing import Any

import torch
from mmengine.dist import broadcast
from torch import Tensor

from ..errors import UserError, check_count
from ..registry import OPTIMIZERS

AXES = ('rows', 'columns', 'taps')
COVARIANCE_DECAY = 0.95


def _as_tensor(grad: Tensor, split_kernels: bool) -> Tensor:
    """A vector, a matrix, or a kernel's ``(outputs, inputs, taps)``."""
    if split_kernels and grad.ndim == 4 and grad[0, 0].numel() > 1:
        return grad.flatten(2)
    return grad.flatten(1) if grad.ndim > 1 else grad.flatten()


def _rotated(x: Tensor, state: dict, back: bool = False) -> Tensor:
    """A tensor in its bases, or ``back`` out of them. An axis without a basis stays."""
    for axis, name in enumerate(AXES[:x.ndim]):
        if (basis := state.get(f'{name}_basis')) is None:
            continue
        if axis == 0:
            x = ((basis if back else basis.T) @ x.flatten(1)).view(x.shape)
        else:
            rows = x.transpose(axis, -1).contiguous()  # One product, not a batch of them.
            x = (rows @ (basis.T if back else basis)).transpose(axis, -1)
    return x


def _follow_eigenvectors(grad: Tensor, state: dict, group: dict) -> None:
    """Average each axis's covariance, and now and then take a step of power iteration."""
    step = int(state['step'])
    due = step % group['interval'] == 0 or step.bit_count() == 1  # Often, while all is new.
    for axis, name in enumerate(AXES[:grad.ndim]):
        if (covariance := state.get(f'{name}_covariance')) is None:
            continue
        x = grad.transpose(0, axis).flatten(1)
        covariance.addmm_(x, x.T, beta=COVARIANCE_DECAY, alpha=1 - COVARIANCE_DECAY)
        if due:
            basis = state[f'{name}_basis']
            product = covariance @ basis
            order = (basis * product).sum(0).argsort(descending=True, stable=True)
            basis.copy_(torch.linalg.qr(product[:, order]).Q)
            # Where eigenvalues are alike, rounding picks the vectors, and ranks must agree.
            broadcast(order)
            broadcast(basis)
            state['exp_avg_sq'] = state['exp_avg_sq'].index_select(axis, order)


@OPTIMIZERS.register_module()
class SOAP(torch.optim.Optimizer):
    """Takes Adam's rates, and needs far fewer steps for some more work in each.

    A kernel counts as a matrix with a row for each output channel. Vectors get plain Adam.

    Args:
        interval: Steps between two updates of the bases.
        max_side: A longer side of a matrix is not rotated, since the cost is its cube.
        split_kernels: Gives a kernel's outputs, inputs and taps a basis each. As a matrix, its
            inputs and taps share a side, which is mostly too long to be rotated.
    """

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

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = torch.enable_grad()(closure)() if closure else None
        for group in self.param_groups:
            if weights := [weight for weight in group['params'] if weight.grad is not None]:
                self._step(weights, group)
        return loss

    def _step(self, weights: list, group: dict) -> None:
        beta1, beta2 = group['betas']
        grads = [_as_tensor(weight.grad, group['split_kernels']) for weight in weights]
        states = [self.state[weight] for weight in weights]
        for grad, state in zip(grads, states, strict=True):
            if not state:
                state.update(self._first_state(grad, group['max_side']))
            state['step'] += 1
            if grad.ndim > 1:
                _follow_eigenvectors(grad, state, group)

        turned = list(map(_rotated, grads, states))
        squares = [state['exp_avg_sq'] for state in states]
        torch._foreach_mul_(squares, beta2)
        torch._foreach_addcmul_(squares, turned, turned, 1 - beta2)
        if beta1:
            means = [
                state.setdefault('exp_avg', torch.zeros_like(grad))
                for grad, state in zip(grads, states, strict=True)
            ]
            torch._foreach_lerp_(means, grads, 1 - beta1)
            turned = list(map(_rotated, means, states))

        scales = torch._foreach_div(squares, [1 - beta2**state['step'] for state in states])
        torch._foreach_sqrt_(scales)
        torch._foreach_add_(scales, group['eps'])
        moves = torch._foreach_div(turned, scales)
        for weight, move, state in zip(weights, moves, states, strict=True):
            weight.sub_(
                _rotated(move, state, back=True).reshape_as(weight),
                alpha=group['lr'] / (1 - beta1**state['step']))

    @staticmethod
    def _first_state(grad: Tensor, max_side: int) -> dict:
        state: dict = dict(step=0, exp_avg_sq=torch.zeros_like(grad))
        for side, length in zip(AXES, grad.shape, strict=False) if grad.ndim > 1 else ():
            if 1 < length <= max_side:
                state[f'{side}_covariance'] = grad.new_zeros(length, length)
                state[f'{side}_basis'] = torch.eye(length, dtype=grad.dtype, device=grad.device)
        return state
