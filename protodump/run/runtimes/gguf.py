"""A GGUF file, run by llama.cpp in the process for native runtimes."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from protodump.analysis.analysis import Analysis
from protodump.base import limits
from protodump.base.cores import core_count
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.model.graph import Graph, Model, Node
from protodump.model.tokenizer import DEFAULT_TEMPLATE
from protodump.run.runtimes import gguf_session
from protodump.run.runtimes.failures import Rejected, RunFailed
from protodump.run.runtimes.gguf_session import BATCH, GgufFile, Watcher
from protodump.run.runtimes.language_runtime import LanguageRuntime, RunTokenizer, Tokens
from protodump.run.runtimes.outcomes import Refusal
from protodump.run.runtimes.process import seconds_for
from protodump.run.token_traces import Origin, TokenTrace, TokenValues
from protodump.run.values import RunValue, rows_in_file

T = TypeVar("T")
# A smaller model's threads would only wait for each other.
_LEAST_FOR_THREADS = 8 * limits.MIB
_BLOCK = re.compile(r"-([0-9]+)\b")


class GgufRuntime(LanguageRuntime):
    refusal = "llama.cpp refuses it"

    def setting(self, key: str) -> Any:
        return self.model.remainder.get(f"{self.model.remainder.get('general.architecture')}.{key}")

    @cached_property
    def tokenizer(self) -> RunTokenizer | None:
        if self.setting("attention.causal") is False:
            raise RunFailed(f"{self.model.label} predicts no tokens, and only GGUF files that do can be run")
        special = self.call(gguf_session.special_tokens)
        return None if special is None else _GgufTokenizer(self, special)

    @property
    def context(self) -> int | None:
        return self.size("context_length")

    @property
    def vocabulary_size(self) -> int | None:
        tables = (tensor.shape for tensor in self.model.variables if tensor.name == "token_embd.weight")
        return next((shape[0] for shape in tables if shape), None)

    @property
    def windows(self) -> set[int]:
        keys = ["attention.sliding_window"]
        if any(tensor.name == "rope_factors_long.weight" for tensor in self.model.variables):
            keys.append("rope.scaling.original_context_length")
        return set(filter(None, map(self.size, keys)))

    @property
    def rotated_sizes(self) -> tuple[int, int]:
        """How many values a head has, and how many of them the rope turns."""
        usual = (self.size("embedding_length") or 0) // (self.size("attention.head_count") or 1)
        head = self.size("attention.key_length") or usual
        return head, self.size("rope.dimension_count") or head

    def logits(self, ids: list[int], kept: list[int], path: str) -> RunValue:
        # Beside a quantizer's rounding, that of float16 does not count.
        weights = [tensor for side in (self.request.own, self.request.other) for tensor in side.original.variables]
        is_exact = not any(tensor.coding for tensor in weights)
        self.call(gguf_session.start_sequence, len(ids), min(BATCH, len(ids)), is_exact)
        width = 0
        with open(path, "wb"):
            pass
        for start in range(0, len(ids), BATCH):
            part, own = ids[start : start + BATCH], {at for at in kept if start <= at < start + BATCH}
            width = self._call(gguf_session.append_logits, part, start, own, path)
            progress.advance(len(part))
        return rows_in_file(path, len(kept), width)

    def trace(self, ids: list[int]) -> TokenTrace:
        nodes, found = self._record(ids, None)
        return TokenTrace(found, self._origins(nodes))

    def trace_only(self, ids: list[int], wanted: Mapping[str, Node]) -> dict[str, RunValue]:
        return self._record(ids, set(wanted))[1].values

    def _record(self, ids: list[int], wanted: set[str] | None) -> tuple[list[Node], TokenValues]:
        path = self.request.process.path(f"{self.word}.rows")
        found: tuple[list[Node], TokenValues] = self.call(
            gguf_session.trace, ids, wanted, path, batches=len(ids) // BATCH + 1
        )
        return found

    def watch(self, ids: list[int], watcher: Watcher[T], with_logits: bool) -> tuple[dict[str, Origin], T]:
        """The watcher goes to the runtime's process, and its outcome comes back."""
        nodes, outcome = self.call(gguf_session.watch, ids, watcher, with_logits, batches=len(ids) // BATCH + 1)
        return self._origins(nodes), outcome

    def _origins(self, nodes: list[Node]) -> dict[str, Origin]:
        graph = Analysis(Model("gguf", self.model.dialect, Graph("", nodes))).main
        vertices = {vertex.name: vertex for vertex in graph.vertices}
        # Most nodes have no name of their own, and belong to the block of those before them.
        origins, block = {}, ""
        for node in nodes:
            weights = [name.rpartition(".")[0] or name for name in node.notes["weights"]]
            if found := _BLOCK.search(node.name):
                block = f"blk.{found[1]}"
            origins[node.name] = Origin(vertices[node.name], weights[0] if weights and node.op != "ROPE" else block)
        return origins

    def release(self) -> None:
        self._call(gguf_session.release)

    def call(self, work: Callable[..., Any], *arguments: Any, batches: int = 1) -> Any:
        return self._call(work, self._file, *arguments, batches=batches)

    def _call(self, work: Callable[..., Any], *arguments: Any, batches: int = 1) -> Any:
        seconds = batches * seconds_for(self.model.file_bytes(), self.request.policy.run_timeout)
        try:
            outcome = self.request.process.call(
                gguf_session.attempt, (work, arguments), seconds, f"the {self.word} model", "raise --run-timeout"
            )
        except RunFailed:
            # llama.cpp checks much of a file by assertions, which end the process.
            if not os.path.exists(self._file.last_words):
                raise
            with open(self._file.last_words, encoding="utf-8") as file:
                raise Rejected(file.read()) from None
        if isinstance(outcome, Refusal):
            raise Rejected(outcome.reason)
        return outcome

    @cached_property
    def _file(self) -> GgufFile:
        process, model = self.request.process, self.model
        if model.unread:
            part, reason = next(iter(model.unread.items()))
            raise RunFailed(f"the {self.word} model cannot be run without its {part}: {reason}")
        is_small = model.file_bytes() < _LEAST_FOR_THREADS
        return GgufFile(self._on_disk(), 1 if is_small else core_count(), process.path(f"{self.word}.last_words"))

    def _on_disk(self) -> str:
        """llama.cpp opens the file itself, and finds the other parts of a split one by its name."""
        source, parts = self.model.source, self.model.side_files
        folder = source.folder.on_disk(lambda name: name == source.name or name in parts)
        path: str = os.path.join(folder or "", source.name)
        # A pointer of Git LFS or DVC may lie in its place.
        if folder and os.path.isfile(path) and os.path.getsize(path) == source.blob.size:
            return path
        folder = self.request.process.path(self.word)
        progress.begin(f"Preparing the {self.word} model", self.model.file_bytes())
        try:
            os.mkdir(folder)
            blobs = {name: source.folder.side_file(name) for name in parts}
            blobs[source.name if parts else "model.gguf"] = source.blob
            for name, blob in blobs.items():
                with open(path := os.path.join(folder, os.path.basename(name)), "wb") as file:
                    for chunk in blob.chunks():
                        progress.advance(file.write(chunk))
        except Unreadable as error:
            raise RunFailed(f"the {self.word} model cannot be run without its weights: {error}") from None
        except OSError as error:
            raise RunFailed(f"no room for a copy of the weights ({error.strerror}); set TMPDIR") from None
        return path


class _GgufTokenizer(RunTokenizer):
    always_spaces = True

    def __init__(self, runtime: GgufRuntime, special: dict[str, str]) -> None:
        self._runtime, self.special = runtime, special
        stated = runtime.model.tokenizers[""]
        self.template = stated.templates.get(DEFAULT_TEMPLATE)
        self.special_tokens = [stated.tokens[at] for at, kind in sorted(stated.types.items()) if kind == "special"]

    def tokens(self, text: str, adds_special: bool = False) -> Tokens:
        return Tokens(*self._runtime.call(gguf_session.tokenize, text, adds_special))

    def name_of(self, token: int) -> str:
        return self._runtime.model.tokenizers[""].tokens.get(token, "")
