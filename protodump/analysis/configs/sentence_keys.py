"""The files of sentence-transformers, without what its versions only spell differently."""

import posixpath
from typing import Any

from protodump.analysis.configs.implied import ModelConfig

# In the order in which several are joined.
_POOLING_MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ON_EMBEDDING = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}
_DEFAULTS: dict[str, ModelConfig] = {
    "Pooling": {"include_prompt": True},
    "Normalize": _ON_EMBEDDING,
    "Dense": _ON_EMBEDDING,
    "config_sentence_transformers": {
        "model_type": "SentenceTransformer",
        "similarity_fn_name": "cosine",
        "prompts": {},
    },
    "sentence_bert_config": {
        "do_lower_case": False,
        "transformer_task": "feature-extraction",
        "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
        "module_output_name": "token_embeddings",
    },
}


def sort_of(key: str) -> str | None:
    """From a file's key, such as 1_Pooling/config. None if it is no file of this library."""
    folder, name = posixpath.split(key)
    sort = posixpath.basename(folder).partition("_")[2] if name == "config" else name
    return sort if sort in _DEFAULTS else None


def with_defaults(sort: str, config: ModelConfig) -> ModelConfig:
    found = _DEFAULTS[sort] | {key: value for key, value in config.items() if value is not None}
    if isinstance(found.get("prompts"), dict):
        found["prompts"] = {name: text for name, text in found["prompts"].items() if text != ""}
    return found


def with_newest_pooling(config: ModelConfig) -> ModelConfig:
    if "pooling_mode" in config:
        return config
    modes = [mode for key, mode in _POOLING_MODES.items() if config.get(key)]
    rest = {key.removeprefix("word_"): value for key, value in config.items() if key not in _POOLING_MODES}
    return rest | {"pooling_mode": modes[0] if len(modes) == 1 else modes}


def with_short_types(modules: list[Any]) -> list[Any]:
    """The library's classes move between its own modules."""
    found = []
    for module in modules:
        path = module.get("type") if isinstance(module, dict) else None
        is_own = isinstance(path, str) and path.startswith("sentence_transformers.")
        found.append(module | {"type": f"sentence_transformers.{str(path).rpartition('.')[2]}"} if is_own else module)
    return found
