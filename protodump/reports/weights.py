"""Changed weights, ranked by relative change and rolled up by layer."""

import math
from collections import Counter

from protodump.analysis.graph.layers import Path, is_generated, repeat_of, shared_path, text_of
from protodump.analysis.graph.step import MOVED
from protodump.compare.changes.change import Change, Group
from protodump.compare.changes.difference import Aspect
from protodump.compare.deltas import (
    Happening,
    Measured,
    NumbersMoved,
    StringsChanged,
    is_dequantized,
    is_only_transposed,
    is_rounding,
    relative_to,
)
from protodump.model import places
from protodump.model.text import and_more, count_of, escape
from protodump.model.types import shape_text
from protodump.reports.detail import Detail
from protodump.reports.explanations import explained
from protodump.reports.lines import Line, Span, cells, shortened, wrap
from protodump.reports.values import listed, percent, transition

_BAR = 10
_EIGHTHS = " ▏▎▍▌▋▊▉"
_DETAILED, _MOST_LAYERS = 4, 14
_MARGIN = _BAR + 12
_LONGEST_LIST, _DEEPEST = 80, 16
_NARROW, _NARROW_MARGIN = 72, 9  # below this width there are no bars, so that names stay whole
_UNRELATED = math.sqrt(2)


def relative(change: Change) -> float:
    found = change.delta.relative_l2 if isinstance(change.delta, Measured) else 0.0
    return math.inf if math.isnan(found) else found


def is_spoiled(change: Change) -> bool:
    return bool(change.non_finite)


def _cause(change: Change) -> Happening | None:
    return change.explanation.cause if change.explanation else None


def is_ranked(change: Change) -> bool:
    """How far apart two unrelated weights lie says nothing."""
    return isinstance(change.delta, Measured) and _cause(change) != Happening.UNRELATED


def is_counter(change: Change) -> bool:
    """Such as the batches that a norm has seen. It grows fast, and says little."""
    return any(each and not each.tensor.shape and each.tensor.dtype == "int64" for each in change.weights)


def ranked(changes: list[Change]) -> list[Change]:
    def size(change: Change) -> float:
        if is_counter(change):
            return -1
        return _UNRELATED if _cause(change) == Happening.UNRELATED else relative(change)

    return sorted(changes, key=lambda change: (not is_spoiled(change), is_rounding(change.delta), -size(change)))


def needs_no_row(change: Change) -> bool:
    """The line of its group says all."""
    is_only_cast = is_rounding(change.delta) and not is_dequantized(change.delta) and change.field is Aspect.DTYPE
    return is_only_cast or _cause(change) in (Happening.ROUNDING, Happening.NARROWED)


def is_expected(change: Change) -> bool:
    """Whether it is what converting a model does to every weight."""
    if needs_no_row(change):
        return True
    is_beyond_rounding = isinstance(change.delta, NumbersMoved) and not change.delta.rounding
    return change.field is Aspect.DTYPE and not (change.explanation or is_beyond_rounding)


def is_said_once(group: Group, changed: int) -> bool:
    first = group.first
    is_converted = first.field is Aspect.DTYPE or (is_dequantized(first.delta) and not first.explanation)
    is_converted |= _cause(first) in (Happening.MISCONVERTED, Happening.MISMERGED) and len(group.edits) > 1
    has_a_story = changed > _DETAILED and bool(group.repeated or (first.explanation and len(group.edits) > _DETAILED))
    return is_converted or has_a_story or (changed > 1 and needs_no_row(first))


def extent(group: Group) -> list[Span]:
    """Which weights a group's line is about."""
    largest = [Span(f", by at most {percent(max(map(relative, group.changes)))}")] if needs_no_row(group.first) else []
    if group.repeated:
        layers = "both layers" if group.repeated.times == 2 else f"all {group.repeated.times:,} layers"
        return [*largest, Span(f": {listed(group.repeated.roles)} in {layers}", "cyan")]
    folded = places.fold([name_of(each) for each in group.changes]) if group.first.explanation else []
    return largest + ([Span(": " + ", ".join(folded), "cyan")] if 0 < sum(map(len, folded)) <= _LONGEST_LIST else [])


