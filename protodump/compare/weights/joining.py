"""Find the forms that lie side by side in one of the other model's. Importing this module imports NumPy.

old: q  k  v              From the left, each stretch of the whole goes to the part that it is most like.
new: [ q | k | v ]
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Generic, NamedTuple

from protodump.analysis.values.views import whole_box
from protodump.analysis.weights.form import F, Form
from protodump.compare.weights.links import AGREES, RELATED, Link
from protodump.compare.weights.sampling import Sampler

_MOST_PARTS = 1024


class Join(NamedTuple, Generic[F]):
    axis: int
    parts: list[F]
    links: list[Link[F]]  # of each part with its stretch


class Joiner(Generic[F]):
    def __init__(self, sampler: Sampler, whole: F, is_whole_old: bool) -> None:
        self._sampler, self._whole, self._is_whole_old = sampler, whole, is_whole_old

    def joins(self, parts: list[F], most_distance: float, most_tried: int | None = None) -> Iterator[Join[F]]:
        """One for each axis along which some of the parts fill the whole."""
        for axis in range(len(self._whole.squeezed.shape)):
            if join := self._fill(axis, parts, most_distance, most_tried):
                yield join

    def pairs(self, axis: int, parts: list[F]) -> list[tuple[F, F]]:
        """Each part with its stretch, if they lie in this order. The old one is first."""
        lengths = [length_in(self._whole, part, axis) for part in parts]
        places = zip(parts, itertools.accumulate(lengths, initial=0), lengths, strict=False)
        return [self._pair(stretch_of(self._whole, axis, start, length), part) for part, start, length in places]

    def _pair(self, stretch: F, part: F) -> tuple[F, F]:
        return (stretch, part) if self._is_whole_old else (part, stretch)

    def _fill(self, axis: int, parts: list[F], most_distance: float, most_tried: int | None) -> Join[F] | None:
        lengths = {part: length for part in parts if (length := length_in(self._whole, part, axis))}
        start, size = 0, self._whole.squeezed.shape[axis]
        if sum(lengths.values()) < size:
            return None
        stretch: Callable[[int, int], F] = cache(lambda start, length: stretch_of(self._whole, axis, start, length))
        join: Join[F] = Join(axis, [], [])
        while start < size:
            fitting = [(part, length) for part, length in lengths.items() if start + length <= size][:most_tried]
            link = self._likeliest(self._pair(stretch(start, length), part) for part, length in fitting)
            if link is None or link.distance > most_distance or len(join.parts) == _MOST_PARTS:
                return None
            chosen = link.new if self._is_whole_old else link.old
            join.parts.append(chosen)
            join.links.append(link)
            start += lengths[chosen]
            lengths = {part: length for part, length in lengths.items() if not chosen.rules_out(part)}
        return join

    def _likeliest(self, pairs: Iterable[tuple[F, F]]) -> Link[F] | None:
        links = []
        for pair in pairs:
            if link := self._sampler.best(*pair):
                links.append(link)
                if link.distance <= AGREES:
                    break
        # Among those that it is not like, the first is the likeliest.
        return min(links, key=lambda link: min(link.distance, RELATED), default=None)


def stretch_of(whole: F, axis: int, start: int, length: int) -> F:
    box = whole_box(whole.squeezed.shape)
    box[axis] = range(start, start + length)
    return whole.part(box)


def length_in(whole: Form, part: Form, axis: int) -> int:
    """How much of the whole's axis the part would take up. 0 if it does not fit."""
    size, own = whole.squeezed.shape, list(part.squeezed.shape)
    others = [*size[:axis], *size[axis + 1 :]]
    if not own:
        return 0
    if part.is_turned is not None and whole.is_turned is not None:
        if part.is_turned != whole.is_turned:
            own.reverse()
        if [own.pop(1 - axis)] != others:
            return 0
    else:
        for needed in others:
            if needed not in own:
                return 0
            own.remove(needed)
    length = own[0] if own else 1
    return length if len(own) < 2 and length < size[axis] else 0
