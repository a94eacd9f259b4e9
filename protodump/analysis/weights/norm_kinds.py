"""Which norms multiply by one more than their weight. In any other, that sum is a mistake."""

from collections.abc import Iterable

# As config.json names them, or its text_config does.
SHIFTING_MODELS = (
    "gemma",
    "gemma2",
    "gemma3",
    "gemma3_text",
    "minimax_m3_vl",
    "minimax_m3_vl_text",
    "nemotron",
    "paligemma",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_5_moe_text",
    "qwen3_5_text",
    "qwen3_next",
    "qwen4",
    "qwen4_moe",
    "qwen4_moe_text",
    "qwen4_text",
    "recurrent_gemma",
    "step3p5",
    "step3p7",
    "t5gemma",
    "t5gemma2",
    "t5gemma2_text",
    "vaultgemma",
)
# Their parts whose norms are of the usual sort.
_UNSHIFTED = {"vision_tower", "vision_model", "visual", "linear_attn"}


def is_shifted(model_type: object, path: Iterable[str]) -> bool:
    """`path` has the parts of the norm's name."""
    return model_type in SHIFTING_MODELS and _UNSHIFTED.isdisjoint(path)
