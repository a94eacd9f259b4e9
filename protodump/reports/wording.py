"""What each group of changes is called, and where it is. Every report takes its words from here.

Each function below words one sort of group, and opens with an example of what it says.
"""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from protodump.analysis.graph.flow import Constant, Edge, Operand
from protodump.compare.changes.change import Change, Group
from protodump.compare.changes.difference import Aspect, Kind, Subject, Unquoted
from protodump.compare.deltas import (
    AlsoTransposed,
    ItemsChanged,
    KeysDiffer,
    LinesChanged,
    Measured,
    NumbersMoved,
    Resized,
    is_dequantized,
    is_only_transposed,
)
from protodump.model.categories import Category
from protodump.model.remainder import PROPERTY_PREFIX
from protodump.model.text import count_of, first_few, small_values
from protodump.model.types import ValueType
from protodump.reports.classical_models import learned_attributes
from protodump.reports.explanations import along, explained, in_common
from protodump.reports.lines import Span
from protodump.reports.long_values import long_value
from protodump.reports.phrases import Wording, in_graph
from protodump.reports.rewrites import rewrite
from protodump.reports.settings import setting_change
from protodump.reports.tensor_names import tensor_names
from protodump.reports.tokenizers import tokenizer_change
from protodump.reports.values import arrow, listed, shown, transition

_MOST_FIELDS, _BRIEF = 4, 30
# By how a field's name starts.
_METADATA = {
    "annotation": ("the declared types of {}", "inner value"),
    "repeated value_info": ("types that are declared twice", ""),
    "definition of": ("the definitions of {}", "op"),
    "doc_string": ("{}", "doc string"),
    "producer_": ("the producer", ""),
    PROPERTY_PREFIX: ("{} on nodes and values", "note"),
}


def describe(group: Group, full: bool) -> Wording:
    first = group.first
    if group.edits[0].is_rewrite:
        return rewrite(group, full)
    if group.category == Category.OUTPUTS:
        return Wording([Span("output differs")], _places(group))
    if group.category == Category.NAME:
        return _renames(group)
    if group.category == Category.METADATA:
        return _metadata(group)
    if group.category == Category.WEIGHTS:
        return learned_attributes(group, full) if first.subject == Subject.NODE else _weights(group)
    if group.category == Category.TOKENIZER:
        return tokenizer_change(first, full)
    if (group.category, first.subject) == (Category.INTERFACE, Subject.TENSOR):
        return tensor_names(group)
    if isinstance(first.delta, KeysDiffer):
        return setting_change(first, first.delta, full)
    if isinstance(first.delta, ItemsChanged | LinesChanged):
        return long_value(first, full)
    if first.is_added_or_removed:
        return _added_or_removed(group)
    if first.kind == Kind.REWIRED:
        return _rewiring(group, full)
    if first.subject in (Subject.INPUT, Subject.OUTPUT):
        return _port(group, full)
    if first.subject == Subject.VALUE and len({(repr(each.before), repr(each.after)) for each in group.changes}) > 1:
        return _inner_shapes(group)
    if isinstance(first.delta, Resized):
        return _resized(group, first.delta)
    if isinstance(first.delta, Measured | AlsoTransposed) and first.delta.transposed:
        return _transposition(group)
    return _changed_field(group, full)


def _is_setting(change: Change) -> bool:
    return change.subject == Subject.TENSOR and change.category == Category.ATTRIBUTE


def _places(group: Group) -> list[str]:
    places = []
    for change in (edit.first for edit in group.edits):
        if _is_setting(change) and change.used_by:
            places += [in_graph(change, each) for each in change.place.user_labels]
        elif (
            place := change.graph
            if change.subject == Subject.MODEL
            else in_graph(change, change.place.label or change.name)
        ):
            places.append(place)
    return places


def _breaking(change: Change) -> list[Span]:
    return [Span("  breaking", "bold red")] if change.breaking else []


def _changed_field(group: Group, full: bool) -> Wording:
    """Conv strides: [1, 1] → [2, 2]"""
    first = group.first
    title = [Span(f"{_field_name(first)}: "), *transition(first.before, first.after, full), *_breaking(first)]
    return Wording(title, _places(group))


