"""A weight's contents may fit in an order of axes that is wrong for it. The other weights say which order is meant.

Importing this module imports NumPy.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from protodump.analysis.layers import Path, repeat_of, role_of
from protodump.analysis.quantization import Sizes
from protodump.compare.across.likeness import RELATED, Match
from protodump.compare.across.pieces import Piece, Side


def in_usual_layouts(old: Side, new: Side, matches: list[Match]) -> list[Match]:
    """One whose shape rules out the usual layout is dropped, and so is left over."""
    by_rank: dict[bool, list[Match]] = {True: [], False: []}
    settled: dict[Match, Match | None] = {}
    are_files = old.analysis.dialect.is_weight_file and new.analysis.dialect.is_weight_file
    for match in (each for each in matches if _is_whole(each.old) and _is_whole(each.new)):
        ranks = {len(each.weight.real_shape) for each in (match.old, match.new)}
        if are_files and match.old.weight.name == match.new.weight.name:
            settled[match] = _in_order(match, _plain_order(match))
        elif min(ranks) > 2 or (ranks == {2} and len(match.old.values.shape) == 2):
            by_rank[ranks == {2}].append(match)
    settled |= _kernels(by_rank[False]) | _Matrices(old, new, are_files, by_rank[True]).settled()
    return [found for each in matches if (found := settled.get(each, each))]


def _is_whole(piece: Piece) -> bool:
    return not piece.is_part and piece.values.shape == tuple(size for size in piece.weight.real_shape if size != 1)


def _plain_order(match: Match) -> Sizes:
    return tuple(range(len(match.new.values.shape)))


def _in_order(match: Match, order: Sizes) -> Match | None:
    shape = match.new.values.shape
    fits = len(order) == len(shape) and tuple(shape[axis] for axis in order) == match.old.values.shape
    return match._replace(order=order) if fits else None


def _kernels(matches: list[Match]) -> dict[Match, Match | None]:
    def kind(match: Match) -> Hashable:
        return tuple(size == 1 for size in match.old.weight.real_shape)

    def keeps_its_shape(match: Match) -> bool:
        return match.old.weight.real_shape == match.new.weight.real_shape

    voters = [each for each in matches if each.distance <= RELATED]
    are_as_stored = 2 * sum(keeps_its_shape(each) and not each.is_turned for each in voters) > len(voters)
    votes: dict[Hashable, Counter[Sizes | None]] = {}
    for match in voters:
        votes.setdefault(kind(match), Counter())[match.order] += 1
    found: dict[Match, Match | None] = {}
    for match in matches:
        own = votes.get(kind(match), Counter([None]))
        usual, count = own.most_common(1)[0]
        if are_as_stored and keeps_its_shape(match):
            found[match] = _in_order(match, _plain_order(match))
        elif usual and count >= 2 * max(1, own[match.order]):
            found[match] = _in_order(match, usual) or match
    return found


class _Facing(NamedTuple):
    role: Path
    is_across: bool  # whether the other side takes the checkpoint's columns for the channels that leave
    is_of_layer: bool  # a plain layer's matrix, in one of several repeats


class _Matrices:
    def __init__(self, old: Side, new: Side, are_files: bool, matches: list[Match]) -> None:
        self._old, self._new, self._are_files, self._matches = old, new, are_files, matches
        self._facings = {each: facing for each in matches if each.order and (facing := self._facing(each))}
        voters = {each: facing for each, facing in self._facings.items() if each.distance <= RELATED}
        self._votes = Counter((each.role, each.is_across) for each in voters.values())
        self._overall = Counter(each.is_across for each in voters.values())
        of_layers = {each: facing.is_across for each, facing in voters.items() if facing.is_of_layer}
        oblong = {is_across for each, is_across in of_layers.items() if len(set(each.old.values.shape)) > 1}
        # A graph could not run with an oblong matrix the wrong way round, so those are never mistaken.
        self._rule = next(
            (
                is_across
                for is_across, count in Counter(of_layers.values()).items()
                if 3 * count >= 2 * len(of_layers) and (are_files or oblong == {is_across})
            ),
            None,
        )

    def settled(self) -> dict[Match, Match | None]:
        found: dict[Match, Match | None] = {each: None for each in self._matches if each.order is None}
        for match in (each for each, facing in self._facings.items() if self._is_odd(facing)):
            assert match.order is not None
            found[match] = _in_order(match, match.order[::-1]) or (None if self._are_files else match)
        return found

    def _is_odd(self, facing: _Facing) -> bool:
        role, own, is_of_layer = facing
        if is_of_layer and self._rule is not None:
            return own != self._rule
        others, same = self._votes[role, not own], self._votes[role, own]
        return others > same or (others == same and self._overall[not own] > 3 * self._overall[own])

    def _facing(self, match: Match) -> _Facing | None:
        for side, own, other_side, other in (
            (self._old, match.old, self._new, match.new),
            (self._new, match.new, self._old, match.old),
        ):
            path = other_side.analysis.layers.of_weight(other.weight)
            axis = 0 if self._are_files else side.leaving_axis(own)
            if other.weight.constant is None and path and axis is not None:
                is_of_layer = bool(repeat_of(path)) and other.weight.name.endswith(("weight", "kernel"))
                return _Facing(role_of(path), bool(axis) != match.is_turned, is_of_layer)
        return None
