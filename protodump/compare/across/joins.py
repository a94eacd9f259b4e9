"""Find the pieces that lie side by side in one of the other format's. Importing this module imports NumPy."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.layers import Path, repeat_of, role_of
from protodump.analysis.quantization import Sizes
from protodump.analysis.values import whole_box
from protodump.analysis.weights import Weight
from protodump.compare.across.likeness import EXACT, RELATED, Likeness, Match
from protodump.compare.across.pieces import Piece, Side

_MOST_PARTS = 1024


class _Place(NamedTuple):
    """Of one part in a whole. It is the same in each repeat of a layer."""

    role: Path
    shape: Sizes
    length: int
    order: Sizes | None


class _Layout(NamedTuple):
    axis: int
    places: tuple[_Place, ...]


class Joiner:
    def __init__(self, likeness: Likeness, whole_side: Side, part_side: Side) -> None:
        self._likeness, self._whole_side, self._part_side = likeness, whole_side, part_side

    def matches(self, wholes: list[Piece], parts: list[Piece]) -> list[Match]:
        """Contents say which parts make a whole. Where the other layers agree on a layout, it holds for all."""
        joins: dict[Weight, list[Match]] = {}
        layouts: dict[Sizes, Counter[_Layout]] = {}
        free = parts
        for whole in wholes:
            if whole.weight not in joins and (found := self._by_contents(whole, free)):
                joins[whole.weight] = found[1]
                layouts.setdefault(whole.values.shape, Counter())[found[0]] += 1
                free = _without(free, [self._part(each) for each in found[1]])
        for whole in wholes:
            votes = layouts.get(whole.values.shape, Counter())
            own = [self._part(each) for each in joins.get(whole.weight, ())]
            if usual := self._as_usual(whole, own or free, votes, is_joined=bool(own)):
                joins[whole.weight] = usual
                free = _without(free, [self._part(each) for each in usual])
        return [match for each in joins.values() for match in each]

    def starts(self, wholes: list[Piece], parts: list[Piece]) -> Iterator[Match]:
        """An exporter keeps only the first rows of a table of positions."""
        for part in (each for each in parts if each.weight.constant):
            for whole in (each for each in wholes if could_start(each, part)):
                stretch = replace(_stretch(whole, 0, 0, part.values.shape[0]), is_part=False, step="cut short")
                match = self._likeness.rated(Match(*self._pair(stretch, part), tuple(range(len(part.values.shape)))))
                yield from [match] * (match.distance <= RELATED)

    def _part(self, match: Match) -> Piece:
        return match.old if self._whole_side.word == "new" else match.new

    def _pair(self, stretch: Piece, part: Piece) -> tuple[Piece, Piece]:
        return (part, stretch) if self._whole_side.word == "new" else (stretch, part)

    def _path(self, part: Piece) -> Path:
        return self._part_side.analysis.layers.of_weight(part.weight)

    def _by_contents(self, whole: Piece, parts: list[Piece]) -> tuple[_Layout, list[Match]] | None:
        for axis in range(len(whole.values.shape)):
            lengths = {each: length for each in parts if (length := _length_in(whole, each, axis))}
            if lengths and (found := self._along(whole, axis, lengths)):
                found = self._forward_first(found)
                pairs = zip(found, map(self._part, found), strict=True)
                places = (_Place(role_of(self._path(e)), e.values.shape, lengths[e], m.order) for m, e in pairs)
                return _Layout(axis, tuple(places)), found
        return None

    def _forward_first(self, found: list[Match]) -> list[Match]:
        """Of the two directions of a recurrent layer."""
        parts = [self._part(each) for each in found]
        if len(parts) != 2 or parts[0].weight.name != f"{parts[1].weight.name}_reverse":
            return found
        olds = [each.old for each in found]
        return [each._replace(old=old) for each, old in zip(found, olds[::-1], strict=True)]

    def _along(self, whole: Piece, axis: int, lengths: dict[Piece, int]) -> list[Match]:
        found: list[Match] = []
        start, size = 0, whole.values.shape[axis]
        while start < size and len(found) < _MOST_PARTS:
            stretches = {n: _stretch(whole, axis, start, n) for n in set(lengths.values()) if start + n <= size}
            best = None
            for part in (each for each, length in lengths.items() if length in stretches):
                match = self._likeness.best(*self._pair(stretches[lengths[part]], part))
                best = match if match and (best is None or match.distance < best.distance) else best
                if best and best.distance <= EXACT:
                    break
            if best is None or best.distance > RELATED:
                return []
            found.append(best)
            start += lengths[self._part(best)]
            lengths = {each: n for each, n in lengths.items() if each.weight is not self._part(best).weight}
        return found if start == size else []

    def _as_usual(self, whole: Piece, parts: list[Piece], votes: Counter[_Layout], is_joined: bool) -> list[Match]:
        """This shows a part that changed past likeness, and parts in each other's places."""
        for layout, count in votes.most_common():
            if is_joined and count < 2:
                break
            if tries := [self._laid(whole, layout, each) for each in self._sets(layout, parts)]:
                return min(tries, key=lambda each: self._doubt(whole, each))
        return []

    def _sets(self, layout: _Layout, parts: list[Piece]) -> Iterator[list[Piece]]:
        """For each repeat that has one part for every place."""
        keys = [(place.role, place.shape) for place in layout.places]
        repeats: dict[Path, dict[tuple[Path, Sizes], Piece]] = {}
        for part, path in ((each, self._path(each)) for each in parts):
            repeats.setdefault(repeat_of(path), {}).setdefault((role_of(path), part.values.shape), part)
        if len(set(keys)) == len(keys):
            yield from ([own[key] for key in keys] for own in repeats.values() if own.keys() >= set(keys))

    def _laid(self, whole: Piece, layout: _Layout, parts: list[Piece]) -> list[Match]:
        found, start = [], 0
        for place, part in zip(layout.places, parts, strict=True):
            pair = self._pair(_stretch(whole, layout.axis, start, place.length), part)
            found.append(self._likeness.rated(Match(*pair, place.order)))
            start += place.length
        return found

    def _doubt(self, whole: Piece, matches: list[Match]) -> tuple[float, bool]:
        """Of unlike parts, those in the layer of the same number are meant."""
        own = repeat_of(self._whole_side.analysis.layers.of_weight(whole.weight))
        is_elsewhere = own[-1:] != repeat_of(self._path(self._part(matches[0])))[-1:]
        return min(RELATED, *(each.distance for each in matches)), is_elsewhere