def _field_name(change: Change) -> str:
    if change.subject == Subject.NODE:
        return f"{change.thing['op']} {change.field}"
    if change.subject in (Subject.MODEL, Subject.FUNCTION):
        return f"{change.field}"
    if change.subject == Subject.TENSOR and change.field is Aspect.SHAPE:
        return "weight shape"
    if _is_setting(change) and change.field is Aspect.DTYPE:
        return "constant cast"
    if _is_setting(change) and change.field is Aspect.VALUE:
        inputs = {f"{user['op']} input {user.get('input')}" for user in change.used_by or ()}
        if len(inputs) == 1:
            return inputs.pop()
        return "shared constant" if inputs else "constant"
    return f"{change.subject} {change.field}"


def _port(group: Group, full: bool) -> Wording:
    """input image: float32[batch,3] → float32[1,3]  breaking"""
    first, is_alone = group.first, len(group.edits) == 1
    words = [first.subject, first.name if is_alone else "", "" if first.field is Aspect.TYPE else first.field]
    what = f"{first.subject} renamed" if first.kind == Kind.RENAMED else " ".join(filter(None, words))
    title = [Span(f"{what}: "), *transition(first.before, first.after, full), *_breaking(first)]
    return Wording(title, [] if is_alone and not first.graph else _places(group))


def _inner_shapes(group: Group) -> Wording:
    """inner shape changed, the first float32[2,4] → float32[3,4]"""
    first = group.first
    return Wording([Span("inner shape changed, the first "), *transition(first.before, first.after)], _places(group))


def _transposition(group: Group) -> Wording:
    """weight only transposed: [6,4] → [4,6]"""
    first = group.first
    title = [Span("weight only transposed" if is_only_transposed(first.delta) else "weight transposed")]
    shapes = [Span(": "), *transition(first.before, first.after)] if len(group.edits) == 1 else []
    return Wording(title + shapes, _places(group))


def _added_or_removed(group: Group) -> Wording:
    """added output logits: float32[batch,10]"""
    first, places = group.first, _places(group)
    style = "green" if first.kind == Kind.ADDED else "red"
    if len(group.edits) > 1:
        return Wording([Span(f"{first.kind} {first.subject}", style), *_breaking(first)], places)
    name, its_type = places[0] if places else "", first.after or first.before
    text = f"{first.kind} {first.subject} {name}" + (f": {its_type}" if its_type else "")
    return Wording([Span(text, style), *_breaking(first)])


def _rewiring(group: Group, full: bool) -> Wording:
    """Add input 1 rewired: a → b"""
    first = group.first
    before, after, verb = first.before, first.after, f"{first.field} changed"
    if first.field is Aspect.INPUT_ORDER:
        verb = "operands reordered"
        before, after = ([_brief(each) for each in vertex.inputs] if vertex else [] for vertex in first.sites[0])
    elif first.field is Aspect.INPUTS:
        before, after, slots = _rewired_inputs(first)
        verb = f"input {slots[0]} rewired" if len(slots) == 1 and first.subject == Subject.NODE else "rewired"
    title, change = f"{first.thing.get('op', first.subject)} {verb}", transition(before, after, full)
    if len(group.edits) == 1:
        return Wording([Span(f"{title}: "), *change], _places(group))
    return Wording([Span(title)], _places(group), [[Span("the first: "), *change]])


def _brief(operand: Operand) -> Any:
    """A scalar says more than its name, and the end of a long name more than its start."""
    value = small_values(operand.tensor, 1) if isinstance(operand, Constant) else None
    if isinstance(value, int | float):
        return value
    name = operand.name if operand else ""
    return Unquoted(name if len(name) <= _BRIEF else "…" + name[-_BRIEF:])


def _rewired_inputs(change: Change) -> tuple[Any, Any, tuple[int, ...]]:
    """What to show of the old and the new inputs, and the slots that this is about."""
    if change.rewiring.moves:
        slot, lost, gained = change.rewiring.moves[0]
        return (
            Unquoted(f"from {listed(lost) or 'a constant'}"),
            Unquoted(f"from {listed(gained) or 'a constant'}"),
            (slot,),
        )
    if len(change.before) != len(change.after) or len(change.rewiring.slots) != 1:
        return (*input_names(change), ())
    before, after = input_names(change)
    return before[change.rewiring.slots[0]], after[change.rewiring.slots[0]], change.rewiring.slots


def input_names(change: Change) -> tuple[list[str], list[str]]:
    """Where a rewired input kept its name, each side also says what that name stands for."""
    before, after = list(change.before), list(change.after)
    for slot in change.rewiring.slots:
        if slot < min(len(before), len(after)) and before[slot] == after[slot]:
            for names, vertex in zip((before, after), change.sites[0], strict=True):
                names[slot] = Unquoted(f"{names[slot]} ({_source_of(vertex.operand(slot) if vertex else None)})")
    return before, after


