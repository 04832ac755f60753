"""Where one pixel of a picture attends."""
from torch import Tensor

from ..analysis.attention import key_weights, layer_inputs
from ..errors import check_range
from ..models import GroupedAttention
from ..storage.latents import Latents
from ..storage.trained_generator import TrainedGenerator
from .sample import inputs_of


def attention_maps(generator: TrainedGenerator, latents: Latents, x: int, y: int) -> list[Tensor]:
    """For each stage with attention, the weights that the token under a pixel gives to all tokens.

    Each is ``(H, W)`` and sums to 1: the mean over the stage's blocks and heads, for the first row.
    """
    height, width = generator.data.height, generator.data.width
    check_range('x', x, 0, width - 1)
    check_range('y', y, 0, height - 1)
    layers = [module for module in generator.modules() if isinstance(module, GroupedAttention)]
    seen = layer_inputs(layers, generator, inputs_of(generator, latents.rows([0])))
    stages: dict[tuple[int, int], list[Tensor]] = {}
    for layer, tokens in zip(layers, seen, strict=True):
        query = y * layer.height // height * layer.width + x * layer.width // width
        weights = key_weights(layer, tokens, [query])[0].float().cpu() / layer.num_heads
        stages.setdefault((layer.height, layer.width), []).append(weights)
    return [
        sum(blocks[1:], blocks[0]).view(shape) / len(blocks) for shape, blocks in stages.items()
    ]
