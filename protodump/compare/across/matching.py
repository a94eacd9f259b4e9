"""Pair the weights of two formats, from strong evidence to weak. Importing this module imports NumPy."""

from collections import Counter
from collections.abc import Iterable

from protodump.analysis.layers import role_of
from protodump.analysis.weights import Weight
from protodump.compare.across.folds import folded_pieces
from protodump.compare.across.joins import Joiner
from protodump.compare.across.likeness import EXACT, RELATED, Likeness, Match
from protodump.compare.across.pieces import Piece, Side
from protodump.compare.pairing.endings import pair_by_endings

# If the contents gainsay more of the names than this, it is the names that are wrong.
_MOST_GAINSAID = 0.25
_ROUNDED = 1e-2


def namesakes(old: Side, new: Side) -> list[tuple[Weight, Weight]]:
    names = []
    for side, other in ((old, new), (new, old)):
        translated = other.analysis.ops.own_names(side.names.values())
        names.append({weight: translated.get(name, name) for weight, name in side.names.items()})
    return pair_by_endings(*names)


class Matcher:
    def __init__(self, old: Side, new: Side, by_name: list[tuple[Weight, Weight]]) -> None:
        self._old, self._new, self._likeness = old, new, Likeness()
        self._pieces = {weight: list(pieces) for weight, pieces in (old.pieces | new.pieces).items()}
        self._by_name = [pair for pair in by_name if any(self._between(*pair))]
        self.taken: set[Weight] = set()
        self._matches: list[Match] = []

    def run(self) -> list[Match]:
        self._add_namesakes(EXACT)
        self._doubt_names()
        self._add(self._by_contents(EXACT))
        if all(self._free(side) for side in (self._old, self._new)):
            for piece in (each for side in (self._old, self._new) for each in folded_pieces(side, self._is_free)):
                self._pieces[piece.weight].append(piece)
        for most in (_ROUNDED, RELATED):
            self._add_namesakes(most)
            self._add(self._by_contents(most))
        self._add_joins()
        self._add_namesakes(float("inf"))
        self._add_copies()
        return self._in_usual_orientation(self._matches)

    def _is_free(self, weight: Weight) -> bool:
        return weight not in self.taken

    def _free(self, side: Side, without_namesakes: bool = False) -> list[Piece]:
        named = (
            {weight for pair in self._by_name if self.taken.isdisjoint(pair) for weight in pair}
            if without_namesakes
            else ()
        )
        weights = (each for each in side.weights if self._is_free(each) and each not in named)
        return [piece for each in weights for piece in self._pieces[each]]

    def _between(self, old: Weight, new: Weight) -> list[Match]:
        matches = (self._likeness.best(one, other) for one in self._pieces[old] for other in self._pieces[new])
        return list(filter(None, matches))

    def _add(self, matches: Iterable[Match]) -> None:
        brought = []
        for match in matches:
            if self._is_free(match.old.weight) and self._is_free(match.new.weight):
                self._take(match)
                brought += [each.brings for each in (match.old, match.new) if each.brings]
        if brought:
            self._add_biases(brought)

    def _take(self, match: Match) -> None:
        self._matches.append(match)
        self.taken.update(weight for each in (match.old, match.new) for weight in (each.weight, *each.absorbed))

    def _add_biases(self, brought: list[Piece]) -> None:
        """They replace the shifts as stored, which can now stand for nothing."""
        for piece in brought:
            self._pieces[piece.weight] = [piece]
            for weight in piece.absorbed:
                heirs = {weight: piece.weight}
                self._by_name = [(heirs.get(old, old), heirs.get(new, new)) for old, new in self._by_name]
                self._pieces[weight] = []
        self._add_namesakes(_ROUNDED)
        self._add(self._by_contents(_ROUNDED))

    def _add_namesakes(self, most: float) -> None:
        free = (self._between(*pair) for pair in self._by_name if self.taken.isdisjoint(pair))
        best = [min(each, key=lambda match: match.distance) for each in free if each]
        # Among forms that are all unlike it, the nearest is so by chance.
        plain = (
            each if each.distance <= RELATED else self._between(each.old.weight, each.new.weight)[0] for each in best
        )
        self._add([each._replace(is_by_name=True) for each in plain if each.distance <= most])

    def _by_contents(self, most: float) -> list[Match]:
        """One that has a namesake stays with it, so that two weights in each other's places show."""
        return self._likeness.related(self._free(self._old, True), self._free(self._new, True), most)

    def _doubt_names(self) -> None:
        elsewhere = self._likeness.related(self._free(self._old), self._free(self._new), _ROUNDED)
        partners: dict[Weight, set[Weight]] = {}
        for match in elsewhere:
            partners.setdefault(match.old.weight, set()).add(match.new.weight)
        gainsaid = {(old, new) for old, new in self._by_name if old in partners and new not in partners[old]}
        if len(gainsaid) > max(2, _MOST_GAINSAID * len(self._by_name)):
            self._by_name = [each for each in self._by_name if each not in gainsaid]

    def _add_joins(self) -> None:
        for side, other in ((self._new, self._old), (self._old, self._new)):
            wholes, parts = ([each for each in self._free(own) if not each.absorbed] for own in (side, other))
            for match in Joiner(self._likeness, side, other).matches(wholes, parts):
                self._take(match)

    def _add_copies(self) -> None:
        """One format stores a tied weight once, and another under each of its names."""
        olds, news = ([getattr(each, side) for each in self._matches] for side in ("old", "new"))
        found = self._likeness.related(self._free(self._old), news, _ROUNDED)
        found += self._likeness.related(olds, self._free(self._new), _ROUNDED)
        for match in sorted(found, key=lambda each: each.distance):
            if self._is_free(match.old.weight) or self._is_free(match.new.weight):
                self._take(match)

    def _in_usual_orientation(self, matches: list[Match]) -> list[Match]:
        """A square weight fits either way. It must be read as its siblings in the other layers are."""
        facings = {each: facing for each in matches if (facing := self._facing(each))}
        votes = Counter(facings.values())
        overall = Counter(is_across for _, is_across in facings.values())

        def usual(match: Match) -> Match:
            role, own = facings[match]
            others, same = votes[role, not own], votes[role, own]
            is_odd = others > same or (others == same and overall[not own] > 3 * overall[own])
            return match._replace(order=match.order and match.order[::-1]) if is_odd else match

        return [usual(each) if each in facings else each for each in matches]

    def _facing(self, match: Match) -> tuple[object, bool] | None:
        """A role, and whether the graph takes the other side's columns for the channels that leave."""
        shape = match.old.values.shape
        if len(shape) != 2 or shape[0] != shape[1] or match.old.is_part or match.new.is_part:
            return None
        for side, own, other_side, other in (
            (self._old, match.old, self._new, match.new),
            (self._new, match.new, self._old, match.old),
        ):
            role = role_of(other_side.analysis.layers.of_weight(other.weight))
            if other.weight.constant is None and role and (axis := side.leaving_axis(own)) is not None:
                return role, bool(axis) != match.is_turned
        return None
