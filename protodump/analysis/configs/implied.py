"""The value that transformers takes for a key which a configuration leaves out."""

import json
from functools import cache
from pathlib import Path
from typing import Any

ModelConfig = dict[str, Any]

_GENERATION: ModelConfig = {"max_length": 20, "min_length": 0, "top_k": 50, "use_cache": True, "diversity_penalty": 0}
_GENERATION |= dict.fromkeys(("num_beams", "num_beam_groups", "num_return_sequences"), 1)
_GENERATION |= dict.fromkeys(("temperature", "top_p", "typical_p", "repetition_penalty", "length_penalty"), 1)
_GENERATION |= dict.fromkeys(
    ("no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "epsilon_cutoff", "eta_cutoff"), 0
)
_GENERATION |= dict.fromkeys(("do_sample", "early_stopping", "remove_invalid_values", "output_scores"), False)
_GENERATION |= dict.fromkeys(("return_dict_in_generate", "output_attentions", "output_hidden_states"), False)
# transformers 4 gave these to every model, and wrote them out in the configuration of each part of one.
_ONCE_COMMON: ModelConfig = {"tie_word_embeddings": True, "pruned_heads": {}, "gradient_checkpointing": False}
_ONCE_COMMON |= dict.fromkeys(("is_decoder", "add_cross_attention", "tie_encoder_decoder"), False)
_ONCE_COMMON |= dict.fromkeys(("torchscript", "use_bfloat16", "tf_legacy_loss"), False)
_ONCE_COMMON |= {"id2label": {"0": "LABEL_0", "1": "LABEL_1"}, "position_embedding_type": "absolute"}
# One layer in so many attends to the whole text.
_FULL_ATTENTION_EVERY = {"gemma2": 2, "gemma3_text": 6, "cohere2": 4, "gpt_oss": 2}
_MOST_LAYERS = 10_000


@cache
def _table() -> dict[str, dict[str, ModelConfig]]:
    """fixtures/make_config_defaults.py writes it."""
    table: dict[str, dict[str, ModelConfig]] = json.loads(Path(__file__).with_name("defaults.json").read_text())
    return table


def is_known(config: ModelConfig) -> bool:
    return bool(config.get("model_type")) and str(config["model_type"]) in _table()


def _known(config: ModelConfig, what: str) -> ModelConfig:
    return _table().get(str(config.get("model_type")), {}).get(what, {})


def value_of(config: ModelConfig, key: str) -> Any:
    """As it is stated or, failing that, implied. None if nothing is known of it."""
    if key in config:
        return config[key]
    if not is_known(config):
        return None
    for alias, name in _known(config, "aliases").items():
        if key == alias and name != key:
            return config.get(name, _known(config, "defaults").get(name))
        if key == name and alias in config:
            return config[alias]
    if key in _known(config, "defaults"):
        return _known(config, "defaults")[key]
    try:
        worked_out = _worked_out(config, key)
    except (TypeError, ValueError, AttributeError, ArithmeticError):
        return None
    return (_GENERATION | _ONCE_COMMON | _table()[""]["defaults"]).get(key) if worked_out is None else worked_out


def generation_value(generation: ModelConfig, config: ModelConfig, key: str) -> Any:
    """Settings for generating were once kept in config.json, and are still taken from there."""
    if key in generation:
        return generation[key]
    return value_of(config, key) if key in config or key.endswith("_token_id") else _GENERATION.get(key)


def _worked_out(config: ModelConfig, key: str) -> Any:
    match key:
        case "head_dim":
            return value_of(config, "hidden_size") // value_of(config, "num_attention_heads")
        case "num_key_value_heads":
            return value_of(config, "num_attention_heads")
        case "layer_types":
            return _layer_types(config)
        case "label2id":
            return {label: int(number) for number, label in value_of(config, "id2label").items()}
        case "num_decoder_layers":
            return value_of(config, "num_layers")
        case "is_gated_act":
            return value_of(config, "feed_forward_proj").startswith("gated-")
        case "dense_act_fn":
            stated = value_of(config, "feed_forward_proj")
            return "gelu_new" if stated == "gated-gelu" else stated.removeprefix("gated-")
        case "scale_decoder_outputs":
            return value_of(config, "tie_word_embeddings")
        case "_sliding_window_pattern":
            return config.get("sliding_window_pattern", _FULL_ATTENTION_EVERY.get(config.get("model_type", "")))
        case "sliding_window_pattern":
            return config.get("_sliding_window_pattern")
        case "partial_rotary_factor":
            return config.get("rope_parameters", {}).get(key)
        case "stage_names":
            depths = value_of(config, "depths")
            count = len(depths) if depths else value_of(config, "num_hidden_layers")
            return ["stem", *(f"stage{number + 1}" for number in range(min(count, _MOST_LAYERS)))]
        case "out_features":
            return value_of(config, "stage_names")[-1:]
        case "out_indices":
            return [len(value_of(config, "stage_names")) - 1]
        case "pooler_output_size":
            return value_of(config, "hidden_size")
        case "output_hidden_size":
            return value_of(config, "hidden_size")
    return None


def _layer_types(config: ModelConfig) -> list[str]:
    layers = range(min(value_of(config, "num_hidden_layers"), _MOST_LAYERS))
    if every := value_of(config, "_sliding_window_pattern"):
        slides = [(layer + 1) % every != 0 for layer in layers]
    elif config.get("use_sliding_window") and value_of(config, "sliding_window"):
        slides = [layer >= value_of(config, "max_window_layers") for layer in layers]
    else:
        slides = [False for _ in layers]
    return ["sliding_attention" if does_slide else "full_attention" for does_slide in slides]
