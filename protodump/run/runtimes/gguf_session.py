"""What happens in the runtime's process: llama.cpp loads one GGUF file at a time, and runs it on the CPU."""

import codecs
import contextlib
import ctypes
import os
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from protodump.model.graph import Node
from protodump.model.widening import Array
from protodump.run.runtimes import ggml
from protodump.run.runtimes.failures import Rejected
from protodump.run.runtimes.outcomes import Refusal, in_one_line
from protodump.run.token_traces import TokenRecorder, TokenValues, by_token, token_axis

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
BATCH = 256  # tokens
_LOG_ERROR = 4
_LONGEST_PIECE = 4096
# Its messages start with a place in its own source.
_CLUTTER = re.compile(r"\A(\S+:\d+: |\w+: |error loading model( \w+)?: )+")


class GgufFile(NamedTuple):
    path: str
    threads: int
    last_words: str  # the path of a file for why llama.cpp ended the process, if it does


class Watcher(Protocol[T_co]):
    def see(self, node: Node, rows: Array | None) -> Array | None:
        """`rows` is its result, if that has one for each token. Returns what later nodes get in its place."""

    @property
    def is_done(self) -> bool: ...

    def outcome(self) -> T_co: ...


class _State:
    """What lasts from one task to the next."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        self.last_words = ""
        self.vocabularies: dict[str, Any] = {}
        self.loaded: tuple[GgufFile, Any] | None = None
        self.context: Any = None
        self.callbacks: list[Any] = []  # ctypes does not keep them


_state = _State()


def load() -> None:
    import llama_cpp

    def log(level: int, text: bytes, _: object) -> None:
        if level == _LOG_ERROR:
            _state.errors.append(text.decode(errors="replace"))

    def abort(message: bytes) -> None:
        with open(_state.last_words, "w", encoding="utf-8") as file:
            file.write(_plain(message.decode(errors="replace")))

    _state.callbacks = [llama_cpp.llama_log_callback(log), ggml.AbortCallback(abort)]
    llama_cpp.llama_log_set(_state.callbacks[0], None)
    ggml.library().ggml_set_abort_callback(_state.callbacks[1])
    llama_cpp.llama_backend_init()


def attempt(work: Callable[..., T], arguments: tuple[Any, ...]) -> T | Refusal:
    try:
        return work(*arguments)
    except Rejected as error:
        return Refusal(str(error))


def _plain(message: str) -> str:
    return in_one_line(_CLUTTER.sub("", message.strip()))


def _refusal() -> Rejected:
    return Rejected(_plain(_state.errors[0]) if _state.errors else "it gives no reason")


def _open(file: GgufFile, only_vocabulary: bool) -> Any:
    import llama_cpp

    _state.errors, _state.last_words = [], file.last_words
    options = llama_cpp.llama_model_default_params()
    options.n_gpu_layers, options.vocab_only = 0, only_vocabulary
    model = llama_cpp.llama_model_load_from_file(os.fsencode(file.path), options)
    if not model:
        raise _refusal()
    return model


def _vocabulary(file: GgufFile) -> Any:
    import llama_cpp

    if file.path not in _state.vocabularies:
        _state.vocabularies[file.path] = llama_cpp.llama_model_get_vocab(_open(file, only_vocabulary=True))
    return _state.vocabularies[file.path]


def special_tokens(file: GgufFile) -> dict[str, str] | None:
    """By the variables that a template has for them. None if it has no tokenizer."""
    import llama_cpp

    vocabulary = _vocabulary(file)
    if llama_cpp.llama_vocab_type(vocabulary) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
        return None
    ids = {"bos_token": llama_cpp.llama_vocab_bos(vocabulary), "eos_token": llama_cpp.llama_vocab_eos(vocabulary)}
    count = llama_cpp.llama_vocab_n_tokens(vocabulary)
    return {name: _pieces(vocabulary, [token])[0] for name, token in ids.items() if 0 <= token < count}


def tokenize(file: GgufFile, text: str, adds_special: bool) -> tuple[list[int], list[str]]:
    import llama_cpp

    vocabulary, content = _vocabulary(file), text.encode()
    room = 2 * len(content) + 8
    ids = (llama_cpp.llama_token * room)()
    count = llama_cpp.llama_tokenize(vocabulary, content, len(content), ids, room, adds_special, True)
    if count < 0:
        raise Rejected("it cannot tokenize the text")
    return ids[:count], _pieces(vocabulary, ids[:count])


def _pieces(vocabulary: Any, ids: list[int]) -> list[str]:
    import llama_cpp

    buffer, decoder = ctypes.create_string_buffer(_LONGEST_PIECE), codecs.getincrementaldecoder("utf-8")("replace")
    sizes = (llama_cpp.llama_token_to_piece(vocabulary, token, buffer, _LONGEST_PIECE, 0, True) for token in ids)
    return [decoder.decode(ctypes.string_at(buffer, max(0, size))) for size in sizes]


def release() -> None:
    import llama_cpp

    _end_sequence()
    if _state.loaded:
        llama_cpp.llama_model_free(_state.loaded[1])
    _state.loaded = None


def _end_sequence() -> None:
    import llama_cpp

    if _state.context:
        llama_cpp.llama_free(_state.context)
    _state.context = None


def start_sequence(file: GgufFile, length: int, batch: int, is_exact: bool, callback: Any = None) -> None:
    """`is_exact` asks for attention in float32, which is slower than llama.cpp's usual float16."""
    import llama_cpp

    _end_sequence()
    if _state.loaded is None or _state.loaded[0] != file:
        release()
        _state.loaded = file, _open(file, only_vocabulary=False)
    options = llama_cpp.llama_context_default_params()
    options.n_ctx, options.n_batch, options.n_ubatch = length, batch, batch
    options.n_threads = options.n_threads_batch = file.threads
    if is_exact:
        options.type_k = options.type_v = llama_cpp.GGML_TYPE_F32
        options.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    options.offload_kqv = options.op_offload = False
    if callback:
        options.cb_eval = callback
    _state.errors = []
    _state.context = llama_cpp.llama_init_from_model(_state.loaded[1], options)
    if not _state.context:
        raise _refusal()


