"""What the converter does to a weight beyond renaming it. Importing this module imports NumPy.

Each raises ValueError where the weight does not fit the model's sizes.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from protodump.analysis.graph import step
from protodump.analysis.graph.step import COMPUTED, RELAID, SHIFTED_BY_ONE, SPLIT, Step
from protodump.analysis.values.derived_views import Computed, Taken
from protodump.analysis.values.views import Values, whole_box
from protodump.model.widening import Array

Settings = Mapping[str, Any]  # by GGUF's keys, without the architecture's name


class Treatment(NamedTuple):
    apply: Callable[[Values, Settings], Values]
    step: Step | None = None
    if_omitted: str = ""  # the words for a converter that left it out
    if_repeated: str = ""
    spares_bias: bool = False


def _size(settings: Settings, key: str) -> int:
    found = settings.get(key)
    if type(found) is not int or found < 1:
        raise ValueError(f"its {key} is missing, or is not a whole number")
    return found


def _length(values: Values, axis: int) -> int:
    if not -len(values.shape) <= axis < len(values.shape):
        raise ValueError("it has too few axes")
    return values.shape[axis]


def _regrouped(length: int, *sizes: int) -> Array:
    """The places of an axis, with an axis for each size and a last one for the rest."""
    if length % int(np.prod(sizes, dtype=object)):
        raise ValueError(f"its {length:,} rows cannot be divided among its heads")
    return np.arange(length).reshape(*sizes, -1)


def _permuted(key: str, values: Values, settings: Settings) -> Values:
    """Within a head, llama.cpp keeps the two halves of each rotated pair side by side."""
    places = _regrouped(_length(values, 0), _size(settings, key), 2)
    return Taken(values, 0, places.swapaxes(1, 2).ravel())


def _ungrouped(values: Values, settings: Settings) -> Values:
    """From Q, K and V of each head in turn, to all of Q, all of K and all of V."""
    places = _regrouped(_length(values, 0), _size(settings, "attention.head_count"), 3)
    return Taken(values, 0, places.swapaxes(0, 1).ravel())


def _key_rows(settings: Settings) -> int:
    """Those of Q and K together, in a layer of linear attention."""
    return 2 * _size(settings, "ssm.group_count") * _size(settings, "ssm.state_size")


def _tiled(axis: int, follows_keys: bool, values: Values, settings: Settings) -> Values:
    """From the value heads of each key head in turn, to the first of every key head, then the second."""
    key_heads, value_heads = _size(settings, "ssm.group_count"), _size(settings, "ssm.time_step_rank")
    start, length = _key_rows(settings) if follows_keys else 0, _length(values, axis)
    if value_heads % key_heads or start >= length:
        raise ValueError("its heads do not fit its rows")
    places = start + _regrouped(length - start, key_heads, value_heads // key_heads).swapaxes(0, 1).ravel()
    return Taken(values, axis, np.concatenate([np.arange(start), places]))


def _of_qkvz(is_gate: bool, values: Values, settings: Settings) -> Values:
    """Qwen3-Next keeps Q, K, V and the gate Z of each key head together."""
    places, key_size = (
        _regrouped(_length(values, 0), _size(settings, "ssm.group_count")),
        _size(settings, "ssm.state_size"),
    )
    value_size = places.shape[1] // 2 - key_size
    if value_size < 1:
        raise ValueError("its heads do not fit its rows")
    *qkv, gate = (part.ravel() for part in np.split(places, [key_size, 2 * key_size, 2 * key_size + value_size], 1))
    return Taken(values, 0, gate if is_gate else np.concatenate(qkv))


def _half(which: int, values: Values, _: Settings) -> Values:
    box, rows = whole_box(values.shape), _length(values, -2)
    if rows % 2:
        raise ValueError("its rows cannot be halved")
    box[-2] = range(which * rows // 2, (which + 1) * rows // 2)
    return values.cropped(box)


def _computed(function: Callable[[Array], Array], values: Values, _: Settings) -> Values:
    return Computed(function, values)


def _transposed(values: Values, _: Settings) -> Values:
    if len(values.shape) != 2:
        raise ValueError("it is no matrix")
    return values.transposed((1, 0))


def _permuting(key: str) -> Treatment:
    done = Step(RELAID.kind, "with rows permuted in each head")
    return Treatment(partial(_permuted, key), done, "not permuted", "permuted twice")


def _tiling(axis: int, follows_keys: bool) -> Treatment:
    done = Step(RELAID.kind, "with value heads reordered")
    return Treatment(partial(_tiled, axis, follows_keys), done, "its value heads are not reordered")


PERMUTED_Q, PERMUTED_K = _permuting("attention.head_count"), _permuting("attention.head_count_kv")
SHIFTED = Treatment(
    partial(_computed, lambda scale: scale + 1),
    SHIFTED_BY_ONE,
    "not shifted by 1",
    "shifted by 1 twice",
    spares_bias=True,
)
DECAY = Treatment(
    partial(_computed, lambda logarithm: -np.exp(logarithm)),
    Step(COMPUTED.kind, "turned into -exp(A)"),
    "not turned into -exp(A)",
)
TRANSPOSED = Treatment(_transposed, step.TRANSPOSED, "not transposed", spares_bias=True)
UNGROUPED = Treatment(_ungrouped, Step(RELAID.kind, "with Q, K and V apart"), "Q, K and V still alternate by head")
SQUEEZED = Treatment(lambda values, _: values.squeezed())
TILED_ROWS, TILED_AFTER_KEYS, TILED_COLUMNS = _tiling(0, False), _tiling(0, True), _tiling(1, False)
QKV_OF_QKVZ, Z_OF_QKVZ = Treatment(partial(_of_qkvz, False), SPLIT), Treatment(partial(_of_qkvz, True), SPLIT)
FIRST_HALF, SECOND_HALF = Treatment(partial(_half, 0), SPLIT), Treatment(partial(_half, 1), SPLIT)
