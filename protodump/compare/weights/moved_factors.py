"""Follow the factors that AWQ and SmoothQuant move between neighbours, by giving the source the same ones.

The error is then that of quantizing alone, and is measured where the quantizer made it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from protodump.analysis.graph.step import FACTORS_MOVED
from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.neighbours import Neighbours, neighbours_in, norm_shifts
from protodump.base.errors import Unreadable
from protodump.compare.nodes.paired_nodes import Sides
from protodump.compare.weights.links import Link
from protodump.model.blob import CHUNK
from protodump.model.packing import is_packed

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values
    from protodump.analysis.weights.form import Form

WeightPair = tuple[Weight, Weight]


def with_factors_moved(sides: Sides, pairs: Iterable[WeightPair]) -> dict[WeightPair, Link[Form]]:
    """Those of the pairs that gave or took a factor."""
    if not (sides.old.dialect.is_weight_file and sides.new.dialect.is_weight_file):
        return {}
    is_old_converted = is_packed(sides.old.model) and not is_packed(sides.new.model)
    source, _ = (sides.new, sides.old) if is_old_converted else (sides.old, sides.new)
    by_name = {pair[is_old_converted].name: pair for pair in pairs if pair[0].real_shape == pair[1].real_shape}
    config = _config(sides)
    search = _Search(by_name, is_old_converted, config)
    for neighbours in neighbours_in({weight.name: weight.real_shape for weight in source.weights}, config):
        # Their own comparison says why.
        with contextlib.suppress(Unreadable):
            search.follow(neighbours)
    return search.links()


def following_factors(sides: Sides, links: list[Link[Form]]) -> list[Link[Form]]:
    """Between a packed checkpoint and one of another format. Only weights that lie as they did can be followed."""
    if not (is_packed(sides.old.model) or is_packed(sides.new.model)):
        return links
    as_stored = [link for link in links if link.old.is_as_stored and link.new.is_as_stored and not link.order]
    pairs = {link: (link.old.weight, link.new.weight) for link in as_stored if not link.mistake}
    moved = with_factors_moved(sides, pairs.values())
    return [moved.get(pairs[link], link) if link in pairs else link for link in links]


def _config(sides: Sides) -> Mapping[str, Any]:
    for side in (sides.old, sides.new):
        if side.model.files and (config := side.model.config):
            text_config = config.get("text_config")
            return text_config if isinstance(text_config, dict) else config
    return {}


class _Search:
    def __init__(self, pairs: dict[str, WeightPair], is_old_converted: bool, config: Mapping[str, Any]) -> None:
        self._pairs, self._is_old_converted, self._config = pairs, is_old_converted, config
        self._moved: dict[str, Values] = {}  # the source's values, with the factors that were found so far

    def _values(self, name: str) -> tuple[Values, Values]:
        old, new = self._pairs[name]
        source, other = (new, old) if self._is_old_converted else (old, new)
        return self._moved.get(name) or source.real_values(), other.real_values()

    def follow(self, neighbours: Neighbours) -> None:
        giver, bias, takers = neighbours.giver, neighbours.bias, neighbours.takers
        pairs = [self._pairs.get(name) for name in (giver, *takers, *filter(None, [bias]))]
        if not all(pair and all(map(_is_real, pair)) for pair in pairs):
            return
        if all(_start_alike(*self._pairs[name]) for name in takers):
            return
        from protodump.analysis.values.factors import WithFactors, divisors, repeated
        from protodump.compare.weights.factor_search import moved_factors

        matrices = [self._values(name) for name in takers if len(self._pairs[name][0].real_shape) == 2]
        biases = self._values(bias) if bias else None
        found = moved_factors(neighbours, self._values(giver), biases, matrices, norm_shifts(self._config, giver))
        if found is None:
            return
        factors, shift = found
        for name, axis in takers.items():
            source = self._values(name)[0]
            self._moved[name] = WithFactors(source, axis, repeated(factors, neighbours.head_size, source.shape[axis]))
        for name in filter(None, (giver, bias)):
            source = self._values(name)[0]
            self._moved[name] = WithFactors(
                source, 0, divisors(factors, source.shape[0]), shift if name == giver else 0
            )

    def links(self) -> dict[WeightPair, Link[Form]]:
        return {self._pairs[name]: self._link(*self._pairs[name], values) for name, values in self._moved.items()}

    def _link(self, old: Weight, new: Weight, moved: Values) -> Link[Form]:
        from protodump.analysis.weights.form import Form

        before, after = Form.of(old), Form.of(new)
        if self._is_old_converted:
            after = after.after(FACTORS_MOVED, moved)
        else:
            before = before.after(FACTORS_MOVED, moved)
        return Link(before, after, before.values, after.values, is_old_side_converted=self._is_old_converted)


def _is_real(weight: Weight) -> bool:
    return weight.tensor.count > 0 and weight.has_real_units() and "complex" not in weight.tensor.dtype


def _start_alike(old: Weight, new: Weight) -> bool:
    """A factor for each input shows in the first row. This also holds where there are no values to look at."""
    before, after = old.tensor, new.tensor
    if before.data is None or after.data is None or before.has_only_digest or after.has_only_digest:
        return True
    if before.data.identity is not None and before.data.identity == after.data.identity:
        return True
    return before.dtype == after.dtype and before.data.head(CHUNK) == after.data.head(CHUNK)
