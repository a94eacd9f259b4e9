"""The settings of rotary positions, with those that GGUF keeps as tensors."""

import math
from collections.abc import Mapping

from protodump.analysis.configs.implied import ModelConfig
from protodump.analysis.configs.transformers_keys import with_newest_rope
from protodump.analysis.weights.prescription import SettingPair
from protodump.model.tensor import Tensor
from protodump.readers.gguf.recipes.sheet import Sheet, Stated

ROPE_TENSORS = _FACTORS, _LONG, _SHORT = "rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight"
USUAL_BASE = 10_000.0
_TRAINED_LENGTH = "original_max_position_embeddings"
# The part of each head that is rotated, where the architecture may rotate less than all.
_USUAL_SHARES = {"phi3": 1.0, "nemotron": 0.5, "qwen3next": 0.25, "qwen35": 0.25, "qwen35moe": 0.25}
# "dynamic" changes nothing within the context length.
_KINDS = ("default", "dynamic", "linear", "yarn", "llama3", "longrope", "su")
_MOST_FACTORS = 1 << 16


def enter_rope(sheet: Sheet, tensors: Mapping[str, Tensor]) -> None:
    """Raises ValueError for a kind of scaling that is not known."""
    by_layer = with_newest_rope(sheet.config)["rope_parameters"]
    rope = by_layer.get("full_attention", by_layer)
    if rope["rope_type"] not in _KINDS:
        raise ValueError(f"the rope type {rope['rope_type']!r} is not known")
    sheet.want("rope base", Stated("rope_theta", rope["rope_theta"]), "rope.freq_base", USUAL_BASE)
    if sheet.architecture == "gemma3":
        local = Stated("rope_local_base_freq", by_layer["sliding_attention"]["rope_theta"])
        sheet.want("rope base of the sliding layers", local, "rope.freq_base_swa", USUAL_BASE)
    else:
        sheet.want_if_stated(
            "rope base of the sliding layers", Stated("rope_theta", rope["rope_theta"]), "rope.freq_base_swa"
        )
    size = _enter_size(sheet)
    _enter_scaling(sheet, rope)
    _enter_factors(sheet, rope, size, tensors)
    if sheet.architecture.startswith("qwen35"):
        sections = [*rope.get("mrope_section", [11, 11, 10]), 0, 0, 0][:4]
        sheet.want("rope sections", Stated("mrope_section", sections), "rope.dimension_sections")
    if sheet.architecture.startswith("granite"):
        sheet.want("rotary positions", Stated("their use in Granite", True), "rope.scaling.finetuned", True)
    sheet.pass_over("rope.scaling.finetuned", "rope.scaling.original_context_length")


def _enter_size(sheet: Sheet) -> int:
    size = Stated("head_dim", sheet.wanted["attention.key_length"])
    if sheet.architecture in _USUAL_SHARES:
        stated = sheet.config.get("rope_parameters") or {}
        share = stated.get("partial_rotary_factor") or sheet.value(
            "partial_rotary_factor", _USUAL_SHARES[sheet.architecture]
        )
        size = Stated("head_dim × partial_rotary_factor", int(size.value * share))
    sheet.want(
        "rotated size",
        size,
        "rope.dimension_count",
        sheet.own("attention.key_length", sheet.wanted["attention.key_length"]),
    )
    return int(size.value)


def _enter_scaling(sheet: Sheet, rope: ModelConfig) -> None:
    kind, length = rope["rope_type"], sheet.value("max_position_embeddings")
    trained = Stated(_TRAINED_LENGTH, rope.get(_TRAINED_LENGTH, length))
    if sheet.architecture == "phi3":
        trained = sheet.stated(_TRAINED_LENGTH)
    stretch = rope.get("factor") or length / trained.value
    factor = stretch if kind in ("linear", "yarn") else 1

    own_kind, older_factor = sheet.own("rope.scaling.type", "linear"), sheet.own("rope.scale_linear", 1)
    own_factor = sheet.own("rope.scaling.factor", older_factor) or 1
    if factor != 1:
        sheet.want("rope scaling", Stated("rope_type", kind), "rope.scaling.type", "linear")
    if own_kind != "none":
        sheet.enter("rope scaling", Stated("the rope's factor", factor), "rope.scaling.factor", own_factor)

    attention = 1.0
    if kind in ("yarn", "longrope", "su"):
        sheet.want(
            "trained context length", trained, "rope.scaling.original_context_length", sheet.own("context_length")
        )
    if kind == "yarn":
        _enter_yarn(sheet, rope, stretch)
    elif kind in ("longrope", "su"):
        attention = rope.get("attention_factor") or math.sqrt(1 + math.log(max(1, stretch)) / math.log(trained.value))
    sheet.want("rope attention factor", Stated("attention_factor", attention), "rope.scaling.attn_factor", 1.0)


def _enter_yarn(sheet: Sheet, rope: ModelConfig, factor: float) -> None:
    def scale(weight: float) -> float:
        return 0.1 * weight * math.log(max(1, factor)) + 1

    attention = scale(1)
    if rope.get("mscale") and rope.get("mscale_all_dim"):
        attention = scale(rope["mscale"]) / scale(rope["mscale_all_dim"])
    attention = rope.get("attention_factor") or attention
    sheet.want("YaRN", Stated("attention_factor", attention), "rope.scaling.yarn_attn_factor", scale(1))
    for key, usual in (("beta_fast", 32), ("beta_slow", 1), ("truncate", True)):
        sheet.want("YaRN", Stated(key, rope.get(key, usual)), f"rope.scaling.yarn_{key}", usual)
    sheet.want(
        "YaRN", Stated("extrapolation_factor", rope.get("extrapolation_factor", 1)), "rope.scaling.yarn_ext_factor", 1
    )


def _enter_factors(sheet: Sheet, rope: ModelConfig, size: int, tensors: Mapping[str, Tensor]) -> None:
    """Each frequency is divided by its factor."""
    if not 0 <= size <= _MOST_FACTORS:
        raise ValueError("its head size is missing or out of range")
    ones = [1.0] * (size // 2)
    wanted = dict.fromkeys(ROPE_TENSORS, Stated("what the rope's settings give", ones))
    if rope["rope_type"] == "llama3":
        factors = [_llama3_factor(rope, rope["rope_theta"] ** (at / size)) for at in range(0, size, 2)]
        wanted[_FACTORS] = wanted[_FACTORS]._replace(value=factors)
    elif rope["rope_type"] in ("longrope", "su"):
        wanted[_LONG], wanted[_SHORT] = (Stated(key, rope[key]) for key in ("long_factor", "short_factor"))
    for name, source in wanted.items():
        held = _numbers(tensors[name]) if name in tensors else ones
        sheet.pairs.append(SettingPair("rope factors", *source, name, held, name in tensors))


def _llama3_factor(rope: ModelConfig, inverse_frequency: float) -> float:
    """Waves that fit into the trained length often stay, long ones slow down, and those between are blended."""
    turns = rope[_TRAINED_LENGTH] / (2 * math.pi * inverse_frequency)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    if turns >= high:
        return 1.0
    kept = max(0, turns - low) / (high - low) if high > low else 0
    return float(1 / (kept + (1 - kept) / rope["factor"]))


def _numbers(tensor: Tensor) -> list[float]:
    values = tensor.real.values() if tensor.count <= _MOST_FACTORS else None
    if values is None:
        raise ValueError(f"the values of {tensor.name} cannot be had")
    return list(values)
