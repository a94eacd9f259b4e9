"""config.json as transformers 5 spells it."""

from typing import Any

from protodump.analysis.configs.implied import ModelConfig, value_of

# What older versions call each, and the key in rope_parameters.
_ROPE_KEYS = {
    "rope_theta": "rope_theta",
    "rotary_emb_base": "rope_theta",
    "rotary_pct": "partial_rotary_factor",
    "partial_rotary_factor": "partial_rotary_factor",
}
_ENCODERS = ("bert", "roberta", "xlm-roberta", "camembert", "electra")
_GEMMA_3_BASES = {"full_attention": 1_000_000, "sliding_attention": 10_000}


def with_newest_dtype(config: ModelConfig) -> ModelConfig:
    if "torch_dtype" not in config or config.get("dtype", config["torch_dtype"]) != config["torch_dtype"]:
        return config
    return {"dtype" if key == "torch_dtype" else key: value for key, value in config.items()}


def with_newest_rope(config: ModelConfig) -> ModelConfig:
    """All that concerns rotary positions is in rope_parameters. A key that contradicts those stays where it is."""
    rest = dict(config)
    stated = rest.pop("rope_scaling", None) or rest.pop("rope_parameters", None) or {}
    if not isinstance(stated, dict):
        return config
    if any(isinstance(value, dict) for value in stated.values()):
        by_layer = {name: _filled(own, config) if isinstance(own, dict) else own for name, own in stated.items()}
        return rest | {"rope_parameters": by_layer}
    rope = dict(stated)
    for old_key, key in _ROPE_KEYS.items():
        if old_key in rest and rope.setdefault(key, rest[old_key]) == rest[old_key]:
            del rest[old_key]
    if config.get("model_type") == "gemma3_text":
        local = {"rope_theta": rest.pop("rope_local_base_freq", _GEMMA_3_BASES["sliding_attention"])}
        full = {"rope_theta": _GEMMA_3_BASES["full_attention"]} | rope
        by_layer = {"full_attention": _filled(full, config), "sliding_attention": _filled(local, config)}
        return rest | {"rope_parameters": by_layer}
    return rest | {"rope_parameters": _filled(rope, config)}


def _filled(rope: ModelConfig, config: ModelConfig) -> ModelConfig:
    found: dict[str, Any] = {"rope_type": rope.get("type", "default"), "rope_theta": value_of(config, "rope_theta")}
    found |= rope
    if "type" in found and found["type"] == found["rope_type"]:
        del found["type"]
    if found.get("partial_rotary_factor") == 1:
        del found["partial_rotary_factor"]
    if found["rope_type"] in ("llama3", "yarn", "longrope"):
        trained_length = config.get("original_max_position_embeddings") or value_of(config, "max_position_embeddings")
        found.setdefault("original_max_position_embeddings", trained_length)
    return found


def without_idle_keys(config: ModelConfig) -> ModelConfig:
    """Those that only say how a part was saved, or that the model does not read."""
    idle = {"_name_or_path", "transformers_version", "_attn_implementation_autoset"}
    if str(config.get("model_type")).startswith("qwen") and not config.get("use_sliding_window"):
        idle.add("sliding_window")
    if config.get("model_type") in _ENCODERS and not config.get("is_decoder"):
        idle.add("use_cache")
    return {key: value for key, value in config.items() if key not in idle}


def with_newest_scaling(config: ModelConfig) -> ModelConfig:
    """T5 once said with tie_word_embeddings whether it scales its outputs. The weights say whether they are tied."""
    rest = {key: value for key, value in config.items() if key != "tie_word_embeddings"}
    return rest | {"scale_decoder_outputs": value_of(config, "scale_decoder_outputs")}
