"""Which output of the new model stands for which of the old, and how it lies."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.not_compared import NotCompared
from protodump.model.categories import Category
from protodump.model.types import Shape
from protodump.run.feeding.ports import channel_orders, partners_of, value_name
from protodump.run.measuring import error_of
from protodump.run.side_run import SideRun
from protodump.run.values import Order, RunValue, value_of


class OutputPair(NamedTuple):
    old: str  # names
    new: str
    order: Order | None  # of the new one's axes, in which it lies as the old one does


class PairedOutputs(NamedTuple):
    pairs: list[OutputPair]
    not_compared: list[NotCompared]
    left_out: list[str]  # those of a module that its export does not give


def pair_outputs(old: SideRun, new: SideRun, are_inputs_turned: bool) -> PairedOutputs:
    olds, news = old.analysis.main.outputs, new.analysis.main.outputs
    values = {
        vertex: side.values.get(value_name(vertex)) for side in (old, new) for vertex in side.analysis.main.outputs
    }
    shapes: dict[Vertex, Shape] = {vertex: value.shape if value else None for vertex, value in values.items()}
    partners = partners_of(olds, news, old.runtime, new.runtime, shapes)
    may_turn = are_inputs_turned or old.runtime.has_channels_last != new.runtime.has_channels_last
    found = PairedOutputs([], [], [])
    for vertex in olds:
        partner = partners.get(vertex)
        before, after = values[vertex], values[partner] if partner else None
        if partner and before and after:
            found.pairs.append(OutputPair(vertex.name, partner.name, _order(before, after) if may_turn else None))
        elif partner is None and old.runtime.is_code and not new.runtime.is_code:
            found.left_out.append(vertex.name)
        else:
            reason = "it cannot be fetched from the runtime" if partner else "the new model lacks this output"
            found.not_compared.append(NotCompared("old", vertex.name, reason, Category.OUTPUTS))
    if old.runtime.is_code and not new.runtime.is_code:
        for vertex in news:
            if vertex not in partners.values():
                reason = "the module does not return this output"
                found.not_compared.append(NotCompared("new", vertex.name, reason, Category.OUTPUTS))
    return found


def _order(old: RunValue, new: RunValue) -> Order | None:
    """Channels may have moved to the end or the front. Where the sizes do not tell, the values do."""
    orders = [order for order in channel_orders(len(new.shape)) if tuple(new.shape[at] for at in order) == old.shape]
    if not orders or new.kind != "tensor":
        return None
    errors = [error_of(old, turned(new, order), is_output=True).size for order in orders]
    is_better = old.shape != new.shape or 2 * min(errors) < error_of(old, new, is_output=True).size
    return orders[int(np.argmin(errors))] if is_better else None


def turned(value: RunValue, order: Order | None) -> RunValue:
    if order is None or len(order) != len(value.shape):
        return value
    return value_of(value.whole().transpose(order))


def outputs_by_name(side: SideRun) -> Mapping[str, Vertex]:
    return {vertex.name: vertex for vertex in side.analysis.main.outputs}
