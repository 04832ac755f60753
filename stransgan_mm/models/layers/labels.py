"""The one rule on labels that all networks share."""
from torch import Tensor

from ...errors import UserError


def require_label(label: Tensor | None) -> Tensor:
    if label is None:
        raise UserError('This network is conditional: pass a label for each image.')
    return label
