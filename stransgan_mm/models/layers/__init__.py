from .attention import GlobalAttention, GridAttention, MultiAxisAttention, SwinAttention
from .block import TransformerBlock
from .grouped_attention import GroupedAttention
from .norms import AdaBN, AdaIN, AdaLN, AdaNorm

__all__ = [
    'AdaBN', 'AdaIN', 'AdaLN', 'AdaNorm', 'GlobalAttention', 'GridAttention', 'GroupedAttention',
    'MultiAxisAttention', 'SwinAttention', 'TransformerBlock'
]
