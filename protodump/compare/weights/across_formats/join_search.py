"""Find joined weights by their contents, and by how the other layers join theirs. This imports NumPy."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.graph.layers import Path, repeat_of, role_of
from protodump.analysis.graph.step import SPLIT, Step
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.derived_views import Broadcast
from protodump.analysis.weights.form import Form
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.joining import Join, Joiner, stretch_of
from protodump.compare.weights.lining_up import in_order, order_of
from protodump.compare.weights.links import RELATED, Link
from protodump.compare.weights.sampling import Sampler
from protodump.model.types import Sizes

_CUT_SHORT = Step(SPLIT.kind, "cut short")
_FIRST_ROW = Step(SPLIT.kind, "cut to its first row")


class _Seat(NamedTuple):
    """Of one part in a whole. It is the same in each repeat of a layer."""

    role: Path
    shape: Sizes
    order: Sizes | None


class _Seating(NamedTuple):
    axis: int
    seats: tuple[_Seat, ...]


class JoinSearch:
    def __init__(self, sampler: Sampler, whole_side: Inventory, part_side: Inventory) -> None:
        self._sampler, self._whole_side, self._part_side = sampler, whole_side, part_side
        self._is_whole_old = whole_side.word == "old"

    def links(self, wholes: list[Form], parts: list[Form]) -> list[Link[Form]]:
        """Contents say which parts make a whole. Where the other layers agree on a seating, it holds for all."""
        joins: dict[Weight, Join[Form]] = {}
        votes: dict[Sizes, Counter[_Seating]] = {}
        free = parts
        for whole in wholes:
            if whole.weight not in joins and (join := next(self._joiner(whole).joins(free, RELATED), None)):
                joins[whole.weight] = join
                votes.setdefault(whole.squeezed.shape, Counter())[self._seating(join)] += 1
                free = _without(free, join.parts)
        for whole in wholes:
            own = joins.get(whole.weight)
            seatings = votes.get(whole.squeezed.shape, Counter())
            if usual := self._as_usual(whole, own.parts if own else free, seatings, is_joined=own is not None):
                joins[whole.weight] = usual
                free = _without(free, usual.parts)
        return [link for join in joins.values() for link in join.links]

    def starts(self, wholes: list[Form], parts: list[Form]) -> Iterator[Link[Form]]:
        """An exporter keeps only the first rows of a table of positions."""
        for part in parts:
            for whole in wholes:
                if part.weight.constant and could_start(whole, part):
                    start = replace(
                        stretch_of(whole, 0, 0, part.squeezed.shape[0]), whole=None, box=None, step=_CUT_SHORT
                    )
                    old, new = (start, part) if self._is_whole_old else (part, start)
                    link = self._sampler.rated(Link(old, new, old.squeezed, new.squeezed))
                    if link.distance <= RELATED:
                        yield link
        yield from self._first_rows(wholes, parts)

    def _first_rows(self, tables: list[Form], parts: list[Form]) -> Iterator[Link[Form]]:
        """Where an export has no input of token types, it keeps the row of type 0, once or for each position."""
        for table in tables:
            if len(table.squeezed.shape) == 2 and "type" in self._whole_side.names.get(table.weight, ""):
                row = stretch_of(table, 0, 0, 1).squeezed
                for part in parts:
                    if part.weight.constant and part.squeezed.shape[-1:] == row.shape:
                        repeated = table.after(_FIRST_ROW, Broadcast(row, part.squeezed.shape))
                        old, new = (repeated, part) if self._is_whole_old else (part, repeated)
                        link = self._sampler.rated(Link(old, new, old.squeezed, new.squeezed))
                        if link.distance <= RELATED:
                            yield link

    def _joiner(self, whole: Form) -> Joiner[Form]:
        return Joiner(self._sampler, whole, self._is_whole_old)

    def _path(self, part: Form) -> Path:
        return part.layer(self._part_side.analysis)

    def _seating(self, join: Join[Form]) -> _Seating:
        pairs = zip(join.parts, join.links, strict=True)
        seats = (_Seat(role_of(self._path(part)), part.squeezed.shape, order_of(link)) for part, link in pairs)
        return _Seating(join.axis, tuple(seats))

    def _as_usual(self, whole: Form, parts: list[Form], votes: Counter[_Seating], is_joined: bool) -> Join[Form] | None:
        """This shows a part that changed past likeness, and parts in each other's places."""
        for seating, count in votes.most_common():
            if is_joined and count < 2:
                break
            if tries := [self._seated(whole, seating, chosen) for chosen in self._sets(seating, parts)]:
                return min(tries, key=lambda join: self._doubt(whole, join))
        return None

    def _sets(self, seating: _Seating, parts: list[Form]) -> list[list[Form]]:
        """For each repeat that has one part for every seat."""
        keys = [(seat.role, seat.shape) for seat in seating.seats]
        if len(set(keys)) < len(keys):
            return []
        repeats: dict[Path, dict[tuple[Path, Sizes], Form]] = {}
        for part in parts:
            path = self._path(part)
            repeats.setdefault(repeat_of(path), {}).setdefault((role_of(path), part.squeezed.shape), part)
        return [[own[key] for key in keys] for own in repeats.values() if own.keys() >= set(keys)]

    def _seated(self, whole: Form, seating: _Seating, parts: list[Form]) -> Join[Form]:
        pairs = zip(self._joiner(whole).pairs(seating.axis, parts), seating.seats, strict=True)
        links = filter(None, (in_order(*pair, seat.order) for pair, seat in pairs))
        return Join(seating.axis, parts, [self._sampler.rated(link) for link in links])

    def _doubt(self, whole: Form, join: Join[Form]) -> tuple[float, bool]:
        """Of unlike parts, those in the layer of the same number are meant."""
        own = repeat_of(whole.layer(self._whole_side.analysis))
        is_elsewhere = own[-1:] != repeat_of(self._path(join.parts[0]))[-1:]
        return min(RELATED, *(link.distance for link in join.links)), is_elsewhere


def _without(parts: list[Form], taken: list[Form]) -> list[Form]:
    weights = {form.weight for form in taken}
    return [form for form in parts if form.weight not in weights]


def could_start(whole: Form, part: Form) -> bool:
    own, others = whole.squeezed.shape, part.squeezed.shape
    return len(own) > 1 and own[1:] == others[1:] and own[0] > others[0]
