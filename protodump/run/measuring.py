"""How far apart two values lie, and whether one says anything at all."""

import math

import numpy as np

from protodump.compare.changes.run_results import Error, Mismatch
from protodump.model.widening import Array
from protodump.run.values import MASKED, RunValue, value_of

# A sigmoid, a softmax or a tanh ends at these, and there it hides what went in.
_LIMITS, NEAR_A_LIMIT = (-1.0, 0.0, 1.0), 1e-3
_FEWEST_LABELS = 8
_LEAST_SHARE = 1e-4  # so that one wrong label among very many still counts
_BESIDE_A_MASK, _SURELY_A_MASK = 300, -1e30


def error_of(old: RunValue, new: RunValue, is_output: bool = False, is_shape_fixed: bool = False) -> Error:
    """Unless its shape is fixed, a value may be the same list of numbers in another shape."""
    shapes = [each.shape if is_output else [size for size in each.shape if size != 1] for each in (old, new)]
    is_reshaped = (is_output or is_shape_fixed) and shapes[0] != shapes[1]
    is_text = [each.dtype == "object" for each in (old, new)]
    if is_reshaped or (old.count, old.kind, old.layout, is_text[0]) != (new.count, new.kind, new.layout, is_text[1]):
        return Error(math.inf, math.inf, math.inf, mismatch=Mismatch.SHAPE)
    moved = size = largest = 0.0
    unequal = 0
    for before, after in zip(old.chunks(), new.chunks(), strict=True):
        if not (old.is_float or new.is_float):
            unequal += int(np.count_nonzero(before != after))
        if is_text[0]:
            continue
        before, after = before.astype(np.float64), after.astype(np.float64)
        if old.is_float or new.is_float:
            plain = _unmasked(before, after, is_output)
            if plain is None:
                return Error(math.inf, math.inf, math.inf, mismatch=Mismatch.NON_FINITE)
            before, after = plain
        with np.errstate(over="ignore"):
            after -= before
            moved, size = moved + float(after @ after), size + float(before @ before)
        largest = max(largest, float(np.abs(after).max(initial=0)))
    relative = math.sqrt(moved / size) if size and moved < math.inf else float(largest > 0)
    if old.is_float or new.is_float or old.dtype.endswith("int8"):
        return Error(relative, relative, largest)
    share = max(unequal / old.count, _LEAST_SHARE) if unequal else 0.0
    return Error(share, math.sqrt(share) if is_text[0] else relative, largest, unequal, old.count)


def _unmasked(old: Array, new: Array, is_output: bool) -> tuple[Array, Array] | None:
    """Without the places that both have masked or lost, which would drown the rest. None if only one has lost some."""
    if all(each.min() > MASKED and each.max() < math.inf for each in (old, new)):
        return old, new
    skipped = (np.isnan(old) & np.isnan(new)) | (np.isinf(old) & (old == new))
    skipped |= (old <= _SURELY_A_MASK) & (new <= _SURELY_A_MASK)
    low = (old <= MASKED) & (new <= MASKED)
    if np.abs(old[~(low | skipped)]).max(initial=0) < _BESIDE_A_MASK:
        # Whoever reads an output may care how low it is.
        skipped |= low & np.isclose(old, new, rtol=1e-6) if is_output else low
    old, new = old[~skipped], new[~skipped]
    return (old, new) if np.isfinite(old).all() and np.isfinite(new).all() else None


def without_padding(output: RunValue, padding: Array | None) -> RunValue:
    """With zeros where a row starts with padding. Such a position may attend to nothing, so has no right value."""
    if padding is None or output.kind != "tensor" or output.dtype == "object":
        return output
    rows, length = padding.shape
    if output.shape[:1] != (rows,) or length not in output.shape[1:]:
        return output
    values = output.whole().copy()
    np.moveaxis(values, output.shape.index(length, 1), 1)[padding] = 0
    return value_of(values)


def is_constant(value: RunValue) -> bool:
    """Also if it is empty, or all NaN. One number alone is constant only where nothing can be learned from it."""
    if not value.count:
        return True
    first = next(value.chunks())[0]
    if value.is_float and not has_numbers(value):
        return True
    return (value.count > 1 or first == 0) and all((each == first).all() for each in value.chunks())


def has_numbers(value: RunValue) -> bool:
    return not (value.is_float and value.count) or any(np.isfinite(each).any() for each in value.chunks())


def barely_varies(value: RunValue) -> bool:
    if not value.is_float:
        return value.count < _FEWEST_LABELS or is_constant(value)
    return all(map(_is_at_limits, value.chunks())) or is_constant(value)


def may_barely_vary(value: RunValue) -> bool:
    """From its sample alone."""
    return _is_at_limits(value.sample)


def _is_at_limits(values: Array) -> bool:
    return bool(np.logical_or.reduce([np.abs(values - limit) < NEAR_A_LIMIT for limit in _LIMITS]).all())
