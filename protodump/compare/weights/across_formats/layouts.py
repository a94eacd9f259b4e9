"""A weight's contents may fit in an order of axes that is wrong for it. The other weights say which order is meant.

Importing this module imports NumPy.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from protodump.analysis.graph.layers import Path, repeat_of, role_of
from protodump.analysis.weights.form import Form
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.lining_up import in_order, order_of
from protodump.compare.weights.links import RELATED, Link
from protodump.model.types import Sizes


def in_usual_layouts(old: Inventory, new: Inventory, links: list[Link[Form]]) -> list[Link[Form]]:
    """One whose shape rules out the usual layout is dropped, and so is left over."""
    by_rank: dict[bool, list[Link[Form]]] = {True: [], False: []}
    settled: dict[Link[Form], Link[Form] | None] = {}
    are_files = old.analysis.dialect.is_weight_file and new.analysis.dialect.is_weight_file
    for link in (each for each in links if _is_whole(each.old) and _is_whole(each.new)):
        ranks = {len(each.weight.real_shape) for each in (link.old, link.new)}
        if are_files and link.old.weight.name == link.new.weight.name:
            settled[link] = _in_order(link, _plain_order(link))
        elif min(ranks) > 2 or (ranks == {2} and len(link.old.squeezed.shape) == 2):
            by_rank[ranks == {2}].append(link)
    settled |= _kernels(by_rank[False]) | _Matrices(old, new, are_files, by_rank[True]).settled()
    return [found for each in links if (found := settled.get(each, each))]


def _is_whole(form: Form) -> bool:
    return not form.whole and form.squeezed.shape == tuple(size for size in form.weight.real_shape if size != 1)


def _plain_order(link: Link[Form]) -> Sizes:
    return tuple(range(len(link.new.squeezed.shape)))


def _in_order(link: Link[Form], order: Sizes) -> Link[Form] | None:
    return in_order(link.old, link.new, order)


def _kernels(links: list[Link[Form]]) -> dict[Link[Form], Link[Form] | None]:
    def kind(link: Link[Form]) -> Hashable:
        return tuple(size == 1 for size in link.old.weight.real_shape)

    def keeps_its_shape(link: Link[Form]) -> bool:
        return link.old.weight.real_shape == link.new.weight.real_shape

    voters = [each for each in links if each.distance <= RELATED]
    are_as_stored = 2 * sum(keeps_its_shape(each) and not each.order for each in voters) > len(voters)
    votes: dict[Hashable, Counter[Sizes | None]] = {}
    for link in voters:
        votes.setdefault(kind(link), Counter())[order_of(link)] += 1
    found: dict[Link[Form], Link[Form] | None] = {}
    for link in links:
        own = votes.get(kind(link), Counter([None]))
        usual, count = own.most_common(1)[0]
        if are_as_stored and keeps_its_shape(link):
            found[link] = _in_order(link, _plain_order(link))
        elif usual and count >= 2 * max(1, own[order_of(link)]):
            found[link] = _in_order(link, usual) or link
    return found


class _Facing(NamedTuple):
    role: Path
    is_across: bool  # whether the other side takes the checkpoint's columns for the channels that leave
    is_of_layer: bool  # a plain layer's matrix, in one of several repeats


class _Matrices:
    def __init__(self, old: Inventory, new: Inventory, are_files: bool, links: list[Link[Form]]) -> None:
        self._old, self._new, self._are_files, self._matches = old, new, are_files, links
        self._facings = {each: facing for each in links if order_of(each) and (facing := self._facing(each))}
        voters = {each: facing for each, facing in self._facings.items() if each.distance <= RELATED}
        self._votes = Counter((each.role, each.is_across) for each in voters.values())
        self._overall = Counter(each.is_across for each in voters.values())
        of_layers = {each: facing.is_across for each, facing in voters.items() if facing.is_of_layer}
        oblong = {is_across for each, is_across in of_layers.items() if len(set(each.old.squeezed.shape)) > 1}
        # A graph could not run with an oblong matrix the wrong way round, so those are never mistaken.
        self._rule = next(
            (
                is_across
                for is_across, count in Counter(of_layers.values()).items()
                if 3 * count >= 2 * len(of_layers) and (are_files or oblong == {is_across})
            ),
            None,
        )

    def settled(self) -> dict[Link[Form], Link[Form] | None]:
        found: dict[Link[Form], Link[Form] | None] = {each: None for each in self._matches if order_of(each) is None}
        for link in (each for each, facing in self._facings.items() if self._is_odd(facing)):
            found[link] = _in_order(link, (0, 1) if link.order else (1, 0)) or (None if self._are_files else link)
        return found

    def _is_odd(self, facing: _Facing) -> bool:
        role, own, is_of_layer = facing
        if is_of_layer and self._rule is not None:
            return own != self._rule
        others, same = self._votes[role, not own], self._votes[role, own]
        return others > same or (others == same and self._overall[not own] > 3 * self._overall[own])

    def _facing(self, link: Link[Form]) -> _Facing | None:
        for side, own, other_side, other in (
            (self._old, link.old, self._new, link.new),
            (self._new, link.new, self._old, link.old),
        ):
            path = other_side.analysis.layers.of_weight(other.weight)
            axis = 0 if self._are_files else side.leaving_axis(own)
            if other.weight.constant is None and path and axis is not None:
                is_of_layer = bool(repeat_of(path)) and other.weight.name.endswith(("weight", "kernel"))
                return _Facing(role_of(path), bool(axis) != bool(link.order), is_of_layer)
        return None
