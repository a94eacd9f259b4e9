"""Changed weights, ranked by relative change and rolled up by layer."""

import math
import re

from protodump.compare.changes import Change
from protodump.compare.deltas import Measured, NumbersMoved, StringsChanged, is_dequantized, is_only_transposed
from protodump.compare.differences.non_finite import new_non_finite
from protodump.model.text import count_of, escape
from protodump.model.types import shape_text
from protodump.reports.lines import Line, Span, cells, shortened, wrap
from protodump.reports.values import percent, transition

_BAR = 10
_EIGHTHS = " ▏▎▍▌▋▊▉"
_DETAILED, _RANKED, _MOST_LAYERS = 4, 8, 14
_MARGIN = _BAR + 12


def relative(change: Change) -> float:
    found = change.delta.relative_l2 if isinstance(change.delta, Measured) else 0.0
    return math.inf if math.isnan(found) else found


def is_spoiled(change: Change) -> bool:
    return bool(new_non_finite(change))


def ranked(changes: list[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: (not is_spoiled(change), -relative(change)))


def _bar(ratio: float, most: float) -> Span:
    eighths = 0 if not ratio else max(1, round(min(1.0, ratio / most) * _BAR * 8))
    return Span(("█" * (eighths // 8) + _EIGHTHS[eighths % 8].strip()).ljust(_BAR), "yellow")


def _scale(ratios: list[float]) -> float:
    return max((ratio for ratio in ratios if 0 < ratio < math.inf), default=1.0)


def figure(change: Change) -> str:
    measured = percent(relative(change)) if isinstance(change.delta, Measured) else ""
    return f"{next(iter(new_non_finite(change)), measured):>8} "


def user_of(change: Change) -> str:
    """The node that computes with it. For a quantized weight, that is the node that the original fed."""
    users = [old for old, _ in change.sites if old is not None] if is_dequantized(change.delta) else []
    name, op = (users[0].name, users[0].op) if users else ("", "")
    if not users and change.used_by:
        name, op = change.used_by[0]["name"], change.used_by[0]["op"]
    return "" if name == change.name else name if op in name else f"{name} ({op})"


def _flags(change: Change) -> list[Span]:
    spoiled = [f"{count:,} new {word}" for word, count in new_non_finite(change).items()]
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
    text = f"transposed; {text}" if delta.transposed else text
    if delta.max_values is None:
        return [Span(text)]
    amount = (
        f"{'by' if delta.changed == 1 else 'at most by'} {delta.max_abs:.4g} " if math.isfinite(delta.max_abs) else ""
    )
    where = f"at {shape_text(tuple(delta.max_at))}" if delta.max_at else ""
    return [Span(f"{text}, {amount}{where}".rstrip() + ": "), *transition(*delta.max_values)]


def weight_lines(changes: list[Change], width: int, full: bool) -> list[Line]:
    order = ranked(changes)
    most = _scale([relative(change) for change in order])
    if full or len(order) <= _DETAILED:
        return [line for change in order for line in _detailed(change, most, width)]
    lines = _table(order[:_RANKED], most, width)
    if len(order) > _RANKED:
        rest = order[_RANKED:]
        spoiled = sum(map(is_spoiled, rest))
        bound = f", {spoiled} with new NaN or Inf" if spoiled else f", each by at most {percent(relative(rest[0]))}"
        lines.append([Span(f"  and {len(rest):,} more{bound if rest[0].delta else ''}", "dim")])
    return lines + _by_layer(order, width)


def name_of(change: Change) -> str:
    return str((change.old or change.thing)["name"]) or "(the tensor)"


def _detailed(change: Change, most: float, width: int) -> list[Line]:
    user, indent = user_of(change), " " * _MARGIN
    title = [Span(name_of(change), "bold"), Span(f", used by {user}" if user else ""), *_flags(change)]
    lines = wrap(title, width, indent, indent)
    lines[0][:1] = [Span("  " + figure(change)), _bar(relative(change), most), Span(" ")]
    return lines + wrap(movement(change), width, indent, indent)


def _table(changes: list[Change], most: float, width: int) -> list[Line]:
    """Names come first, and whole. The users and the movement get what room is left."""

    def moved(change: Change) -> str:
        delta = change.delta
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
        line = [Span("  " + figure(change)), _bar(relative(change), most), Span(" " + name, "bold")]
        left = room - cells(name) - 2
        if is_aligned:
            line.append(Span(" " * (name_room - cells(name)) + user + " " * (user_room - cells(user))))
        elif cells(user) <= left or left > room // 2:
            line.append(Span("  " + shortened(user, left)))
        has_room = name_room + user_room + move_room <= room + 2
        lines.append(line + (_flags(change) or ([Span(move, "dim")] if has_room else [])))
    return lines


def _layers(paths: list[str]) -> list[str]:
    """The finest cut of the names that gives a short list: up to the first number, or else by depth."""
    steps = [re.findall(r"[/.]?[^/.]+", path)[:-1] or [path] for path in paths]
    numbered = [next((at + 1 for at, step in enumerate(each) if step[-1:].isdigit()), 1) for each in steps]
    for depths in (numbered, *([min(depth, most) for most in numbered] for depth in (3, 2, 1))):
        layers = ["".join(each[:depth]) for each, depth in zip(steps, depths, strict=True)]
        if len(set(layers)) <= _MOST_LAYERS:
            return layers
    return []


def _by_layer(changes: list[Change], width: int) -> list[Line]:
    measured = {change: change.delta for change in changes if isinstance(change.delta, NumbersMoved)}
    users = [user_of(change) for change in measured]
    # Exporters give many weights a mere number, while their users keep the module's path.
    by_user = 2 * sum("/" in user for user in users) > len(users)
    layers = _layers([user if by_user else name_of(change) for change, user in zip(measured, users, strict=True)])
    totals: dict[str, list[float]] = {}
    for delta, layer in zip(measured.values(), layers, strict=False):
        size, moved = delta.old_l2, delta.moved_l2
        total = totals.setdefault(layer or "(others)", [0, 0, 0])
        total[:] = math.hypot(total[0], moved), math.hypot(total[1], size), total[2] + 1
    if not 1 < len(totals) < len(measured):
        return []
    ratios = {layer: moved / size if size else math.inf if moved else 0.0 for layer, (moved, size, _) in totals.items()}
    most = _scale(list(ratios.values()))
    lines = [[Span("  By layer:")]]
    labels = {layer: shortened(layer, max(10, width - _MARGIN - 16)) for layer in ratios}
    for layer in sorted(ratios, key=lambda each: -ratios[each]):
        label = Span(" " + labels[layer].ljust(max(map(len, labels.values()))))
        count = Span(f"  {count_of(int(totals[layer][2]), 'tensor')}", "dim")
        lines.append([Span(f"  {percent(ratios[layer]):>8} "), _bar(ratios[layer], most), label, count])
    return lines
