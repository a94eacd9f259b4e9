"""Tell the causes that are only the cost of quantizing weights from those that are more."""

import math

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.language_results import LayerError
from protodump.compare.changes.run_results import Cause
from protodump.compare.deltas import is_rounding
from protodump.compare.grouping.naming import parameters_of
from protodump.model.categories import Category
from protodump.run.roundings import rounding_of_weight
from protodump.run.side_run import SideRun

# The error is that of all tokens as one, and nothing is known of how far a product's terms cancel.
_MARGIN = 3
_ONE_SCALE = 0.05  # what it costs to round activations to 8 bits with one scale for all of them


def cost_of_quantizing(cause: Cause, old: SideRun, new: SideRun) -> LayerError | None:
    """None unless the rounding of its weights explains all its error."""
    changes = [change for change in cause.changes if change.category == Category.WEIGHTS]
    if cause.error.mismatch or any(change.delta and not is_rounding(change.delta) for change in changes):
        return None
    weights = _weights_of(old, cause.old) | _weights_of(new, cause.new)
    roundings = [rounding for rounding in map(rounding_of_weight, weights) if rounding.is_quantized]
    if not roundings:
        return None
    errors = [rounding.error for rounding in roundings]
    if any(vertex.op.rpartition(":")[2].startswith("DynamicQuantize") for vertex in (*cause.old, *cause.new)):
        errors.append(_ONE_SCALE)
    explained = _MARGIN * math.hypot(*errors)
    if cause.error.size > explained:
        return None
    return LayerError(
        cause.layer or (cause.new or cause.old)[-1].name, max(roundings).storage, cause.error.size, explained
    )


def _weights_of(side: SideRun, nodes: list[Vertex]) -> set[Weight]:
    """Also those behind nodes that only prepare them, as a DequantizeLinear does."""
    seen, pending = set(nodes), list(nodes)
    for vertex in pending:
        for source in vertex.sources():
            if source not in seen and source.node and side.values.keys().isdisjoint(source.outputs):
                seen.add(source)
                pending.append(source)
    return {weight for vertex in seen for weight in parameters_of(side.analysis, vertex)}
