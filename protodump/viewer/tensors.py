"""What the page says of a tensor's values. Reading them takes time, so a huge model gets it only for its first."""

from typing import Any, NamedTuple

from protodump.analysis.graph.weight import Weight
from protodump.base.errors import Unreadable
from protodump.base.limits import GIB
from protodump.compare.changes.change import Change
from protodump.compare.deltas import NumbersMoved, is_dequantized
from protodump.model import dtypes
from protodump.model.blob import Lazy
from protodump.model.tensor import Tensor
from protodump.model.text import escape, small_values, value_text

_INLINE, _LONGEST_VALUE = 8, 600
# For statistics, and as much again for plots.
_MOST_BYTES_READ = 2 * GIB


class Described(NamedTuple):
    text: str  # its values, or statistics of them
    deviation: float | None = None


class _ReadingAllowance:
    def __init__(self, size: int) -> None:
        self._left = size

    def spend(self, size: int) -> bool:
        if size > self._left:
            return False
        self._left -= size
        return True


class TensorSampler:
    def __init__(self, may_read: bool) -> None:
        most_bytes = _MOST_BYTES_READ if may_read else 0
        self._for_statistics, self._for_plots = _ReadingAllowance(most_bytes), _ReadingAllowance(most_bytes)
        self._described: dict[Tensor, Described] = {}
        self._real: dict[Weight, Tensor] = {}

    def describe(self, tensor: Tensor) -> Described:
        if tensor not in self._described:
            values = small_values(tensor, _INLINE)
            found = self._statistics(tensor) if values is None else Described(value_text(values)[:_LONGEST_VALUE])
            self._described[tensor] = found
        return self._described[tensor]

    def describe_real(self, weight: Weight) -> Described:
        """Of the numbers that the model computes with. Integers whose scale is not known have no deviation in those."""
        if not weight.quantizations:
            found = self.describe(weight.tensor)
            is_real = dtypes.facts(weight.tensor.real.dtype).kind in ("float", "complex")
            return found if is_real else Described(found.text)
        try:
            if not (weight.has_real_units() and weight.has_numbers()):
                return Described("")
        except Unreadable:
            return Described("")
        if weight not in self._real:
            data = Lazy(lambda: weight.real_values().as_float32())
            self._real[weight] = Tensor(weight.name, "float32", weight.real_shape, data)
        return self.describe(self._real[weight])

    def _statistics(self, tensor: Tensor) -> Described:
        try:
            if not tensor.real.is_numeric() or not self._for_statistics.spend(tensor.nominal_bytes):
                return Described("")
            from protodump.analysis.values.statistics import statistics

            found = statistics(tensor.real)
        except Unreadable as error:
            return Described(escape(f"not read: {error}"))
        figures = {"min": found.minimum, "max": found.maximum, "mean": found.mean, "std": found.deviation}
        counts = {"zeros": found.zeros, "NaN": found.nans, "Inf": found.infinities}
        parts = [f"{name} {figure:.4g}" for name, figure in figures.items() if figure is not None]
        parts += [f"{count:,} {name}" for name, count in counts.items() if count]
        return Described(", ".join(parts), found.deviation)

    def plots(self, change: Change) -> dict[str, Any]:
        (old, new), delta = change.weights, change.delta
        if not (isinstance(delta, NumbersMoved) and delta.total and old and new):
            return {}
        if not self._for_plots.spend(change.values[0].count * 4 if change.values else old.tensor.nominal_bytes):
            return {"isUnplotted": True}
        from protodump.viewer.plots import heat_map, histograms

        if change.values:
            are_codes = bool(old.quantizations) and not change.values[0].is_dequantized
            return {"map": heat_map(*change.values), "histograms": histograms(*change.values), "areCodes": are_codes}
        before, after = (each.real_values() if is_dequantized(delta) else each.stored_values() for each in (old, new))
        return {"histograms": histograms(before, after)} if before.count == after.count else {}
