"""Fold edits that are alike into groups, causes first and in dataflow order."""

from collections import Counter
from collections.abc import Hashable

from protodump.compare.changes import CATEGORIES, COSMETIC, Edit, Group
from protodump.compare.effects import is_inner_shape
from protodump.compare.pairing.models import Pairing
from protodump.model.flow import Vertex


def _signature(edit: Edit) -> Hashable:
    first = edit.changes[0]
    if edit.is_rewrite:
        return frozenset(Counter(edit.ops("removed")).items()), frozenset(Counter(edit.ops("added")).items())
    if first.category in COSMETIC:
        return first.category
    if is_inner_shape(first):
        return first.category, first.subject
    delta = first.delta or {}
    if first.category == "weights":
        retyped = first.field == "dtype" and not delta.get("dequantized")
        return first.category, (first.before, first.after) if retyped else None, delta.get("dequantized")
    user = first.used_by[0] if first.used_by else {}
    if first.subject == "tensor" and (first.field == "dtype" or first.kind != "changed" or delta):
        same = (first.before, first.after) if first.field == "dtype" else None
        return first.category, first.kind, first.field, same, "changed" in delta
    what = (first.category, first.kind, first.subject, first.field, first.breaking)
    who = (first.thing.get("op"), user.get("op"), user.get("input"))
    if first.kind in ("rewired", "added", "removed"):
        return what, who
    return what, who, repr(first.before), repr(first.after)


def fold(pairing: Pairing, edits: list[Edit]) -> list[Group]:
    flow_order = {flow: at for at, pair in enumerate(pairing.flows) for flow in pair}

    def position(vertex: Vertex) -> tuple[int, int]:
        return flow_order.get(vertex.flow, 0), vertex.index

    def order(edit: Edit) -> tuple[int, tuple[int, int]]:
        sites = [site for change in edit.changes for site in change.sites]
        news = [position(new) for _, new in sites if new is not None]
        olds = [position(old) for old, _ in sites if old is not None]
        return CATEGORIES.index(edit.changes[0].category), min(news or olds, default=(0, -1))

    groups: dict[Hashable, Group] = {}
    substantial = [edit for edit in edits if edit.changes[0].category not in COSMETIC]
    cosmetic = [edit for category in ("name", "metadata") for edit in edits if edit.changes[0].category == category]
    for edit in (*sorted(substantial, key=order), *cosmetic):
        groups.setdefault(_signature(edit), Group(edit.changes[0].category, [])).edits.append(edit)
    return list(groups.values())
