"""Find by their names the weights of a transformer between which a factor for each channel can be moved.

    input_layernorm / s  →  q_proj * s, k_proj * s, v_proj * s          up_proj / s  →  down_proj * s

The model computes the same, so long as every weight that reads the channels is multiplied.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from protodump.analysis.weights.norm_kinds import is_shifted
from protodump.model.types import Sizes

_ATTENTION = ("self_attn", "self_attention", "attention", "attn", "linear_attn")
_FEED_FORWARD = ("mlp", "feed_forward", "block_sparse_moe", "moe", "ffn", "fc1")
_ATTENTION_NORMS = ("input_layernorm", "attention_norm", "norm_1", "ln_attn")
# Of those that a block has, the first comes before its feed-forward part.
_FEED_FORWARD_NORMS = (
    "pre_feedforward_layernorm",
    "pre_mlp_layernorm",
    "ln_mlp",
    "ffn_norm",
    "norm_2",
    "post_attention_layernorm",
)
# Other types of model have these after their parts.
_NORMS_BY_TYPE = {
    "opt": ("self_attn_layer_norm", "final_layer_norm"),
    "gpt_bigcode": ("ln_1", "ln_2"),
    "gptj": ("ln_1", "ln_2"),
    "qwen": ("ln_1", "ln_2"),
}
# They read values from within their part, and not the norm's.
_INNER = re.compile(r"(.*\.)?(o_proj|out_proj|dense|wo|c_proj|k?[qv]_b_proj|down_proj|w2|fc2|fc_out|dense_4h_to_h)")
# Within one module: the weight whose last rows give the channels, and the one that reads them.
_IN_TURN = {"v_proj": "o_proj", "qkv_proj": "o_proj", "wv": "wo", "up_proj": "down_proj", "gate_up_proj": "down_proj"}
_IN_TURN |= {"w3": "w2", "q_a_layernorm": "q_b_proj", "kv_a_layernorm": "kv_b_proj"}
_IN_TURN_IN_OPT = {"v_proj": "out_proj", "fc1": "fc2"}
_FUSED, _VALUES = ("qkv_proj", "gate_up_proj"), ("v_proj", "wv")


class Neighbours(NamedTuple):
    giver: str  # a norm or a matrix
    bias: str | None
    takers: dict[str, int]  # each with the axis of its inputs
    channels: int  # they are the giver's last rows
    head_size: int = 0  # if several heads of a taker read one of the giver's


def norm_shifts(config: Mapping[str, Any], name: str) -> tuple[float, ...]:
    """What the norm of this name may add to its weight."""
    if "model_type" not in config:
        return 0.0, 1.0
    return (1.0,) if is_shifted(config["model_type"], name.split(".")) else (0.0,)


def neighbours_in(shapes: Mapping[str, Sizes], config: Mapping[str, Any]) -> Iterator[Neighbours]:
    """Norms come first. `config` is empty where there is none."""
    blocks: dict[str, dict[str, Sizes]] = {}
    for name, shape in shapes.items():
        if found := re.match(r"(.*?\.\d+\.)(.+)", name):
            blocks.setdefault(found[1], {})[found[2]] = shape
    # Then the norm's output also goes around the parts.
    if config.get("do_layer_norm_before", True) and not config.get("apply_residual_connection_post_layernorm"):
        for prefix, block in blocks.items():
            yield from _after_norms(prefix, block, str(config.get("model_type")))
    is_opt = config.get("model_type") == "opt" and config.get("activation_function", "relu") == "relu"
    yield from _in_turn(shapes, _IN_TURN_IN_OPT if is_opt else _IN_TURN, config)


def _after_norms(prefix: str, block: dict[str, Sizes], model_type: str) -> Iterator[Neighbours]:
    own = _NORMS_BY_TYPE.get(model_type, ())
    first, second = (
        next((norm for norm in norms if len(block.get(f"{norm}.weight", ())) == 1), None)
        for norms in ((*_ATTENTION_NORMS, *own[:1]), (*_FEED_FORWARD_NORMS, *own[1:]))
    )
    # A block with no norm at its start has them after its parts. One with no other runs its parts side by side.
    if first is None:
        return
    parts = {first: _ATTENTION, second: _FEED_FORWARD} if second else {first: _ATTENTION + _FEED_FORWARD}
    for norm, modules in parts.items():
        (channels,), takers = block[f"{norm}.weight"], {}
        for name, shape in block.items():
            if name.partition(".")[0] in modules and (axis := _input_axis(name, shape, channels)) is not None:
                takers[prefix + name] = axis
        if takers:
            bias = f"{prefix}{norm}.bias" if block.get(f"{norm}.bias") == (channels,) else None
            yield Neighbours(f"{prefix}{norm}.weight", bias, takers, channels)


def _input_axis(name: str, shape: Sizes, channels: int) -> int | None:
    """Any matrix that could read the norm is taken to, so that none is left as it was unseen."""
    if len(shape) < 2 or name.endswith("bias") or _INNER.fullmatch(name.removesuffix(".weight")):
        return None
    if shape[-1] == channels:
        return len(shape) - 1
    # Experts that are one tensor may have their inputs first.
    return 1 if len(shape) == 3 and shape[1] == channels and not name.endswith(".weight") else None


def _in_turn(shapes: Mapping[str, Sizes], takers: dict[str, str], config: Mapping[str, Any]) -> Iterator[Neighbours]:
    for name, shape in shapes.items():
        module, _, own = name.removesuffix(".weight").rpartition(".")
        taker = f"{module}.{takers.get(own)}.weight"
        if own not in takers or len(shapes.get(taker, ())) != 2 or not 0 < len(shape) <= 2:
            continue
        rows, inputs = shape[0], shapes[taker][1]
        bias = f"{module}.{own}.bias" if shapes.get(f"{module}.{own}.bias") == (rows,) else None
        if rows == inputs or (own in _FUSED and rows == inputs * (3 if own == "qkv_proj" else 2)):
            yield Neighbours(name, bias, {taker: 1}, inputs)
        elif own in _VALUES and (size := _head_size(rows, inputs, config)):
            yield Neighbours(name, bias, {taker: 1}, rows, size)


def _head_size(rows: int, inputs: int, config: Mapping[str, Any]) -> int:
    heads = config.get("num_attention_heads")
    size = inputs // heads if type(heads) is int and heads > 0 else 0
    return size if size and rows and rows % size == 0 and inputs % rows == 0 else 0
