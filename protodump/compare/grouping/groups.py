"""Fold edits that are alike into groups, causes first and in dataflow order."""

from collections import Counter
from collections.abc import Hashable

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import repeat_of, role_of, text_of
from protodump.compare.changes.change import Change, Edit, Group, Repeated
from protodump.compare.changes.difference import Aspect, Kind, Subject
from protodump.compare.deltas import (
    ItemsChanged,
    KeysDiffer,
    LinesChanged,
    Resized,
    is_dequantized,
    is_only_transposed,
    is_rounding,
)
from protodump.compare.grouping.naming import renaming
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import COSMETIC, Category

_MOST_ROLES = 7
_REPORT_ORDER = {category: at for at, category in enumerate(Category)}


def _signature(edit: Edit) -> Hashable:
    """Equal for edits that one line can say."""
    first = edit.first
    if edit.is_rewrite:
        ops = [frozenset(Counter(edit.ops(kind)).items()) for kind in (Kind.REMOVED, Kind.ADDED)]
        return *ops, edit.is_whole_layer, edit.is_fold, edit.has_idle_parameters
    if first.category in COSMETIC:
        return first.category
    if (first.category, first.subject) == (Category.INTERFACE, Subject.TENSOR):
        return first.category, first.kind, first.kind == Kind.RENAMED and renaming(first.before, first.after)
    if first.is_inner_shape:
        return first.category, first.subject
    cast = (first.before, first.after) if first.field is Aspect.DTYPE else None
    if first.category == Category.WEIGHTS and first.subject == Subject.NODE:
        are_single_numbers = all(isinstance(each.after, int | float) for each in edit.changes)
        return (first.category, first.subject) if are_single_numbers else edit
    if first.category == Category.WEIGHTS:
        told = first.explanation if first.field is None else None
        cause = told and (told.cause, told.dtype, told.rank, told.factor, told.how)
        conversion = "dequantized" if is_dequantized(first.delta) else cast
        return first.category, cause or (conversion, conversion and is_rounding(first.delta))
    if isinstance(first.delta, ItemsChanged | LinesChanged | KeysDiffer) or first.category == Category.TOKENIZER:
        return edit
    if isinstance(first.delta, Resized):
        return first.category, first.before, first.after, repr(first.delta)
    if first.subject == Subject.TENSOR and (cast or first.kind != Kind.CHANGED or first.delta):
        return first.category, first.kind, first.field, cast, is_only_transposed(first.delta)
    user = first.used_by[0] if first.used_by else {}
    what = (first.category, first.kind, first.subject, first.field, first.breaking)
    who = (first.thing.get("op"), user.get("op"), user.get("input"))
    if first.kind == Kind.REWIRED or first.is_added_or_removed:
        return what, who, bool(first.rewiring.moves)
    return what, who, repr(first.before), repr(first.after)


def fold(pairing: Pairing, edits: list[Edit]) -> list[Group]:
    flow_order = {flow: at for at, pair in enumerate(pairing.flows) for flow in pair}

    def position(vertex: Vertex) -> tuple[int, int]:
        return flow_order.get(vertex.flow, 0), vertex.index

    def order(edit: Edit) -> tuple[int, tuple[int, int]]:
        sites = [site for change in edit.changes for site in change.sites]
        news = [position(new) for _, new in sites if new is not None]
        olds = [position(old) for old, _ in sites if old is not None]
        return _REPORT_ORDER[edit.first.category], min(news or olds, default=(0, -1))

    groups: dict[Hashable, Group] = {}
    substantial = [edit for edit in edits if edit.first.category not in COSMETIC]
    cosmetic = [
        edit for category in (Category.NAME, Category.METADATA) for edit in edits if edit.first.category == category
    ]
    for edit in (*sorted(substantial, key=order), *cosmetic):
        groups.setdefault((_signature(edit), edit.minor), Group(edit.first.category, [])).edits.append(edit)
    for group in groups.values():
        if group.category == Category.WEIGHTS and len(group.edits) > 1:
            group.repeated = _repeated_roles(pairing, group.changes)
        elif group.category == Category.INTERFACE:
            group.is_all = len(group.edits) == len(pairing.weights) and not pairing.removed_weights
    return list(groups.values())


def _repeated_roles(pairing: Pairing, changes: list[Change]) -> Repeated | None:
    """Whether the changes are to the same few layers in each repeat."""
    paths = {each.place.paths[0] for each in changes if each.place.paths}
    repeats, roles = {repeat_of(each) for each in paths}, {role_of(each): each for each in sorted(paths, reverse=True)}
    if () in repeats or len(repeats) < 2 or len(roles) > _MOST_ROLES or len(paths) != len(roles) * len(repeats):
        return None
    for side in (pairing.old, pairing.new):
        known = {*side.layers.node_counts, *map(side.layers.of_weight, side.variables)}
        if {each for each in known if role_of(each) in roles} == paths:
            last_steps = Counter(role[-1] for role in {role_of(each) for each in known if repeat_of(each) in repeats})
            names = [
                path[-1] if last_steps[role[-1]] == 1 else text_of(path[len(repeat_of(path)) :])
                for role, path in roles.items()
            ]
            return Repeated(sorted(names), len(repeats)) if all(path != repeat_of(path) for path in paths) else None
    return None
