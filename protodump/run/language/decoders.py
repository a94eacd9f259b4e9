"""A language model whose runtime takes tensors: an ONNX decoder, or a transformers folder."""

import gc
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import text_of
from protodump.base import extras
from protodump.base.progress import progress
from protodump.base.registry import imported
from protodump.model.graph import Node
from protodump.readers.model_folders.belonging import is_sure_tokenizer_file
from protodump.run.feeding.ports import tensor_type_of, value_name
from protodump.run.roundings import WeightRounding, narrowest_of, weight_roundings
from protodump.run.runtimes.kinds import kind_of
from protodump.run.runtimes.language_models import config_beside, folders_beside
from protodump.run.runtimes.language_runtime import LanguageRuntime, RunTokenizer
from protodump.run.runtimes.outcomes import Feed, values_taken
from protodump.run.runtimes.runtime import LOGITS, Runtime
from protodump.run.token_traces import Origin, TokenRecorder, TokenTrace
from protodump.run.values import RunValue, numpy_dtype

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")


class Decoder(LanguageRuntime):
    @cached_property
    def runtime(self) -> Runtime:
        started: Runtime = imported(kind_of(self.model).runtime)(self.request)
        return started

    @cached_property
    def _folder(self) -> str | None:
        folders = folders_beside(self.model)
        return next((folder for folder in folders if any(map(is_sure_tokenizer_file, os.listdir(folder)))), None)

    @property
    def has_tokenizer_files(self) -> bool:
        return self._folder is not None

    @cached_property
    def tokenizer(self) -> RunTokenizer | None:
        if self._folder is None or not extras.TRANSFORMERS.is_installed:
            return None
        from protodump.run.runtimes.folder_tokenizer import FolderTokenizer

        return FolderTokenizer(self._folder, self.model.label)

    @cached_property
    def _config(self) -> dict[str, Any]:
        config = config_beside(self.model)
        text = config.get("text_config")
        return text if isinstance(text, dict) else config

    def setting(self, key: str) -> Any:
        return self._config.get(key)

    @property
    def context(self) -> int | None:
        return next(filter(None, map(self.size, _CONTEXT_KEYS)), None)

    @property
    def vocabulary_size(self) -> int | None:
        return self.size("vocab_size")

    @property
    def windows(self) -> set[int]:
        sizes = [self.size("attention_chunk_size")]
        if self._config.get("use_sliding_window") is not False:
            sizes.append(self.size("sliding_window"))
        rope = self._config.get("rope_parameters") or self._config.get("rope_scaling")
        if isinstance(rope, dict) and "long_factor" in rope:
            key = "original_max_position_embeddings"
            sizes.append(self.size(key) or rope.get(key))
        return {size for size in sizes if type(size) is int}

    @cached_property
    def roundings(self) -> dict[str, WeightRounding]:
        """A folder is run in float32, whatever it is stored in."""
        return {} if self.model.graph is None else weight_roundings(self.request.own)

    def feed(self, ids: list[int]) -> Feed:
        """One sequence from its start, so with an empty cache."""
        values = {}
        for vertex in self.runtime.analysis.main.inputs:
            declared, name = tensor_type_of(vertex), vertex.name
            dtype = numpy_dtype(declared.dtype or "int64")
            if name == "input_ids":
                values[name] = np.array([ids], dtype)
            elif name == "attention_mask":
                values[name] = np.ones((1, len(ids)), dtype)
            elif name == "position_ids":
                values[name] = np.arange(len(ids), dtype=dtype)[None]
            elif name == "token_type_ids":
                values[name] = np.zeros((1, len(ids)), dtype)
            elif name == "use_cache_branch":
                values[name] = np.zeros(1, dtype)
            elif name.startswith("past") and declared.shape:
                values[name] = np.zeros(_empty_cache(declared.shape), dtype)
        return Feed(values)

    def logits(self, ids: list[int], kept: list[int], path: str) -> RunValue:
        found = self.runtime.logits(self.feed(ids), kept, path)
        progress.advance(len(ids))
        return found

    def trace(self, ids: list[int]) -> TokenTrace:
        runtime = self.runtime
        values = values_taken(runtime.trace([self.feed(ids)]))
        main = runtime.analysis.main
        vertices = runtime.in_running_order(vertex for vertex in main.vertices if vertex.node)
        origins = {name: _origin(runtime, vertex) for vertex in vertices for name in vertex.outputs}
        recorder = self._recorded([vertex.node for vertex in vertices if vertex.node], values, len(ids))
        logits = next((value_name(output) for output in main.outputs if output.name == LOGITS), "")
        arithmetic = narrowest_of({value.dtype for value in values.values()})
        return TokenTrace(recorder.result(logits, arithmetic), origins)

    def trace_only(self, ids: list[int], wanted: Mapping[str, Node]) -> dict[str, RunValue]:
        values = values_taken(self.runtime.trace_only(self.feed(ids), wanted))
        return self._recorded(wanted.values(), values, len(ids)).result().values

    def _recorded(self, nodes: Iterable[Node], values: Mapping[str, RunValue], tokens: int) -> TokenRecorder:
        with open(self.request.process.path(f"{self.word}.rows"), "wb") as file:
            recorder = TokenRecorder(file)
            recorder.add_all(nodes, values, tokens)
        return recorder

    def release(self) -> None:
        if vars(self).pop("runtime", None):
            gc.collect()


def _origin(runtime: Runtime, vertex: Vertex) -> Origin:
    layer = runtime.module_of(vertex)
    return Origin(
        vertex, text_of(runtime.analysis.layers.of_node(vertex)) if layer is None else layer, runtime.source_of(vertex)
    )


def _empty_cache(declared: tuple[Any, ...]) -> list[int]:
    """Of its free sizes, the first is the batch's and the last the cache's length."""
    shape = [size if isinstance(size, int) and size >= 0 else None for size in declared]
    free = [axis for axis, size in enumerate(shape) if size is None]
    return [size if size is not None else int(axis != free[-1]) for axis, size in enumerate(shape)]
