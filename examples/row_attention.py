"""An attention of one's own: along rows in even blocks, and along columns in odd ones."""
from torch import Tensor

from stransgan_mm.models import GroupedAttention
from stransgan_mm.registry import MODELS


@MODELS.register_module()
class RowAttention(GroupedAttention):

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        # `grid` holds each token's index. Each row of the result attends within itself.
        return [grid.T if self.shifted else grid]
