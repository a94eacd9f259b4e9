"""Find where the new model goes astray, by feeding it the old one's values.

    old: a ─ b ─ c ─ d        Going back from the output, d, c and b differ and a agrees. So cut at b, feed the old
    new: a ─ b'─ c'─ d'       b there, and run again. If c and d now agree, the step from a to b is the one cause.

Cutting only at the first values that differ leaves harmless differences further on alone. After a few rounds of that,
errors are taken to be everywhere, as under quantization, and every pair is cut at once.
"""

from collections.abc import Iterable
from typing import NamedTuple

from protodump.base.progress import progress
from protodump.run.likeness import ALIKE
from protodump.run.runtimes.failures import Rejected, RunFailed
from protodump.run.side_run import SideRun
from protodump.run.value_pairing import ValuePair, ValuePairer
from protodump.run.values import RunValue

_CAREFUL_ROUNDS, _MOST_ROUNDS = 10, 20
_WORSE, _UNMOVED, _FEWEST_TO_TELL = 2, 0.01, 32


class SearchResult(NamedTuple):
    astray: list[str]  # new values that differ, though all that they are made from is right
    pairs: dict[str, ValuePair]  # their errors are local, wherever anything differed
    values: dict[str, RunValue]
    cuts: dict[str, str]  # new values, and the old ones that were last fed in their place
    reason: str = ""  # why it ended early


