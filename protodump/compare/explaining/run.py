"""Try each explanation on each changed weight, the most telling first."""

from protodump.base.errors import Unreadable
from protodump.compare.changes import Change
from protodump.compare.deltas import NumbersMoved
from protodump.compare.pairing.result import Pairing


def explain(pairing: Pairing, changes: list[Change]) -> None:
    """A cast or quantized weight needs none, unless it has lost all likeness."""
    moved = {each: each.delta for each in changes if each.values and isinstance(each.delta, NumbersMoved)}
    if not moved:
        return
    from protodump.compare.explaining import alone, others

    twins, ranks = others.Twins(pairing, moved), alone.Ranks()
    for change, delta in moved.items():
        assert change.values is not None
        if not delta.changed or delta.new_nan or delta.new_inf or not alone.are_real(*change.values):
            continue
        case = alone.Case(*change.values, delta, is_converted=change.field is not None or bool(delta.dequantized))
        try:
            change.explanation = (
                alone.exactly(case) or twins.of(change, case) or ranks.of(case) or alone.unrelated(case)
            )
        except Unreadable:
            # The change stands, without a name.
            continue
