"""What happens in the runtime's process: one model is loaded, run and let go.

No library of custom ops is ever registered, and only the CPU's provider is.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from protodump.model.widening import Array
from protodump.run.values import ActivationScale, RunValue, value_of

_NUMPY_HAS = re.compile(r"(optional\()?tensor\((float|float16|double|bool|string|u?int(8|16|32|64))\)")
# The runtime's messages carry places in its own source.
_CLUTTER = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:\s*|Exception during initialization: "
    r"|\S+\.(cc|h|cpp):\d+ (.*?\)( const)?( \[with .*?\])? )?"
    r"|Non-zero status code returned |Status Message: |Fatal error: "
    r"|This is an invalid model\. (Error:? )?"
)
_LONGEST_MESSAGE = 300


class SessionTask(NamedTuple):
    model: str  # paths
    values: str
    attempts: list[dict[str, Any]]  # feeds, to try in turn
    outputs: frozenset[str]  # those to keep whatever their type. Of the others, only tensors are kept
    codings: dict[str, ActivationScale]
    blocked: frozenset[str]  # values whose channels the runtime keeps in blocks
    block_probe: bytes


class Done(NamedTuple):
    attempt: int
    values: dict[str, RunValue]


class Refused(NamedTuple):
    reason: str
    was_loaded: bool  # so it is the inputs that it refused


def execute(job: SessionTask) -> Done | Refused:
    try:
        session = _session(job.model)
    except Exception as error:
        return Refused(_plain(error), was_loaded=False)
    names = [
        each.name
        for each in {each.name: each for each in session.get_outputs()}.values()
        if _NUMPY_HAS.match(each.type) or (each.name in job.outputs and each.type.startswith(("seq", "map", "opt")))
    ]
    block, reasons = _block_size(job.block_probe) if job.blocked else 0, []
    for attempt, given in enumerate(job.attempts):
        feeds = {name: each.whole() if isinstance(each, RunValue) else each for name, each in given.items()}
        feeds |= {name: _relaid(feeds[name], block, to_blocks=True) for name in job.blocked & feeds.keys()}
        feeds |= {name: job.codings[name].stored(feeds[name]) for name in job.codings.keys() & feeds.keys()}
        try:
            found = dict(zip(names, session.run(names, feeds), strict=True)) if names else {}
        except Exception as error:
            reasons.append(_plain(error))
            continue
        found |= {name: _relaid(found[name], block, to_blocks=False) for name in job.blocked & found.keys()}
        found |= {name: job.codings[name].real(found[name]) for name in job.codings.keys() & found.keys()}
        with open(job.values, "wb") as file:
            kept = (name for name in names if isinstance(found[name], np.ndarray) or name in job.outputs)
            return Done(attempt, {name: value_of(found.pop(name), file) for name in kept})
    return Refused(reasons[0], was_loaded=True)


def _session(model: str | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    # It runs once, so nothing pays that is kept for the next run.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def _plain(error: Exception) -> str:
    words = " ".join(_CLUTTER.sub("", str(error)[: 20 * _LONGEST_MESSAGE]).split())
    if "bad_alloc" in words or "Failed to allocate" in words:
        return "it ran out of memory"
    return words[:_LONGEST_MESSAGE].rstrip(".") or type(error).__name__


def _block_size(probe: bytes) -> int:
    """It depends on the processor. The probe pads one channel to a whole block."""
    return int(_session(probe).run(None, {"x": np.zeros((1, 4, 1, 1), np.float32)})[0].shape[1])


def _relaid(values: Array, block: int, to_blocks: bool) -> Array:
    if values.ndim != 4 or values.shape[1] % block or not values.size:
        return values
    size = values.shape[2] * values.shape[3]
    inner = (block, size) if to_blocks else (size, block)
    return values.reshape(-1, *inner).transpose(0, 2, 1).reshape(values.shape)
