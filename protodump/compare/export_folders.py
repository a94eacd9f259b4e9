"""Keep only what a checkpoint's folder and an export's folder both have a word on."""

import posixpath
from dataclasses import replace

from protodump.analysis.configs.implied import ModelConfig
from protodump.analysis.configs.respelling import spelled_alike
from protodump.model.folder_files import FileSort
from protodump.model.graph import Model
from protodump.model.tokenizer import Tokenizer

_CONFIG = "config"
# They say how transformers loads, trains or runs a model. An export has settled that in its own way.
_OF_LOADING = ("architectures", "dtype", "torch_dtype", "use_cache", "quantization_config", "gradient_checkpointing")
_OF_BATCHES = ("truncation", "padding")


def as_conversion(old: Model, new: Model) -> tuple[Model, Model]:
    if old.files is None or new.files is None:
        return old, new
    old, new = spelled_alike(_in_common(old, new), _in_common(new, old))
    before, after = old.remainder.get(_CONFIG), new.remainder.get(_CONFIG)
    if before and after:
        old.remainder[_CONFIG], new.remainder[_CONFIG] = (
            _shared_settings(before, after),
            _shared_settings(after, before),
        )
    return old, new


def _in_common(model: Model, other: Model) -> Model:
    """An exporter takes along only what its runtime reads, and adds files of its own."""
    files = {
        path: file
        for path, file in (model.files or {}).items()
        if path in (other.files or {}) and posixpath.splitext(path)[1] == ".json" and file.sort != FileSort.NOTE
    }
    tokenizers = {place: _as_it_splits(own) for place, own in model.tokenizers.items() if place in other.tokenizers}
    return replace(model, files=files, tokenizers=tokenizers)


def _as_it_splits(tokenizer: Tokenizer) -> Tokenizer:
    """Without how a library pads, cuts and tidies for its callers."""
    steps = {stage: value for stage, value in tokenizer.steps.items() if stage not in _OF_BATCHES}
    named_class = {key: value for key, value in tokenizer.settings.items() if key == "tokenizer_class"}
    by_file = {name: _as_it_splits(own) for name, own in tokenizer.by_file.items()}
    return replace(tokenizer, steps=steps, settings=named_class, by_file=by_file)


def _shared_settings(config: ModelConfig, other: ModelConfig) -> ModelConfig:
    """Those that both state or imply, without the keys that only one side's tool knows."""
    shared = {key: value for key, value in config.items() if key in other and key not in _OF_LOADING}
    return {key: value for key, value in shared.items() if not key.startswith(("_", "transformers.js", "export_"))}
