"""SOAP's state for several weights of one shape, so that one product serves them all."""
import math
from collections import defaultdict

import torch
from mmengine.dist import broadcast, get_dist_info
from torch import Tensor

AXES = ('rows', 'columns', 'taps')


def shape_for_soap(weight: Tensor, split_kernels: bool) -> tuple[int, ...]:
    """That of a vector, a matrix, or a kernel's ``(outputs, inputs, taps)``."""
    if weight.ndim < 2:
        return (weight.numel(), )
    if split_kernels and weight.ndim == 4 and (taps := math.prod(weight.shape[2:])) > 1:
        return (*weight.shape[:2], taps)
    return len(weight), math.prod(weight.shape[1:])


class Stack:
    """Every tensor has a first axis over the weights. Each weight's own state is a view of it.

    Attributes:
        covariances, bases: By axis, for the axes that are rotated.
    """

    def __init__(self, shape: tuple[int, ...], weights: list, states: dict, max_side: int,
                 has_momentum: bool) -> None:
        self.shape, self.weights = shape, weights
        like, own = weights[0], [states[weight] for weight in weights]

        def stacked(name: str, first: Tensor) -> Tensor:
            whole = torch.stack([state.get(name, first) for state in own])
            for state, part in zip(own, whole, strict=True):
                state[name] = part
            return whole

        self.exp_avg_sq = stacked('exp_avg_sq', like.new_zeros(shape))
        self.exp_avg = stacked('exp_avg', like.new_zeros(shape)) if has_momentum else None
        self.covariances: dict[int, Tensor] = {}
        self.bases: dict[int, Tensor] = {}
        for axis, side in enumerate(shape if len(shape) > 1 else ()):
            if 1 < side <= max_side:
                eye = torch.eye(side, dtype=like.dtype, device=like.device)
                self.covariances[axis] = stacked(f'{AXES[axis]}_covariance', 0 * eye)
                self.bases[axis] = stacked(f'{AXES[axis]}_basis', eye)

    def gradient(self) -> Tensor:
        own = [weight.grad.reshape(self.shape) for weight in self.weights]
        return torch.stack(own) if len(own) > 1 else own[0][None]

    def add_covariances(self, grad: Tensor, share: float) -> None:
        for axis, covariance in self.covariances.items():
            x = grad.movedim(axis + 1, 1).flatten(2)
            covariance.baddbmm_(x, x.mT, alpha=share)

    def rotated(self, x: Tensor, back: bool = False) -> Tensor:
        """``x`` in the bases, or ``back`` out of them.

        Each product takes the first axis and leaves it last, so nothing is copied in between.
        """
        if not self.bases:
            return x
        for axis, side in enumerate(self.shape):
            x = x.reshape(len(x), side, -1).mT
            if (basis := self.bases.get(axis)) is not None:
                x = torch.bmm(x, basis.mT if back else basis)
        return x.contiguous().view(len(x), *self.shape)

    def rotated_back(self, x: Tensor) -> Tensor:
        return self.rotated(x, back=True)


def stacks_of(weights: list[Tensor], states: dict, group: dict) -> list[Stack]:
    """Matrices of one shape share a stack. Kernels do not: their taps need long, thin products,
    which cuBLAS splits well only one at a time."""
    alike = defaultdict(list)
    for weight in weights:
        shape = shape_for_soap(weight, group['split_kernels'])
        alike[shape, None if len(shape) == 2 else id(weight)].append(weight)
    return [
        Stack(shape, members, states, group['max_side'], bool(group['betas'][0]))
        for (shape, _), members in alike.items()
    ]


def refresh_bases(stacks: list[Stack]) -> None:
    """A step of power iteration, with the axes of each length together.

    The ranks share the lengths out. They must also end with the very same bases, and where
    eigenvalues are alike, rounding picks the vectors.
    """
    by_side = defaultdict(list)
    for stack in stacks:
        for axis in stack.bases:
            by_side[stack.shape[axis]].append((stack, axis))
    rank, ranks = get_dist_info()
    groups = [by_side[side] for side in sorted(by_side)]
    found = [_power_step(group, is_ours=i % ranks == rank) for i, group in enumerate(groups)]
    for i, (group, (bases, orders)) in enumerate(zip(groups, found, strict=True)):
        broadcast(bases, i % ranks)
        broadcast(orders, i % ranks)
        counts = [len(stack.weights) for stack, _ in group]
        for (stack, axis), basis, order in zip(
                group, bases.split(counts), orders.split(counts), strict=True):
            stack.bases[axis].copy_(basis)
            squares = stack.exp_avg_sq.movedim(axis + 1, 1)
            index = order.view(*order.shape, *[1] * (squares.ndim - 2)).expand_as(squares)
            squares.copy_(squares.gather(1, index))


def _power_step(group: list[tuple[Stack, int]], is_ours: bool) -> tuple[Tensor, Tensor]:
    """The new bases, and the old ones' columns by falling eigenvalue."""
    bases = torch.cat([stack.bases[axis] for stack, axis in group])
    if not is_ours:
        return bases, bases.new_empty(bases.shape[:2], dtype=torch.long)
    products = torch.cat([stack.covariances[axis] for stack, axis in group]) @ bases
    orders = (bases * products).sum(1).argsort(descending=True, stable=True)
    ordered = products.gather(2, orders[:, None].expand_as(products))
    return torch.linalg.qr(ordered).Q.contiguous(), orders
