"""Link two formats' weights as a converter's recipe pairs them, with no search. Importing this module imports NumPy."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.arrays import tamed
from protodump.analysis.values.views import Values
from protodump.analysis.weights.form import Form
from protodump.analysis.weights.prescription import Counterparts, Prescription, SourceWeight
from protodump.base.errors import Unreadable
from protodump.base.registry import imported
from protodump.compare.weights.across_formats.axes import OUT
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.links import Link
from protodump.model.widening import Array

T = TypeVar("T")
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 16, 64
# No cast moves a sample this far, nor does any but the coarsest quantizer the second.
_FAR, _FAR_IF_QUANTIZED = 0.01, 0.5
_MUCH_NEARER = 0.4
_MOST_TRADERS = 1024


@dataclass
class ByRecipe:
    found: Prescription
    source: Inventory
    converted: Inventory

    def in_order(self, source: T, converted: T) -> tuple[T, T]:
        """The old one and the new."""
        return (source, converted) if self.source.word == "old" else (converted, source)

    @property
    def as_stored(self) -> list[tuple[Weight, Weight]]:
        return [self.in_order(*pair) for pair in self.found.as_stored]

    @property
    def misfits(self) -> list[tuple[Weight, Weight]]:
        return [self.in_order(misfit.source, misfit.converted) for misfit in self.found.misfits]

    def links(self) -> list[Link[Form]]:
        mistakes, is_reversed = _mistakes(self.found.counterparts), self.converted.word == "old"
        links = []
        for pair in self.found.counterparts:
            old, new = self.in_order(pair.source, pair.converted)
            mistake = mistakes.get(pair.source, "")
            links.append(Link(old, new, old.values, new.values, is_old_side_converted=is_reversed, mistake=mistake))
        return links


def by_recipe(old: Inventory, new: Inventory) -> ByRecipe | None:
    """None unless one side's format is made by recipes."""
    for source, converted in ((old, new), (new, old)):
        if reference := converted.analysis.dialect.recipes:
            sources = [_source_weight(source, weight) for weight in source.weights]
            found = imported(reference)(source.analysis.model, sources, converted.analysis.model, converted.weights)
            if found.unknown:
                found.placed.update(source.weights, converted.weights)
            return ByRecipe(found, source, converted)
    return None


def _source_weight(side: Inventory, weight: Weight) -> SourceWeight:
    if weight.constant is None:
        return SourceWeight(weight, weight.name)
    axes = side.axes_of(side.forms[weight][0]) if side.forms[weight] else None
    axis = axes.roles.index(OUT) if axes and len(axes.roles) == 2 and OUT in axes.roles else None
    return SourceWeight(weight, side.names.get(weight, weight.name), axis)


class _Stray(NamedTuple):
    """A weight, or one expert of a stack, whose place holds something else."""

    pair: Counterparts
    expert: int | None
    wanted: Array
    held: Array


@np.errstate(all="ignore")
def _mistakes(pairs: list[Counterparts]) -> dict[Form, str]:
    """By the source's form. Samples only find the words; the verdict comes from all the values."""
    found: dict[Form, str] = {}
    groups: dict[Hashable, list[_Stray]] = {}
    for pair in pairs:
        try:
            strays = _strays(pair)
            if strays and (words := _slip(strays[0])):
                found[pair.source] = words
                continue
        except Unreadable:
            continue
        for stray in strays:
            stack = None if stray.expert is None else pair.converted.weight
            groups.setdefault((stack, pair.source.values.shape), []).append(stray)
    for strays in groups.values():
        found |= _trades(strays[:_MOST_TRADERS])
    return found


def _strays(pair: Counterparts) -> list[_Stray]:
    wanted, held = pair.source.values, pair.converted.values
    far = _FAR_IF_QUANTIZED if wanted.is_dequantized or held.is_dequantized else _FAR
    experts = range(wanted.shape[0]) if len(wanted.shape) == 3 else [pair.expert]
    samples = (_Stray(pair, expert, _sample(wanted, expert), _sample(held, expert)) for expert in experts)
    return [stray for stray in samples if _gap(stray.wanted, stray.held) > far * np.linalg.norm(stray.wanted)]


def _sample(values: Values, expert: int | None) -> Array:
    """From well inside, since a wrong order often leaves the first and the last rows in place."""
    lengths = [1] * len(values.shape) + [_SAMPLE_ROWS, _SAMPLE_COLUMNS]
    box = []
    for size, length in zip(values.shape, lengths[-len(values.shape) :], strict=True):
        start = max(0, size - length) * 4 // 5
        box.append(range(start, min(size, start + length)))
    if len(box) == 3 and expert is not None:
        box[0] = range(expert, expert + 1)
    return tamed(values.read(box)).ravel()


def _gap(one: Array, other: Array) -> float:
    return float(np.linalg.norm(one - other))


def _slip(stray: _Stray) -> str:
    most = _MUCH_NEARER * min(_gap(stray.wanted, stray.held), float(np.linalg.norm(stray.held)))
    for words, values in stray.pair.slips():
        if values.shape == stray.pair.source.values.shape and _gap(_sample(values, stray.expert), stray.held) <= most:
            return words
    return ""


def _trades(strays: list[_Stray]) -> dict[Form, str]:
    """Of weights of one shape, those that hold what another of them should."""
    wanted, held = np.stack([stray.wanted for stray in strays]), np.stack([stray.held for stray in strays])
    sizes = (held * held).sum(1)
    squares = (sizes[:, None] + (wanted * wanted).sum(1) - 2 * held @ wanted.T).clip(0)
    origins = {
        at: int(nearest)
        for at, nearest in enumerate(squares.argmin(1))
        if squares[at, nearest] < _MUCH_NEARER**2 * min(squares[at, at], sizes[at])
    }
    found: dict[Form, str] = {}
    for at, origin in origins.items():
        words = _trade_words(strays[at], strays[origin], is_mutual=origins.get(origin) == at)
        found.setdefault(strays[at].pair.source, words)
    return found


def _trade_words(stray: _Stray, origin: _Stray, is_mutual: bool) -> str:
    if stray.expert is None or origin.expert is None or stray.expert == origin.expert:
        name = origin.pair.source.weight.name
        return f"traded places with {name}" if is_mutual else f"its place holds {name}"
    if is_mutual:
        return f"experts {min(stray.expert, origin.expert)} and {max(stray.expert, origin.expert)} traded places"
    return "the experts are in another order"