def _decode(ids: list[int], start: int, kept: Collection[int]) -> None:
    import llama_cpp

    batch = llama_cpp.llama_batch_init(len(ids), 0, 1)
    batch.n_tokens = len(ids)
    for at, token in enumerate(ids):
        batch.token[at], batch.pos[at], batch.logits[at] = token, start + at, start + at in kept
        batch.n_seq_id[at], batch.seq_id[at][0] = 1, 0
    _state.errors = []
    status = llama_cpp.llama_decode(_state.context, batch)
    llama_cpp.llama_batch_free(batch)
    if status:
        raise _refusal()


def append_logits(ids: list[int], start: int, kept: set[int], path: str) -> int:
    """Go on with the sequence. Returns the size of the vocabulary."""
    import llama_cpp

    assert _state.loaded is not None
    _decode(ids, start, kept)
    width: int = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(_state.loaded[1]))
    if kept:
        with open(path, "ab") as file:
            file.write(np.ctypeslib.as_array(llama_cpp.llama_get_logits(_state.context), (len(kept), width)).data)
    return width


def watch(file: GgufFile, ids: list[int], watcher: Watcher[T], with_logits: bool) -> tuple[list[Node], T]:
    """Run it once, and show the watcher each node."""
    import llama_cpp

    graph, errors = ggml.GraphReader(), list[Exception]()

    def callback(address: int, is_asking: bool, _: object) -> bool:
        if is_asking:
            return True
        try:
            _show(watcher, graph.node_at(address), ggml.values_at(address), len(ids))
        except Exception as error:
            # ctypes would swallow it.
            errors.append(error)
        return not (errors or watcher.is_done)

    with _sequence(file, len(ids), llama_cpp.ggml_backend_sched_eval_callback(callback)):
        _decode(ids, 0, range(len(ids)) if with_logits else [len(ids) - 1])
    if errors:
        raise errors[0]
    return graph.nodes, watcher.outcome()


@contextlib.contextmanager
def _sequence(file: GgufFile, length: int, callback: Any) -> Iterator[None]:
    start_sequence(file, length, length, True, callback)
    try:
        yield
    finally:
        _end_sequence()


def _show(watcher: Watcher[Any], node: Node, values: Array | None, tokens: int) -> None:
    fed = watcher.see(node, None if values is None else by_token(values, tokens))
    if fed is not None and values is not None:
        place = np.moveaxis(values, token_axis(values.shape, tokens) or 0, 0)
        place[...] = fed.reshape(place.shape)


class _Recording:
    is_done = False

    def __init__(self, recorder: TokenRecorder, wanted: Collection[str] | None) -> None:
        self._recorder, self._wanted, self._last = recorder, wanted, ""

    def see(self, node: Node, rows: Array | None) -> None:
        if rows is not None and (self._wanted is None or node.name in self._wanted):
            self._recorder.add(node, node.name, rows)
            self._last = node.name

    def outcome(self) -> TokenValues:
        return self._recorder.result(logits=self._last)


def trace(file: GgufFile, ids: list[int], wanted: Collection[str] | None, path: str) -> tuple[list[Node], TokenValues]:
    with open(path, "wb") as values:
        return watch(file, ids, _Recording(TokenRecorder(values), wanted), with_logits=wanted is None)
