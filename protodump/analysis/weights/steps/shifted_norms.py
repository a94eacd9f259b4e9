"""Some models scale by one plus a norm's weight, and an exporter stores that sum."""

from collections.abc import Iterator

from protodump.analysis.graph.step import SHIFTED_BY_ONE
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps.stock import Stock

# As config.json names them. In any other model, that sum is a mistake.
_MODEL_TYPES = [
    "gemma",
    "gemma2",
    "gemma3",
    "gemma3_text",
    "nemotron",
    "qwen3_5",
    "qwen3_5_text",
    "qwen3_5_moe",
    "qwen3_5_moe_text",
    "qwen3_next",
    "recurrent_gemma",
    "t5gemma",
    "t5gemma2",
    "vaultgemma",
]
# Their parts whose norms are of the usual sort.
_UNSHIFTED = {"vision_tower", "visual", "linear_attn"}


def forms(stock: Stock[F]) -> Iterator[F]:
    if stock.model_type not in _MODEL_TYPES:
        return
    for path, tensors in stock.layers.items():
        scale = tensors.get("weight")
        if scale and path and "norm" in path[-1] and _UNSHIFTED.isdisjoint(path) and stock.is_free(scale):
            yield scale.after(SHIFTED_BY_ONE, Computed(lambda values: values + 1, scale.values))
