"""Pair the weights of two formats, from strong evidence to weak. Importing this module imports NumPy."""

from collections.abc import Iterable

from protodump.analysis.weights import Weight
from protodump.compare.across.folds import folded_pieces
from protodump.compare.across.joins import Joiner
from protodump.compare.across.layouts import in_usual_layouts
from protodump.compare.across.likeness import EXACT, RELATED, Likeness, Match, gap_at_telling_place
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
        self._has_digests = any(side.analysis.model.snapshot_of for side in (old, new))
        self.taken: set[Weight] = set()
        self._matches: list[Match] = []

    def run(self) -> list[Match]:
        self._add_namesakes(EXACT)
        self._doubt_names()
        self._add(self._by_contents(EXACT))
        if all(self._free(side) for side in (self._old, self._new)):
            orders = (self._old, self._new), (self._new, self._old)
            for piece in (each for side, other in orders for each in folded_pieces(side, other, self._is_free)):
                self._pieces[piece.weight].append(piece)
        for most in (_ROUNDED, RELATED):
            self._add_namesakes(most)
            # Where a snapshot lacks the kernels, a bias that was folded would pass for one that changed.
            self._add(self._by_contents(most) if most == _ROUNDED or not self._has_digests else ())
        self._add_joins()
        self._add_namesakes(float("inf"))
        self._add_copies()
        return in_usual_layouts(self._old, self._new, self._matches)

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
                closest = self._with_closest_epsilon(match)
                self._take(closest)
                brought += [each.brings for each in (closest.old, closest.new) if each.brings]
        if brought:
            self._add_biases(brought)

    def _with_closest_epsilon(self, match: Match) -> Match:
        """A corner cannot tell: epsilon shows only in the channels that hardly vary."""

        def variants(piece: Piece) -> list[Piece]:
            own = self._pieces[piece.weight] if piece.telling_place else []
            return [each for each in own if each.telling_place and each.absorbed == piece.absorbed] or [piece]

        rivals = [match._replace(old=old, new=new) for old in variants(match.old) for new in variants(match.new)]
        if len(rivals) < 2 or match.distance > _ROUNDED:
            return match
        as_near = [
            each for each in map(self._likeness.rated, rivals) if each.distance <= 1.05 * match.distance + 10 * EXACT
        ]
        return min([match, *as_near], key=gap_at_telling_place)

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
        """Tools number layers in their own ways. But weights that only trade names among them are misplaced."""
        elsewhere = self._likeness.related(self._free(self._old), self._free(self._new), _ROUNDED)
        partners: dict[Weight, set[Weight]] = {}
        for match in elsewhere:
            partners.setdefault(match.old.weight, set()).add(match.new.weight)
        gainsaid = {(old, new) for old, new in self._by_name if old in partners and new not in partners[old]}
        news = {new for _, new in gainsaid}
        are_traded = all(partners[old] & news for old, _ in gainsaid)
        if len(gainsaid) > max(2, _MOST_GAINSAID * len(self._by_name)) and not are_traded:
            self._by_name = [each for each in self._by_name if each not in gainsaid]

    def _add_joins(self) -> None:
        for side, other in ((self._new, self._old), (self._old, self._new)):
            wholes, parts = ([each for each in self._free(own) if not each.absorbed] for own in (side, other))
            for match in Joiner(self._likeness, side, other).matches(wholes, parts):
                self._take(match)
        for side, other in ((self._new, self._old), (self._old, self._new)):
            self._add(Joiner(self._likeness, side, other).starts(self._free(side), self._free(other)))

    def _add_copies(self) -> None:
        """One format stores a tied weight once, and another under each of its names."""
        olds, news = ([getattr(each, side) for each in self._matches] for side in ("old", "new"))
        found = self._likeness.related(self._free(self._old), news, _ROUNDED)
        found += self._likeness.related(olds, self._free(self._new), _ROUNDED)
        for match in sorted(found, key=lambda each: each.distance):
            if self._is_free(match.old.weight) or self._is_free(match.new.weight):
                self._take(match)
