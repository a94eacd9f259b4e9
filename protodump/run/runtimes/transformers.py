"""A transformers folder, loaded by that library's own classes and run as a module. Its own code is never run."""

import re
from typing import Any

import torch
import transformers

from protodump.analysis.graph.flow import Vertex
from protodump.base.progress import progress
from protodump.model.types import Shape, ValueType
from protodump.readers.model_folders.belonging import is_config, is_tokenizer_file
from protodump.run.modules import error_text
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.outcomes import Feed
from protodump.run.runtimes.pytorch import TorchRuntime
from protodump.run.runtimes.pytorch_arguments import Arguments, array_of
from protodump.run.runtimes.pytorch_state import ModuleState
from protodump.run.runtimes.quiet_transformers import quiet
from protodump.run.runtimes.runtime import LOGITS, RunRequest
from protodump.run.values import RunValue, stored_rows

_CACHED = re.compile(r"past_key_values\.([0-9]+)\.(key|value)\Z")
_TOKENS = ValueType("int64", ("batch", "tokens"))


class TransformersRuntime(TorchRuntime):
    def _load(self, request: RunRequest) -> Any:
        model = request.own.original
        folder = model.source.folder.on_disk(
            lambda path: path in {model.source.name, *model.side_files} or is_config(path) or is_tokenizer_file(path)
        )
        if folder is None:
            raise RunFailed(f"transformers loads only a folder on disk; check out or download {model.label}")
        progress.begin(f"Loading the {request.word} model")
        try:
            with quiet():
                return _loaded(folder, request)
        except RunFailed:
            raise
        except Exception as error:
            raise RunFailed(f"transformers cannot load {model.label}: {error_text(error)}") from None

    def _arguments_for(self, request: RunRequest) -> Arguments:
        return _FolderArguments(self._module, request)

    def _saved_state(self) -> ModuleState:
        return ModuleState(self._module, saves_parameters=False)

    def _call(self, *arguments: Any) -> dict[str, Any]:
        with quiet():
            return super()._call(*arguments)

    def _for_few_outputs(self, kept: list[int]) -> dict[str, Any]:
        return {"logits_to_keep": torch.tensor(kept)} if self._arguments.takes("logits_to_keep") else {}

    def logits(self, feed: Feed, kept: list[int], path: str) -> RunValue:
        keywords = self._for_few_outputs(kept)
        no_cache = {"use_cache": False} if self._arguments.takes("use_cache") else {}
        found = self._call(feed, None, keywords | no_cache).get(LOGITS)
        if found is None or not self._module.can_generate() or self._module.config.is_encoder_decoder:
            raise RunFailed(f"the {self.word} model is a {type(self._module).__name__}, which predicts no next token")
        return stored_rows([array_of(found[0] if keywords else found[0, kept])], path)

    def table_rows(self, name: str) -> int | None:
        vocabulary = getattr(self._module.config, "vocab_size", None) if name.endswith("input_ids") else None
        return super().table_rows(name) or vocabulary


def _loaded(path: str, request: RunRequest) -> Any:
    label, only_local = request.own.model.label, {"local_files_only": True, "trust_remote_code": False}
    stated, _ = transformers.PretrainedConfig.get_config_dict(path, local_files_only=True)
    if stated.get("model_type") not in transformers.CONFIG_MAPPING:
        fix = "write a function that returns the module, and name it as model.py:function"
        raise RunFailed(f"transformers has no class for {label}, and a folder's own code is never run; {fix}")
    if stated.get("quantization_config"):
        raise RunFailed(f"{label} is quantized, and its kernels would have to be fetched; run the folder it came from")
    config = transformers.AutoConfig.from_pretrained(path, **only_local)
    ports = {vertex.name for vertex in (*request.other.main.inputs, *request.other.main.outputs)}
    named = getattr(transformers, (config.architectures or [""])[0], None)
    is_model_class = isinstance(named, type) and issubclass(named, transformers.PreTrainedModel)
    is_headless = "last_hidden_state" in ports and "logits" not in ports
    chosen = named if named and is_model_class and not is_headless else transformers.AutoModel
    # A configuration can name kernels on the hub, which are code too. The plain ones also show the most inner values.
    plain = {"attn_implementation": "eager", "experts_implementation": "eager", "dtype": torch.float32}
    module, loading = chosen.from_pretrained(path, output_loading_info=True, **plain, **only_local)
    if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
        raise RunFailed(f"{label} lacks {missing[0]}, which {type(module).__name__} would fill with random numbers")
    is_encoder = config.is_encoder_decoder and ports and "decoder_input_ids" not in ports
    return (module.get_encoder() if is_encoder else module).eval()


class _FolderArguments(Arguments):
    def takes(self, name: str) -> bool:
        return super().takes(self._cache_keyword if _CACHED.match(name) else name)

    @property
    def _cache_keyword(self) -> str:
        """It depends on the version of transformers."""
        return "cache" if "cache" in self._parameters else "past_key_values"

    def _without_sample(self) -> tuple[list[Any], dict[str, Any]]:
        """It is given what the other side takes. Its main input may have another name there."""
        main = self._main_input()
        others = {vertex.name: vertex for vertex in self._other_inputs}
        if main not in others and (unknown := [vertex for name, vertex in others.items() if not self.takes(name)]):
            self._types[main] = self.type_for(main, unknown[0])
        elif not others:
            shape = self._shape_of(main)
            self._types[main] = ValueType("float32", shape) if shape else _TOKENS
            if not shape and self.takes("attention_mask"):
                self._types["attention_mask"] = _TOKENS
            if self._module.config.is_encoder_decoder:
                self._types["decoder_input_ids"] = ValueType("int64", ("batch", "decoder_tokens"))
        return [], {}

    def _main_input(self) -> str:
        main: str = self._module.main_input_name
        return main if self.takes(main) else self._parameters[0]

    def _shape_of(self, name: str) -> Shape:
        """What the configuration says of an image or of sound."""
        config = self._module.config
        if name == "pixel_values":
            size = getattr(config, "image_size", None)
            sides = tuple(size) if isinstance(size, list | tuple) else (size, size)
            return "batch", getattr(config, "num_channels", 3), *sides
        if name == "input_features" and hasattr(config, "max_source_positions"):
            return "batch", getattr(config, "num_mel_bins", None), 2 * config.max_source_positions
        return ("batch", "samples") if name == "input_values" else None

    def type_for(self, name: str, other: Vertex) -> ValueType:
        declared, stated = super().type_for(name, other), self._shape_of(name)
        if declared.shape is None or stated is None or len(stated) != len(declared.shape):
            return declared
        sizes = zip(declared.shape, stated, strict=True)
        return declared._replace(shape=tuple(own if isinstance(own, int) else size or own for own, size in sizes))

    def call(self, feed: Feed, tensors: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        arguments, keywords = super().call(feed, tensors)
        cached = {(int(found[1]), found[2]): keywords.pop(name) for name in tensors if (found := _CACHED.match(name))}
        if cached:
            keywords[self._cache_keyword] = cache = transformers.DynamicCache()
            for layer in sorted({layer for layer, _ in cached}):
                cache.update(cached[layer, "key"], cached[layer, "value"], layer)
        return arguments, keywords
