"""Pair the new model's values with the old one's: by their contents, and where those are no help, by the graphs."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from protodump.compare.changes.run_results import Error
from protodump.run.hints import Hint
from protodump.run.likeness import ALIKE, EQUAL, ROUGH, ROUNDED, Nearest, Shelves, norms_of
from protodump.run.measuring import error_of
from protodump.run.side_run import SideRun
from protodump.run.values import RunValue

_FEWEST_TO_BE_ALIKE = 16
_MOST_TWINS = 4
_NO_HINT = Hint([], False)


class ValuePair(NamedTuple):
    old: str
    error: Error
    twins: list[str]  # old values that hold the same, as far as their samples say
    is_sure: bool = True  # otherwise it is a shape or a mask that equals some old one, perhaps by chance
    is_loose: bool = False  # only a rough likeness speaks for it


class _Claims(NamedTuple):
    """Of the new values, on the old ones."""

    least: dict[str, float]  # the distance to the nearest
    settled: set[str]  # those that are equalled where the graphs say they should be
    repeating: set[str]  # new values that work out again what an earlier one did


class ValuePairer:
    def __init__(
        self, old: SideRun, new: SideRun, shelves: Shelves, hints: dict[str, Hint], outputs: Mapping[str, str]
    ) -> None:
        """`outputs` are pairs whatever they hold, from new to old."""
        self._old, self._new, self._hints, self._outputs = old, new, hints, outputs
        self._shelves = shelves
        self._errors: dict[tuple[str, RunValue, bool, bool], Error] = {}

    def pairs(
        self, values: Mapping[str, RunValue], rejected: set[tuple[str, str]], cuts: Mapping[str, str]
    ) -> dict[str, ValuePair]:
        """By the name of the new value. `rejected` and `cuts` have new and old names: no pairs, and pairs so far."""
        nearest = {name: self._shelves.nearest(value) for name, value in values.items()}
        claims = _Claims({}, set(), set())
        for name in sorted(nearest, key=lambda each: self._new.maker[each].index if each in self._new.maker else -1):
            distance, twins = nearest[name]
            if distance <= ROUNDED and twins and not self._is_idle(name, nearest):
                claims.repeating.update([name] if claims.least.get(twins[0], math.inf) <= ROUNDED else ())
            claims.least.update({each: distance for each in twins if distance < claims.least.get(each, math.inf)})
            if distance <= ROUNDED and not set(twins).isdisjoint(self._hints.get(name, _NO_HINT).names):
                claims.settled.update(twins)
        found = {}
        for name, value in values.items():
            if name in self._outputs:
                old = self._outputs[name]
                found[name] = ValuePair(old, self._error(old, value, is_output=True), [old])
            elif value.kind == "tensor" and (pair := self._pair(name, values, nearest, claims, rejected)):
                found[name] = pair
        for name, old in cuts.items():
            if (name, old) not in rejected and name not in self._outputs:
                found[name] = self._kept_or_bettered(name, values[name], old, found.get(name))
        return found

    def _kept_or_bettered(self, name: str, value: RunValue, old: str, rival: ValuePair | None) -> ValuePair:
        """Once the old value is fed, the next nodes pass it on and would seem the better partners for it."""
        if rival and old in rival.twins:
            return rival
        hint = self._hints.get(name, _NO_HINT)
        kept = self._best([old], value, self._shelves.nearest(self._old.values[old]).twins, hint.by_maker)
        is_bettered = rival and rival.is_sure and 2 * rival.error.size < min(kept.error.size, 2 * ROUGH)
        return rival if rival and is_bettered else kept

    def _pair(
        self,
        name: str,
        values: Mapping[str, RunValue],
        nearest: dict[str, Nearest],
        claims: _Claims,
        rejected: set[tuple[str, str]],
    ) -> ValuePair | None:
        value, hint, (distance, twins) = values[name], self._hints.get(name, _NO_HINT), nearest[name]
        twins = [] if any((name, each) in rejected for each in twins) else twins
        hinted = [each for each in hint.names if (name, each) not in rejected and self._fits(each, value, hint)]
        if agreed := [each for each in hinted if each in twins]:
            return self._best(agreed, value, twins, hint.by_maker)
        # A node that now does nothing gives its input again, which has an old partner, and the wrong one.
        is_idle = self._is_idle(name, nearest)
        is_unmet = any(claims.least.get(each, math.inf) > ROUNDED for each in hinted)
        is_taken = name in claims.repeating or not claims.settled.isdisjoint(twins) or (is_idle and hint.is_firm)
        is_exact = distance <= ROUNDED and not (is_taken and is_unmet)
        by_hint = self._best(hinted, value, [], hint.by_maker) if hinted else None
        if twins and value.is_distinctive and (is_exact or self._is_alike(name, value, nearest[name], claims, is_idle)):
            found = self._best(twins, value, twins)
            # Where both are far off, the graph is the better guide.
            if found.error.size <= ROUGH:
                return found
            return by_hint if by_hint and by_hint.error.size < 2 * found.error.size else found._replace(is_loose=True)
        if by_hint:
            return by_hint
        return self._best(twins, value, twins)._replace(is_sure=False) if twins and distance <= EQUAL else None

    def could_be_fed(self, name: str, pair: ValuePair) -> bool:
        """If its scale cannot hold the old values, the next node would be blamed for that too."""
        scale, old = self._new.scales.get(name), self._old.values[pair.old].sample
        return scale is None or bool(norms_of(scale.real(scale.stored(old)) - old) <= ROUGH * norms_of(old))

    def _is_idle(self, name: str, nearest: dict[str, Nearest]) -> bool:
        return any(each in nearest and nearest[each].twins == nearest[name].twins for each in self._new.sources(name))

    def _fits(self, name: str, value: RunValue, hint: Hint) -> bool:
        old = self._old.values.get(name)
        if old is None or (old.kind, old.is_float or old.dtype) != (value.kind, value.is_float or value.dtype):
            return False
        is_resized = old.count == value.count or (old.is_distinctive and len(old.shape) == len(value.shape))
        return hint.is_firm or old.shape == value.shape or (name == hint.by_maker and is_resized)

    def _is_alike(self, name: str, value: RunValue, own: Nearest, claims: _Claims, is_idle: bool) -> bool:
        """x - mean is much like x. It does not stand for it, since another value does that better."""
        if not ROUNDED < own.distance < ALIKE or value.count < _FEWEST_TO_BE_ALIKE:
            return False
        # Any two values that lie close to one mean are close to each other.
        old = self._old.values[own.twins[0]].sample
        if norms_of(old - value.sample) >= ALIKE * norms_of(old - old.mean()):
            return False
        maker = self._new.maker.get(name)
        if maker and (self._new.analysis.ops.only_casts(maker) or maker.op.lower().endswith("quantizelinear")):
            return True
        return own.distance <= claims.least[own.twins[0]] * 1.001 + EQUAL and not (is_idle and self.is_firm(name))

    def _best(self, names: list[str], value: RunValue, twins: list[str], with_shape: str | None = None) -> ValuePair:
        """Samples miss a difference in a few places, so the whole values decide."""
        best = None
        for name in sorted(names, key=lambda each: self._old.values[each].shape != value.shape)[:_MOST_TWINS]:
            error = self._error(name, value, is_shape_fixed=name == with_shape)
            best = best if best and best.error.size <= error.size else ValuePair(name, error, twins or [name])
            if error.size <= EQUAL:
                break
        assert best is not None
        return best

    def is_firm(self, name: str) -> bool:
        return self._hints.get(name, _NO_HINT).is_firm

    def error(self, name: str, old: str, value: RunValue) -> Error:
        """Of a pair from an earlier round, now that its new value is another."""
        return self._error(old, value, name in self._outputs)

    def _error(self, old: str, value: RunValue, is_output: bool = False, is_shape_fixed: bool = False) -> Error:
        key = old, value, is_output, is_shape_fixed
        if key not in self._errors:
            self._errors[key] = error_of(self._old.values[old], value, is_output, is_shape_fixed)
        return self._errors[key]
