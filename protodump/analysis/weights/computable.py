"""Tell by its values a tensor that code could compute from one that was learned. Importing this imports NumPy."""

import numpy as np

from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.views import Values, rows
from protodump.model.widening import Array

_MASKED = -9000
_FEWEST_IN_SERIES, _MOST_IN_SERIES, _MOST_SERIES = 8, 64, 256
_PRECISIONS = {"float16": 2e-3, "bfloat16": 2e-2}
# Angles of some thousands have few digits left in float32.
_USUAL_PRECISION = 2e-4


def what_computes(weight: Weight) -> str:
    """Words such as "a mask", or nothing if it may have been learned. May raise Unreadable."""
    if weight.tensor.dtype in ("int64", "int32", "bool") and not (weight.quantizations or weight.tensor.coding):
        return "indices, a count or a mask"
    if not weight.tensor.count:
        return "empty"
    if not weight.has_numbers():
        return ""
    values = weight.real_values().squeezed()
    levels = _few_levels(values)
    if levels == {0}:
        return "zeros"
    if levels == {1}:
        return "ones"
    if levels and all(level in (0, 1) or level <= _MASKED for level in levels):
        return "a mask"
    if levels and len(levels) == 1 and weight.constant:
        return "one number"
    if levels or values.dtype.startswith("complex"):
        return ""
    if len(values.shape) == 1 and _are_frequencies(values, is_named_so="freq" in weight.name or bool(weight.constant)):
        return "frequencies"
    return "a table of positions" if any(_is_series(values, axis) for axis in range(len(values.shape))) else ""


def _few_levels(values: Values) -> set[float] | None:
    """Its distinct values, unless there are more than two."""
    found: set[float] = set()
    for box in rows(values.shape):
        found.update(np.unique(values.read(box))[:3].tolist())
        if len(found) > 2 or any(isinstance(level, complex) for level in found):
            return None
    return found


def _are_frequencies(values: Values, is_named_so: bool) -> bool:
    """Rotary frequencies and ALiBi's slopes fall from 1 or less towards zero, however they were scaled."""
    if not is_named_so or values.count > _MOST_IN_SERIES * _MOST_SERIES:
        return False
    numbers = values.whole().astype(np.float64)
    return bool(numbers[0] <= 1 and 0 <= numbers[-1] <= numbers[0] / 8 and (np.diff(numbers) <= 0).all())


@np.errstate(all="ignore")
def _is_series(values: Values, axis: int) -> bool:
    """Sines, cosines and straight lines all have x[n - 1] + x[n + 1] = c * x[n], each with its own c."""
    if values.shape[axis] < _FEWEST_IN_SERIES:
        return False
    precision = _PRECISIONS.get(values.dtype, _USUAL_PRECISION)
    others = tuple(1 if at == axis else size for at, size in enumerate(values.shape))
    box = next(rows(others, _MOST_SERIES))
    whole = range(values.shape[axis])
    for span in (whole[:_MOST_IN_SERIES], whole[-_MOST_IN_SERIES:]):
        series: Array = np.moveaxis(values.read([*box[:axis], span, *box[axis + 1 :]]), axis, 0).astype(np.float64)
        middle, around = series[1:-1], series[:-2] + series[2:]
        factors = np.nan_to_num((middle * around).sum(0) / (middle * middle).sum(0))
        allowed = 4 * precision * np.abs(series).max()
        # Slowly varying values would fit any such rule, within the rounding of large ones.
        if not (np.abs(around - factors * middle).max() <= allowed < np.ptp(series) / 8):
            return False
    return True
