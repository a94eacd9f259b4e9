"""Put two folders' configurations in one spelling, so that what still differs is a real change.

    {torch_dtype: float16, hidden_size: 64, num_attention_heads: 4}
    {dtype: float16, hidden_size: 64, num_attention_heads: 4, head_dim: 32}

differ only in head_dim, 16 → 32. A key that both spell alike keeps its name, for the patterns that name it.
"""

import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from protodump.analysis.configs import sentence_keys, transformers_keys
from protodump.analysis.configs.implied import ModelConfig, generation_value, is_known, value_of
from protodump.model.folder_files import FileSort, data_key
from protodump.model.graph import Model

_LIMIT = "max_seq_length"
_DTYPE_KEYS = ("dtype", "torch_dtype")
# The other settings for generating have moved from config.json to generation_config.json.
_OF_THE_MODEL_TOO = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "use_cache")


class _Side(NamedTuple):
    """One side's file, and what else gives the values that it leaves out."""

    own: ModelConfig
    model_config: ModelConfig
    generation: ModelConfig
    dtype: str | None  # of most of its weights
    has_tokenizer: bool


def spelled_alike(old: Model, new: Model) -> tuple[Model, Model]:
    before, after = dict(old.remainder), dict(new.remainder)
    for key in _data_keys(old) | _data_keys(new):
        values = before.get(key), after.get(key)
        if values[0] == values[1]:
            continue
        if posixpath.basename(key) == "modules" and all(isinstance(value, list) for value in values):
            before[key], after[key] = map(sentence_keys.with_short_types, (before[key], after[key]))
        elif all(isinstance(value, dict | None) for value in values):
            alike = _files_alike(key, _side(old, key), _side(new, key))
            # A file that only one side has is shown as it is, unless it says nothing but what is implied.
            if alike[0] == alike[1] or None not in values:
                before[key], after[key] = alike
    return replace(old, remainder=before), replace(new, remainder=after)


def _data_keys(model: Model) -> set[str]:
    return {data_key(path) for path, file in (model.files or {}).items() if file.sort == FileSort.DATA}


def _side(model: Model, key: str) -> _Side:
    def data(name: str) -> ModelConfig:
        found = model.remainder.get(posixpath.join(posixpath.dirname(key), name))
        return found if isinstance(found, dict) else {}

    counts = Counter[str]()
    for tensor in model.variables:
        if "float" in tensor.dtype:
            counts[tensor.dtype] += tensor.count
    dtype = counts.most_common(1)[0][0] if counts else None
    return _Side(
        data(posixpath.basename(key)),
        data("config"),
        data("generation_config"),
        dtype,
        posixpath.dirname(key) in model.tokenizers,
    )


def _files_alike(key: str, old: _Side, new: _Side) -> tuple[ModelConfig, ModelConfig]:
    if sort := sentence_keys.sort_of(key):
        before, after = (sentence_keys.with_defaults(sort, side.own) for side in (old, new))
        if old.has_tokenizer and new.has_tokenizer and (_LIMIT in before) != (_LIMIT in after):
            # It has moved to the tokenizer, and is compared there.
            before.pop(_LIMIT, None)
            after.pop(_LIMIT, None)
        if sort == "Pooling" and ("pooling_mode" in before) != ("pooling_mode" in after):
            return sentence_keys.with_newest_pooling(before), sentence_keys.with_newest_pooling(after)
        return before, after
    if posixpath.basename(key) == "generation_config":
        keys = (old.own.keys() | new.own.keys()) - {"_from_model_config"}
        before, after = (
            {name: generation_value(side.own, side.model_config, name) for name in keys} for side in (old, new)
        )
        return before, after
    if posixpath.basename(key) == "config" and old.own and new.own:
        return _configs_alike(old, new)
    return old.own, new.own


def _configs_alike(old: _Side, new: _Side) -> tuple[ModelConfig, ModelConfig]:
    steps: list[Callable[[ModelConfig], ModelConfig]] = [transformers_keys.without_idle_keys]
    if "dtype" in old.own or "dtype" in new.own:
        steps.append(transformers_keys.with_newest_dtype)
    if "rope_parameters" in old.own or "rope_parameters" in new.own:
        steps.append(transformers_keys.with_newest_rope)
    if ("scale_decoder_outputs" in old.own) != ("scale_decoder_outputs" in new.own):
        steps.append(transformers_keys.with_newest_scaling)
    for step in steps:
        old, new = old._replace(own=step(old.own)), new._replace(own=step(new.own))
    keys = old.own.keys() | new.own.keys()
    before, after = _filled(old, keys), _filled(new, keys)
    for key in keys:
        if _is_of_a_part(before.get(key)) and _is_of_a_part(after.get(key)):
            before[key], after[key] = _configs_alike(old._replace(own=before[key]), new._replace(own=after[key]))
    return before, after


def _is_of_a_part(value: Any) -> bool:
    """A model of several parts has a configuration for each."""
    return isinstance(value, dict) and "model_type" in value


def _filled(side: _Side, keys: set[str]) -> ModelConfig:
    """Of an unknown type of model, nothing says that a key which is left out means null."""
    values = {key: _value(side, key) for key in keys}
    return {key: value for key, value in values.items() if value is not None or key in side.own or is_known(side.own)}


def _value(side: _Side, key: str) -> Any:
    if key in side.own:
        return side.own[key]
    if key in _DTYPE_KEYS:
        return side.dtype
    if key in side.generation and key not in _OF_THE_MODEL_TOO:
        return side.generation[key]
    return value_of(side.own, key)