class Search:
    def __init__(self, old: SideRun, new: SideRun, matcher: ValuePairer, judges: list[str], threshold: float) -> None:
        """`judges` are the new values that ought to agree."""
        self._old, self._new, self._matcher, self._judges, self._threshold = old, new, matcher, judges, threshold
        self._rejected: set[tuple[str, str]] = set()
        self._values = dict(new.values)
        self._pairs = matcher.pairs(self._values, self._rejected, {})
        self._cuts: dict[str, str] = {}  # new values, and the old ones that were fed in their place
        self._scope = set(self._walk()[0])
        self._uncut: dict[str, float] = {}  # the error that each last had uncut, with no cut before it in doubt
        self._note_errors()

    def run(self, is_careful: bool) -> SearchResult:
        for number in range(_MOST_ROUNDS):
            cuts = self._next_cuts(number < (_CAREFUL_ROUNDS if is_careful else 1))
            if number and self._differing(cuts) == self._differing(self._cuts):
                return self._found()
            progress.begin(f"Looking for causes, round {number + 1}")
            try:
                self._try(cuts, is_careful)
            except RunFailed as error:
                return self._found(str(error))
        return self._found(f"it had not settled after {_MOST_ROUNDS} rounds")

    def _differs(self, name: str) -> bool:
        return name in self._pairs and self._pairs[name].error.size > self._threshold

    def _differing(self, cuts: dict[str, str]) -> dict[str, str]:
        """Also those that stand for a pair no more."""
        pairs = self._pairs
        return {n: old for n, old in cuts.items() if n not in pairs or old not in pairs[n].twins or self._differs(n)}

    def _walk(self) -> tuple[list[str], set[str]]:
        """Back from all that differs: the values on the way, in dataflow order, and the agreeing ones where it ends."""
        suspects, ends = set[str](), set[str]()
        pending = [name for name in (*self._judges, *self._cuts) if self._differs(name)]
        while pending:
            name = pending.pop()
            if name in self._pairs and not self._differs(name):
                ends.add(name)
            elif name not in suspects and name in self._new.maker:
                suspects.add(name)
                pending += self._new.sources(name)
        return sorted(suspects, key=lambda name: (self._new.maker[name].index, name)), ends

    def _first_astray(self, suspects: list[str]) -> list[str]:
        """Those that differ, and that no difference reaches unless it was cut."""
        spoiled, found = set[str](), []
        for name in suspects:
            is_reached = not spoiled.isdisjoint(self._new.sources(name))
            if self._differs(name) and not is_reached:
                found.append(name)
            if name not in self._cuts and (is_reached or self._differs(name)):
                spoiled.add(name)
        return found

    def _next_cuts(self, is_careful: bool) -> dict[str, str]:
        suspects, ends = self._walk()
        chosen = self._first_astray(suspects)
        if not is_careful:
            chosen += [name for name in suspects if self._differs(name) and not self._pairs[name].is_loose]
        names = [name for name in (*self._cuts, *chosen, *ends) if self._can_feed(name)]
        pairs = self._pairs
        return {n: self._cuts[n] if self._cuts.get(n) in pairs[n].twins else pairs[n].old for n in names}

    def _can_feed(self, name: str) -> bool:
        pair = self._pairs.get(name)
        if pair is None or not pair.is_sure or name not in self._new.maker or not self._new.runtime.can_feed(name):
            return False
        are_tensors = self._values[name].kind == self._old.values[pair.old].kind == "tensor"
        return are_tensors and self._matcher.could_be_fed(name, pair)

    def _try(self, cuts: dict[str, str], is_careful: bool) -> None:
        # Outside the scope nothing changes, so there the old values save running the new nodes again.
        outside = {name for each in self._scope for name in self._new.sources(each)} - self._scope
        cuts = {n: self._pairs[n].old for n in outside if self._can_feed(n) and not self._differs(n)} | cuts
        fresh = {name for name, old in self._differing(cuts).items() if self._cuts.get(name) != old}
        fed = {name: self._fed(name, old) for name, old in cuts.items()}
        self._scope.update(self._walk()[0])
        try:
            self._values = self._values | self._new.run_part(self._scope, fed)
        except Rejected:
            # The new nodes cannot take what the old ones did, so those values were never meant to be equal.
            misfits = [name for name in fresh if self._pairs[name].error.mismatch] or list(fresh)
            if not self._reject(misfits):
                raise
            return
        before, self._cuts = self._pairs, cuts
        self._pairs = self._matcher.pairs(self._values, self._rejected, self._cuts)
        if not self._reject([*self._misleading(before), *self._of_no_help(before, fresh, is_careful)], before):
            self._note_errors()

    def _note_errors(self) -> None:
        pairs = ((name, self._pairs.get(name)) for name in self._scope - self._cuts.keys())
        self._uncut |= {name: pair.error.size for name, pair in pairs if pair and pair.is_sure and not pair.is_loose}

    def _fed(self, name: str, old: str) -> RunValue:
        value, own = self._old.values[old], self._values[name]
        return value if self._pairs[name].error.mismatch and value.dtype == own.dtype else value.in_place_of(own)

    def _reject(self, names: Iterable[str], pairs: dict[str, ValuePair] | None = None) -> bool:
        wrong = {(name, (pairs or self._pairs)[name].old) for name in names if name not in self._judges}
        if is_news := bool(wrong - self._rejected):
            self._rejected |= wrong
            self._pairs = self._matcher.pairs(self._values, self._rejected, self._cuts)
        return is_news

    def _error_now(self, name: str, before: ValuePair) -> float:
        """Against its earlier partner, or a better one."""
        earlier = self._matcher.error(name, before.old, self._values[name]).size
        return min(earlier, self._pairs[name].error.size) if name in self._pairs else earlier

    def _misleading(self, before: dict[str, ValuePair]) -> set[str]:
        """Cuts that made a later value worse. Permuted neurons differ, and the next layer needs them so."""
        found: set[str] = set()
        for name in self._uncut.keys() & before.keys():
            is_telling = self._values[name].count >= _FEWEST_TO_TELL or name in self._judges
            if is_telling and self._error_now(name, before[name]) > _WORSE * self._uncut[name] + self._threshold:
                blamed = self._cuts_before(name, self._uncut[name])
                # One that has found another partner meanwhile explains it, and is mended already.
                if all(each not in self._pairs or self._cuts[each] in self._pairs[each].twins for each in blamed):
                    found |= blamed
        return found

    def _cuts_before(self, name: str, error: float) -> set[str]:
        """The nearest that replaced more than this error, and before those any run of wholly unlike values."""
        found, seen, pending = set[str](), set[str](), list(self._new.sources(name))
        while pending:
            if (each := pending.pop()) in seen or each not in self._scope:
                continue
            seen.add(each)
            replaced = self._uncut.get(each, ALIKE) if each in self._cuts else None
            found.update([each] if replaced and replaced > error else ())
            if replaced is None or replaced > max(error, ALIKE):
                pending += self._new.sources(each)
        return found

    def _of_no_help(self, before: dict[str, ValuePair], fresh: set[str], is_careful: bool) -> set[str]:
        """Fresh cuts that the next pairs give no reason to believe in."""
        if not fresh:
            return set()
        helping, reached = set[str](), set[str]()
        feeding: dict[str, set[str]] = {}  # for each value, the fresh cuts that reach it with no pair between
        for name in sorted(self._scope, key=lambda value: self._new.maker[value].index):
            cuts = set[str]().union(*(feeding.get(each, ()) for each in self._new.sources(name)))
            passes_on = name not in before or any(before[name].old in before[each].twins for each in cuts)
            feeding[name] = cuts if passes_on and name not in fresh else {name} & fresh
            if cuts and not passes_on:
                earlier, now = before[name].error.size, self._error_now(name, before[name])
                reached |= cuts
                for cut in cuts:
                    own = before[cut].error.size
                    # A softmax takes no notice of a shift.
                    is_ignored = abs(now - earlier) < _UNMOVED * earlier and own > _WORSE * earlier
                    # A tanh of small values is much like those values, and yet belongs further on.
                    is_by_chance = is_careful and now > _WORSE * own and not self._matcher.is_firm(cut)
                    if not (is_ignored or is_by_chance):
                        helping.add(cut)
        idle = reached - helping
        # Those that only pass such a value on would take its place.
        return idle | {name for name, cuts in feeding.items() if name in before and cuts and cuts <= idle}

    def _found(self, reason: str = "") -> SearchResult:
        astray = self._first_astray(self._walk()[0])
        # An output that no node makes is a constant, or an input.
        astray += [name for name in self._judges if self._differs(name) and name not in self._new.maker]
        return SearchResult(astray, self._pairs, self._values, self._cuts, reason)
