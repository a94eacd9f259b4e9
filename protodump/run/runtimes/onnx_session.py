"""What happens in the runtime's process: one ONNX model is loaded, run and let go.

No library of custom ops is ever registered, and only the CPU's provider is.
"""

import ctypes
import os
import re
from typing import IO, Any, NamedTuple

import numpy as np

from protodump.model import dtypes
from protodump.model.widening import Array
from protodump.run.runtimes.failures import Rejected
from protodump.run.runtimes.outcomes import LONGEST_MESSAGE, Feed, NotLoaded, Ran, Refusal, first_taken, in_one_line
from protodump.run.values import ActivationScale, RunValue, is_beyond_numpy, numpy_dtype, value_of

_NUMPY_HAS = re.compile(r"(optional\()?tensor\((float|float16|double|bool|string|u?int(8|16|32|64))\)")
_NARROW_FLOAT = re.compile(r"tensor\((bfloat16|float8\w+)\)")
# The runtime's messages carry places in its own source.
_CLUTTER = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:\s*|Exception during initialization: "
    r"|\S+\.(cc|h|cpp):\d+ (.*?\)( const)?( \[with .*?\])? )?"
    r"|Non-zero status code returned |Status Message: |Fatal error: "
    r"|This is an invalid model\. (Error:? )?"
)


class SessionTask(NamedTuple):
    model: str  # paths
    values: str
    trials: list[list[Feed]]
    outputs: frozenset[str]  # those to keep whatever their type. Of the others, only tensors are kept
    scales: dict[str, ActivationScale]
    blocked: frozenset[str]  # values whose channels the runtime keeps in blocks
    block_probe: bytes
    draws: bool  # it has random ops, which start from their seeds only in a new session


def load() -> None:
    # Unless told before it loads, ONNX Runtime reports each model to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()


def execute(job: SessionTask) -> list[Ran | Refusal] | NotLoaded:
    try:
        session = _Session(job)
    except Exception as error:
        return NotLoaded(_plain(error))
    with open(job.values, "wb") as file:
        return [first_taken(choices, lambda feed: session.run(feed, file)) for choices in job.trials]


class _Session:
    def __init__(self, job: SessionTask) -> None:
        self._job, self._session, self._has_run = job, _open(job.model), False
        types = {output.name: output.type for output in self._session.get_outputs()}
        self._names = [
            name
            for name, kind in types.items()
            if _NUMPY_HAS.match(kind) or (name in job.outputs and kind.startswith(("seq", "map", "opt")))
        ]
        self._narrow_names = [name for name, kind in types.items() if _NARROW_FLOAT.match(kind)]
        self._block = _block_size(job.block_probe) if job.blocked else 0

    def run(self, feed: Feed, file: IO[bytes]) -> dict[str, RunValue]:
        job = self._job
        feeds = {name: value.whole() if isinstance(value, RunValue) else value for name, value in feed.values.items()}
        feeds |= {name: _relaid(feeds[name], self._block, to_blocks=True) for name in job.blocked & feeds.keys()}
        feeds |= {name: job.scales[name].stored(feeds[name]) for name in job.scales.keys() & feeds.keys()}
        try:
            found = self._fetch(feeds)
        except Exception as error:
            raise Rejected(_plain(error)) from None
        found |= {name: _relaid(found[name], self._block, to_blocks=False) for name in job.blocked & found.keys()}
        found |= {name: job.scales[name].real(found[name]) for name in job.scales.keys() & found.keys()}
        kept = [name for name in found if isinstance(found[name], np.ndarray) or name in job.outputs]
        return {name: value_of(found.pop(name), file) for name in kept}

    def _fetch(self, feeds: dict[str, Any]) -> dict[str, Any]:
        """Narrow floats pass only as the runtime's own values, and sequences and text only as Python's."""
        found: dict[str, Any] = {}
        if self._names:
            plain = {name: _own_value(value) if _is_narrow(value) else value for name, value in feeds.items()}
            found |= dict(zip(self._names, self._fresh().run(self._names, plain), strict=True))
        if self._narrow_names:
            own = {name: _own_value(value) for name, value in feeds.items()}
            values = self._fresh().run_with_ort_values(self._narrow_names, own)
            found |= dict(zip(self._narrow_names, map(_array_of, values), strict=True))
        return found

    def _fresh(self) -> Any:
        if self._has_run and self._job.draws:
            self._session = _open(self._job.model)
        self._has_run = True
        return self._session


def _is_narrow(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_beyond_numpy(value.dtype.name)


def _own_value(array: Array) -> Any:
    from onnxruntime import OrtValue

    if not _is_narrow(array):
        return OrtValue.ortvalue_from_numpy(array)
    bits = np.array(array, order="C").view(f"u{array.itemsize}")
    return OrtValue.ortvalue_from_numpy_with_onnx_type(bits, dtypes.to_number(array.dtype.name))


def _array_of(value: Any) -> Array:
    content = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()) if all(value.shape()) else b""
    return np.frombuffer(content, numpy_dtype(dtypes.from_number(value.element_type()))).reshape(value.shape())


def _open(model: str | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    # No two runs have the same sizes, so nothing pays that is kept for the next.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def _plain(error: Exception) -> str:
    words = _CLUTTER.sub("", str(error)[: 20 * LONGEST_MESSAGE])
    if "bad_alloc" in words or "Failed to allocate" in words:
        return "it ran out of memory"
    return in_one_line(words) or type(error).__name__


def _block_size(probe: bytes) -> int:
    """It depends on the processor. The probe pads one channel to a whole block."""
    return int(_open(probe).run(None, {"x": np.zeros((1, 4, 1, 1), np.float32)})[0].shape[1])


def _relaid(values: Array, block: int, to_blocks: bool) -> Array:
    if values.ndim != 4 or values.shape[1] % block or not values.size:
        return values
    size = values.shape[2] * values.shape[3]
    inner = (block, size) if to_blocks else (size, block)
    return values.reshape(-1, *inner).transpose(0, 2, 1).reshape(values.shape)
