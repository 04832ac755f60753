"""The linear layers of Transformer blocks."""
import torch
import torch.nn.functional as F
from mmcv.cnn import build_activation_layer
from torch import Tensor, nn

INIT_STD = 0.02


def truncated_normal(*shape: int, multiplier: float = 1.0) -> nn.Parameter:
    """Swin's initialisation, for a parameter that is scaled by ``multiplier`` in use."""
    values = nn.init.trunc_normal_(torch.empty(shape), std=INIT_STD)
    return nn.Parameter(values / multiplier)


class Linear(nn.Module):
    """A linear layer whose parameters are scaled at run time, Eq. (2).

    Under Adam, the multiplier scales this layer's learning rate and nothing else.
    """

    def __init__(self, in_dim: int, out_dim: int, multiplier: float = 1.0) -> None:
        super().__init__()
        self.multiplier = multiplier
        self.weight = truncated_normal(out_dim, in_dim, multiplier=multiplier)
        self.bias = nn.Parameter(torch.zeros(out_dim))

    def forward(self, x: Tensor) -> Tensor:
        if self.multiplier == 1:
            return F.linear(x, self.weight, self.bias)
        return F.linear(x, self.weight * self.multiplier, self.bias * self.multiplier)


class MLP(nn.Module):
    """Two linear layers around an activation, which is GELU unless configured."""

    def __init__(self,
                 dim: int,
                 hidden_dim: int,
                 out_dim: int,
                 act_cfg: dict | None = None,
                 multiplier: float = 1.0) -> None:
        super().__init__()
        self.fc1 = Linear(dim, hidden_dim, multiplier)
        self.act = build_activation_layer(act_cfg) if act_cfg else nn.GELU()
        self.fc2 = Linear(hidden_dim, out_dim, multiplier)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.act(self.fc1(x)))