def _without(parts: list[Piece], taken: list[Piece]) -> list[Piece]:
    weights = {each.weight for each in taken}
    return [each for each in parts if each.weight not in weights]


def _length_in(whole: Piece, part: Piece, axis: int) -> int:
    """0 if it does not fit."""
    rest, own = [size for at, size in enumerate(whole.values.shape) if at != axis], list(part.values.shape)
    for size in rest:
        if size not in own:
            return 0
        own.remove(size)
    length = own[0] if own else 1
    return length if len(own) < 2 and part.values.shape and length < whole.values.shape[axis] else 0


def could_start(whole: Piece, part: Piece) -> bool:
    own, others = whole.values.shape, part.values.shape
    return len(own) > 1 and own[1:] == others[1:] and own[0] > others[0]


def could_make(whole: Piece, parts: list[Piece]) -> bool:
    """Whether some of the parts would fill it exactly."""
    for axis, size in enumerate(whole.values.shape):
        lengths = [length for each in parts if (length := _length_in(whole, each, axis))]
        reached = 1  # bit n is set if some of the lengths add up to n
        for length in lengths if size <= sum(lengths) else ():
            reached = (reached | reached << length) & (2 << size) - 1
        if reached >> size:
            return True
    return False


def _stretch(whole: Piece, axis: int, start: int, length: int) -> Piece:
    box = whole_box(whole.values.shape)
    box[axis] = range(start, start + length)
    return whole.part(box)