def _source_of(operand: Operand) -> str:
    if not isinstance(operand, Edge):
        return "a constant"
    if operand.source.node is None:
        return "defined nowhere" if operand.source.kind == "free" else "an input"
    port = f"output {operand.port} of " if operand.port else ""
    name = operand.source.name
    return f"from {port}{operand.source.op}" + ("" if name == operand.name else f" {name}")


def _weights(group: Group) -> Wording:
    """cast float32 → float16"""
    first = group.first
    title = [Span("values changed")]
    if (
        first.field is Aspect.DTYPE
        and is_dequantized(first.delta)
        and any(w and w.tensor.coding for w in first.weights)
    ):
        before, after = (
            listed(sorted({getattr(each, side) for each in group.changes})) for side in ("before", "after")
        )
        title = [*arrow(before, after), Span(", compared as real values")]
    elif first.field is Aspect.DTYPE and is_dequantized(first.delta):
        title = [Span("quantized"), Span(", and compared as real values")]
    elif first.field is Aspect.DTYPE:
        title = [Span("cast "), *transition(first.before, first.after)]
    elif first.explanation:
        title = [Span(explained(first) if len(group.edits) == 1 else in_common(first.explanation))]
    elif is_dequantized(first.delta):
        title = [Span("requantized"), Span(", and compared as real values")]
    is_converted = first.field is Aspect.DTYPE or (is_dequantized(first.delta) and not first.explanation)
    if is_converted and isinstance(first.delta, NumbersMoved):
        title.append(Span(", within rounding") if first.delta.rounding else Span(", beyond rounding", "bold red"))
    return Wording(title, _places(group))


def _resized(group: Group, delta: Resized) -> Wording:
    """weight shape: [96,32] → [104,32], rows 96:104 added"""
    first = group.first
    shapes = [each.real_shape for each in first.weights if each]
    parts = [
        f"{along(axis, len(shapes[0]), [stretch[1:] for stretch in stretches if stretch[0] == axis])} {verb}"
        for verb, stretches in (("removed", delta.removed), ("added", delta.added))
        for axis in sorted({stretch[0] for stretch in stretches})
    ]
    title = [Span("weight shape: "), *transition(first.before, first.after), Span(f", {listed(parts)}")]
    return Wording(title, _places(group))


def _renames(group: Group) -> Wording:
    """7 nodes and 6 values renamed"""
    changes = group.changes
    nouns = {Aspect.DIMENSION: "dimension", Aspect.GRAPH_NAME: "graph"}
    counts = Counter(
        nouns.get(each.field, each.subject) if isinstance(each.field, Aspect) else each.subject for each in changes
    )
    text = listed([count_of(count, noun) for noun, count in counts.items()]) + " renamed"
    if len(changes) == 1:
        text += f": {shown(group.first.before)} → {shown(group.first.after)}"
    return Wording([Span(text)])


def _metadata(group: Group) -> Wording:
    """the declared types of 158 values, 12 doc strings, the producer"""
    counts = Counter(_metadata_sort(f"{each.field}") for each in group.changes)
    parts = [_metadata_words(sort, count) for sort, count in counts.most_common()]
    return Wording([Span(first_few(parts, _MOST_FIELDS))])


def _metadata_sort(name: str) -> str:
    return next((sort for sort in _METADATA if name.startswith(sort)), name)


def _metadata_words(sort: str, count: int) -> str:
    if sort not in _METADATA:
        return sort if count == 1 else f"{sort} in {count:,} places"
    words, unit = _METADATA[sort]
    return words.format(count_of(count, unit))


def effects(group: Group, shows_first: bool = True) -> list[Span] | None:
    """5 inner shapes follow, from float32[1,8] → float32[1,4] at conv2_out"""
    found = group.effects
    if not found:
        return None
    are_retyped = all(each.types and _element(each.types[0]) != _element(each.types[1]) for each in found)
    count = count_of(len(found), "inner dtype" if are_retyped else "inner shape")
    if not shows_first:
        return [Span(f"{count} {'follows' if len(found) == 1 else 'follow'}")]
    lead = f"{count} follows: " if len(found) == 1 else f"{count} follow, from "
    return [Span(lead), *transition(found[0].before, found[0].after), Span(f" at {found[0].name}")]


def _element(value_type: ValueType) -> Hashable:
    return value_type.kind, value_type.dtype, value_type.element and _element(value_type.element)