def bar(ratio: float, most: float) -> Span:
    eighths = 0 if not ratio else max(1, round(min(1.0, ratio / most) * _BAR * 8))
    return Span(("█" * (eighths // 8) + _EIGHTHS[eighths % 8].strip()).ljust(_BAR), "yellow")


def _own_bar(change: Change, most: float) -> Span:
    return Span("unrelated ", "yellow") if _cause(change) == Happening.UNRELATED else bar(relative(change), most)


def _scale(ratios: list[float]) -> float:
    return max((ratio for ratio in ratios if 0 < ratio < math.inf), default=1.0)


def figure(change: Change) -> str:
    measured = percent(relative(change)) if is_ranked(change) else ""
    return f"{next(iter(change.non_finite or ()), measured):>8} "


def user_of(change: Change) -> str:
    """The node that computes with it. For a quantized weight, that is the node that the original fed."""
    if is_generated(_own_name(change)) and change.place.label not in ("", _own_name(change)):
        return ""  # Its label is its user's layer.
    users = [old for old, _ in change.sites if old is not None] if is_dequantized(change.delta) else []
    name, op = (users[0].name, users[0].op) if users else ("", "")
    if not users and change.used_by:
        name, op = change.used_by[0]["name"], change.used_by[0]["op"]
    says_the_same = "/" in name and change.layer and change.layer.replace("/", ".") + "." in _own_name(change)
    if name == change.name or says_the_same:
        return ""
    return name if op.rpartition("::")[2] in name else f"{name} ({op})"


def _flags(change: Change) -> list[Span]:
    spoiled = [f"{count:,} new {word}" for word, count in (change.non_finite or {}).items()]
    return [Span("  " + ", ".join(spoiled), "bold red")] if spoiled else []


def movement(change: Change) -> list[Span]:
    """How many values moved, how far and where."""
    delta = change.delta
    if is_only_transposed(delta):
        return [Span("only transposed")]
    if not isinstance(delta, NumbersMoved | StringsChanged):
        return transition(change.before, change.after)
    text = f"{delta.changed:,} of {count_of(delta.total, 'value')} changed"
    if isinstance(delta, StringsChanged):
        return [Span(f"{text}, the first at index {delta.first_at}")]
    link = change.link
    if link and link.users and _cause(change) == Happening.TRANSPOSED:
        return [Span(f"it now reaches its node transposed; {text}")]
    story = explained(change) or ("transposed" if delta.transposed and not link else "")
    if link and link.step is not MOVED and link.step.words not in story:
        story = ", ".join(filter(None, [link.step.as_compared, story]))
    text = f"{story}; {text}" if story else text
    if delta.max_values is None:
        return [Span(text)]
    by = "by" if delta.changed == 1 else "at most by"
    amount = f"{by} {delta.max_abs:.4g} " if math.isfinite(delta.max_abs) else ""
    where = f"at {shape_text(tuple(delta.max_at))}" if delta.max_at else ""
    return [Span(f"{text}, {amount}{where}".rstrip() + ": "), *transition(*delta.max_values)]


def weight_lines(changes: list[Change], width: int, detail: Detail) -> list[Line]:
    order = ranked(changes)
    most = _scale([relative(change) for change in order if is_ranked(change)])
    if detail.is_full or len(order) <= _DETAILED:
        return [line for change in order for line in _detailed(change, most, width, detail)]
    if width < _NARROW:
        rows = [(figure(each), [Span(name_of(each), "bold"), *_flags(each)]) for each in order[: detail.rows]]
        lines = [line for amount, spans in rows for line in _narrow_row(amount, spans, width)]
    else:
        lines = _table(order[: detail.rows], most, width)
    if rest := order[detail.rows :]:
        spoiled, largest = sum(map(is_spoiled, rest)), max(map(relative, rest))
        bound = f", {spoiled} with new NaN or Inf" if spoiled else f", each by at most {percent(largest)}"
        is_bounded = all(map(is_ranked, rest)) and largest < math.inf and not any(map(is_counter, rest))
        lines += wrap(
            [Span(and_more(len(rest)) + (bound if spoiled or is_bounded else ""), "dim")], width, "  ", "    "
        )
    return lines + (_by_layer(order, width, detail.layers) if detail.layers else [])


def _narrow_row(amount: str, spans: list[Span], width: int) -> list[Line]:
    return wrap(spans, width, amount.strip().rjust(_NARROW_MARGIN - 1) + " ", " " * _NARROW_MARGIN)


def name_of(change: Change) -> str:
    return change.place.label or _own_name(change) or "(the tensor)"


def _own_name(change: Change) -> str:
    return str((change.old or change.thing)["name"])


def _detailed(change: Change, most: float, width: int, detail: Detail) -> list[Line]:
    user, indent = user_of(change), " " * _MARGIN
    stored = f" ({_own_name(change)})" if detail.is_full and name_of(change) != _own_name(change) else ""
    title = [Span(name_of(change), "bold"), Span(stored + (f", used by {user}" if user else "")), *_flags(change)]
    if width < _NARROW:
        return _narrow_row(figure(change), title, width) + _narrow_row("", movement(change), width)
    if change.explanation and not detail.shows_values:
        lines = wrap([*title, Span(f": {explained(change)}")], width, indent, indent)
    else:
        lines = wrap(title, width, indent, indent) + wrap(movement(change), width, indent, indent)
    lines[0][:1] = [Span("  " + figure(change)), _own_bar(change, most), Span(" ")]
    return lines


def _table(changes: list[Change], most: float, width: int) -> list[Line]:
    """Names come first, and whole. The users and the movement get what room is left."""

    stories = Counter(map(explained, changes))

    def moved(change: Change) -> str:
        delta = change.delta
        # What most of them have in common is said above the table.
        if change.explanation and is_ranked(change) and stories[explained(change)] <= _DETAILED:
            return explained(change)
        if isinstance(delta, NumbersMoved) and delta.max_values and not delta.max_at:
            return " → ".join(map(str, delta.max_values))
        if isinstance(delta, NumbersMoved) and delta.max_at is not None:
            return f"{delta.changed:,} moved, max {delta.max_abs:.2g} at {shape_text(tuple(delta.max_at))}"
        return "only transposed" if is_only_transposed(delta) else ""

    room = max(20, width - _MARGIN)
    names = [shortened(name_of(change), room) for change in changes]
    users, moves = [escape(user_of(change)) for change in changes], [moved(change) for change in changes]
    name_room, user_room, move_room = (max(map(cells, column)) + 2 for column in (names, users, moves))
    is_aligned = name_room + user_room <= room + 2
    lines: list[Line] = []
    for change, name, user, move in zip(changes, names, users, moves, strict=True):
        line = [Span("  " + figure(change)), _own_bar(change, most), Span(" " + name, "bold")]
        left = room - cells(name) - 2
        if is_aligned:
            line.append(Span(" " * (name_room - cells(name)) + user + " " * (user_room - cells(user))))
        elif cells(user) <= left or left > room // 2:
            line.append(Span("  " + shortened(user, left)))
        has_room = name_room + user_room + move_room <= room + 2
        lines.append(line + (_flags(change) or ([Span(move, "dim")] if has_room else [])))
    return lines


def _layers(paths: list[Path]) -> list[str]:
    """The finest cut that gives a short list: down to the numbered layer, or else by depth."""
    shared = shared_path(paths)
    for depth in (_DEEPEST, 3, 2, 1):
        layers = [text_of((repeat_of(path) or path[: len(shared) + 1])[:depth]) for path in paths]
        if len(set(layers)) <= _MOST_LAYERS:
            return layers
    return []


def _by_layer(changes: list[Change], width: int, rows: int) -> list[Line]:
    changes = [each for each in changes if not is_counter(each)]
    measured = {each: each.delta for each in changes if isinstance(each.delta, NumbersMoved) and is_ranked(each)}
    layers = _layers([change.place.paths[0] if change.place.paths else () for change in measured])
    totals: dict[str, list[float]] = {}
    for delta, layer in zip(measured.values(), layers, strict=False):
        size, moved = delta.old_l2, delta.moved_l2
        total = totals.setdefault(layer or "(others)", [0, 0, 0])
        total[:] = math.hypot(total[0], moved), math.hypot(total[1], size), total[2] + 1
    if not 1 < len(totals) < len(measured):
        return []
    ratios = {layer: relative_to(size, moved) for layer, (moved, size, _) in totals.items()}
    most = _scale(list(ratios.values()))
    lines = [[Span("  By layer:" if len(ratios) <= rows else f"  By layer, the first {rows} of {len(ratios)}:")]]
    labels = {layer: shortened(layer, max(10, width - _MARGIN - 16)) for layer in ratios}
    for layer in sorted(ratios, key=lambda each: -ratios[each])[:rows]:
        if width < _NARROW:
            lines += _narrow_row(percent(ratios[layer]), [Span(layer)], width)
            continue
        label = Span(" " + labels[layer].ljust(max(map(len, labels.values()))))
        count = Span(f"  {count_of(int(totals[layer][2]), 'tensor')}", "dim")
        lines.append([Span(f"  {percent(ratios[layer]):>8} "), bar(ratios[layer], most), label, count])
    return lines
