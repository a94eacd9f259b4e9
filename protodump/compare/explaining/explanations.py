"""Try each explanation on each changed weight, the most telling first."""

from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.changes.change import Place
from protodump.compare.changes.difference import Difference
from protodump.compare.deltas import Explanation, Happening, NumbersMoved
from protodump.compare.weights.pairing import Pairing


def explanations_of(
    pairing: Pairing, differences: list[Difference], places: dict[Difference, Place]
) -> dict[Difference, Explanation | None]:
    """A cast or quantized weight needs none, unless it has lost all likeness."""
    moved = {each: each.delta for each in differences if each.values and isinstance(each.delta, NumbersMoved)}
    if not moved:
        return {}
    from protodump.compare.explaining import low_ranks, other_weights, own_values

    twins, ranks = other_weights.Twins(pairing, moved, places), low_ranks.LowRanks()
    found: dict[Difference, Explanation | None] = {}
    progress.begin("Explaining changes", len(moved))
    for difference, delta in moved.items():
        progress.advance()
        assert difference.values is not None
        if difference.link and difference.link.mistake:
            found[difference] = Explanation(cause=Happening.MISCONVERTED, how=difference.link.mistake)
            continue
        if difference.mismerged:
            found[difference] = Explanation(cause=Happening.MISMERGED, how=difference.mismerged)
            continue
        if not delta.changed or delta.new_nan or delta.new_inf or not own_values.are_real(*difference.values):
            continue
        case = own_values.Case(
            *difference.values, delta, is_converted=difference.field is not None or bool(delta.dequantized)
        )
        try:
            found[difference] = (
                own_values.exactly(case)
                or twins.of(difference, case)
                or ranks.of(difference, case)
                or own_values.unrelated(case)
            )
        except Unreadable:
            # The change stands, without a name.
            continue
    return found | ranks.in_hindsight()
