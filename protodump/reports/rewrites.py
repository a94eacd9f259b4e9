"""The words for a group of rewrites: what went, what came, where, and with which settings."""

from collections import Counter
from collections.abc import Hashable

from protodump.compare.changes.change import Edit, Group, Setting
from protodump.compare.changes.difference import Kind, Subject
from protodump.compare.grouping.rewrite_settings import ACTIVATION_SCALE, WIRING
from protodump.model import places
from protodump.model.text import and_more, count_of
from protodump.reports.lines import Span
from protodump.reports.phrases import Wording, in_graph
from protodump.reports.values import arrow, listed, shown

_SPELLED_OUT, _MOST_OPS = 9, 4
_MOST_SHARED, _MOST_ODD, _MOST_VARIANTS, _MOST_PLACES, _MOST_SCALES = 6, 3, 3, 2, 2

Variant = tuple[Setting | None, list[Edit]]  # None where those rewrites do not have it


def rewrite(group: Group, full: bool) -> Wording:
    """Div, Erf, Add, Mul, Mul → Gelu"""
    first = group.edits[0]
    removed, added = first.ops(Kind.REMOVED), first.ops(Kind.ADDED)
    if first.is_whole_layer:
        return _whole_layers(group, Kind.REMOVED if removed else Kind.ADDED)
    if not full:
        removed, added = without_domains(removed, added), without_domains(added, removed)
    if removed and added:
        title = arrow(ops_text(removed), ops_text(added))
    elif first.is_fold:
        title = [Span(ops_text(removed), "red"), Span(" folded into the weights")]
    else:
        title = [Span(f"added {ops_text(added)}", "green")] if added else [Span(f"removed {ops_text(removed)}", "red")]
    tensors = listed([text for kind in (Kind.REMOVED, Kind.ADDED) if (text := _tensors_of(group, kind))])
    shared, odd = _settings(group)
    brought = ([tensors] if tensors else []) + _at_most(shared, None if full else _MOST_SHARED)
    details = [[Span(each, "bold yellow")] for each in _at_most(odd, None if full else _MOST_ODD)]
    remark = [Span(f", with {', '.join(brought)}")] if brought else []
    return Wording(title, [_place(edit) for edit in group.edits], details, remark)


def _at_most(texts: list[str], most: int | None) -> list[str]:
    left = len(texts[most:]) if most else 0
    return [*texts[:most], and_more(left, "setting")] if left > 1 else texts


def without_domains(ops: list[str], others: list[str]) -> list[str]:
    """A runtime's domain is worth its room only where the op has kept its name."""
    taken = {each.rpartition("::")[2] for each in set(others).difference(ops)}
    parts = [op.partition("::") if op.startswith(("com.", "ai.")) else ("", "", op) for op in ops]
    return [f"{domain.rpartition('.')[2]}{mark}{op}" if op in taken else op or domain for domain, mark, op in parts]


def _whole_layers(group: Group, kind: Kind) -> Wording:
    """layers.1 removed (90 nodes, 10,304 parameters)"""
    sizes = count_of(sum(len(edit.ops(kind)) for edit in group.edits), "node")
    sizes += ", " + count_of(sum(edit.parameters[kind] for edit in group.edits), "parameter")
    names = ", ".join(places.fold([_place(edit) for edit in group.edits]))
    return Wording([Span(f"{names} {kind}", "green" if kind == Kind.ADDED else "red"), Span(f" ({sizes})")])


def ops_text(ops: list[str]) -> str:
    counts = Counter(ops)
    is_one_op_many_times = len(counts) == 1 and len(ops) > 3
    if len(ops) <= _SPELLED_OUT and not is_one_op_many_times:
        return ", ".join(ops)
    if len(counts) <= _MOST_OPS:
        return _counted(list(counts.items()))
    commonest = counts.most_common(_MOST_OPS)
    others = len(ops) - sum(count for _, count in commonest)
    return f"{len(ops):,} nodes ({_counted(commonest)} and {count_of(others, 'other')})"


def _counted(ops: list[tuple[str, int]]) -> str:
    return ", ".join(op if count == 1 else f"{count} {op}" for op, count in ops)


def _tensors_of(group: Group, kind: Kind) -> str:
    count = sum(edit.parameters[kind] for edit in group.edits)
    idle = " that only add 0 or multiply by 1" if group.edits[0].has_idle_parameters else ""
    return f"{count_of(count, 'parameter')} {kind}{idle}" if count else ""


def _place(edit: Edit) -> str:
    nodes = [change for change in edit.changes if change.subject == Subject.NODE]
    own = [each for each in nodes if each.kind == Kind.REMOVED] or [each for each in nodes if each.kind == Kind.ADDED]
    return in_graph(own[-1], edit.layer or own[-1].place.label or own[-1].name)


def shared_settings(group: Group) -> list[str]:
    return _settings(group)[0]


def has_odd_settings(group: Group) -> bool:
    return bool(_settings(group)[1])


def what_sets_apart(group: Group, edit: Edit) -> list[str]:
    """num_heads is 2, and 4 in the other 5"""
    found = []
    for key, own in edit.settings.items():
        usual, siblings = max(
            (each for each in _variants(group, key) if edit not in each[1]), key=_size, default=(None, [])
        )
        is_odd = 3 * len(siblings) >= 2 * (len(group.edits) - 1) > 0
        others = "the other one" if len(siblings) == 1 else f"{len(siblings):,} others"
        if own.replaced is not None:
            found.append(f"{own.name} is {shown(own.value)}, in place of {shown(own.replaced)}")
        elif is_odd and own.name == WIRING:
            found.append(f"it is wired differently from {others} of its kind")
        elif is_odd and own.name != ACTIVATION_SCALE:
            found.append(
                f"{own.name} is {shown(own.value)}, and {shown(usual.value) if usual else 'as usual'} in {others}"
            )
    return found


def _size(variant: Variant) -> int:
    return len(variant[1])


def _settings(group: Group) -> tuple[list[str], list[str]]:
    """Those that all its rewrites share, and those in which one stands apart."""
    shared, odd = [], []
    keys = dict.fromkeys(key for edit in group.edits for key in edit.settings)
    settings = [_variants(group, key) for key in keys]
    # Calibration gives each activation a scale of its own, and many of them read best as one range.
    scales = [each for each in settings if _first(each).name == ACTIVATION_SCALE and not _has_one_odd(each)]
    if len(scales) > _MOST_SCALES:
        settings = [each for each in settings if each not in scales]
        shared.append(_range(f"{ACTIVATION_SCALE}s", [each for variants in scales for each in variants if each[0]]))
    for variants in settings:
        first = _first(variants)
        if len(variants) == 1 and first.replaced is None:
            if first.is_notable:
                shared.append(f"{first.name} {shown(first.value)}")
        elif _stands_out(variants, len(group.edits), first):
            odd.append(_apart(first.name, variants, len(group.edits)))
        elif first.is_notable:
            shared.append(_range(first.name, variants))
    return list(dict.fromkeys(shared)), list(dict.fromkeys(odd))


def _variants(group: Group, key: Hashable) -> list[Variant]:
    """The usual one first."""
    found: dict[str, Variant] = {}
    for edit in group.edits:
        setting = edit.settings.get(key)
        found.setdefault(repr(setting and (setting.value, setting.replaced)), (setting, []))[1].append(edit)
    return sorted(found.values(), key=lambda each: (bool(each[0] and each[0].replaced is not None), -len(each[1])))


def _first(variants: list[Variant]) -> Setting:
    return next(each for each, _ in variants if each)


def _has_one_odd(variants: list[Variant]) -> bool:
    return len(variants) == 2 and len(variants[0][1]) > 1


def _stands_out(variants: list[Variant], total: int, first: Setting) -> bool:
    """Some settings differ from layer to layer by nature. One stands out where most siblings agree on another."""
    settings = [each for each, _ in variants if each]
    if any(each.replaced is not None for each in settings):
        return True
    if any(each.is_notable for each in settings):
        return total == 2 or 3 * len(variants[0][1]) >= 2 * total
    return len(variants[0][1]) == total - 1 and (total > 2 or not first.name.startswith("removed"))


def _where(edits: list[Edit]) -> str:
    folded = places.fold([_place(edit) for edit in edits])
    return ", ".join(folded[:_MOST_PLACES]) + (" and elsewhere" if len(folded) > _MOST_PLACES else "")


def _apart(name: str, variants: list[Variant], total: int) -> str:
    """4 × epsilon 1e-12; 1 × 0.01 at layer.1/output, in place of 1e-12"""
    if name == WIRING:
        return f"wired differently from the rest at {_where([edit for _, edits in variants[1:] for edit in edits])}"
    # The odd ones are last, and it is they that must stay.
    kept = variants if len(variants) <= _MOST_VARIANTS else [variants[0], *variants[1 - _MOST_VARIANTS :]]
    parts = []
    for at, (setting, edits) in enumerate(kept):
        count = f"{len(edits):,} × " if total > 1 else ""
        value = "as usual" if setting is None else shown(setting.value)
        before = f", in place of {shown(setting.replaced)}" if setting and setting.replaced is not None else ""
        parts.append(f"{count}{value} at {_where(edits)}{before}" if at else f"{count}{name} {value}{before}")
    return "; ".join(parts)


def _range(name: str, variants: list[Variant]) -> str:
    """QuantizeLinear scale 0.0021 (at blocks.1) to 0.09 (at fc)"""
    numbers = [(each.value, edits) for each, edits in variants if each and isinstance(each.value, int | float)]
    if len(numbers) < len(variants):
        values = [shown(each.value) if each else "as usual" for each, _ in variants]
        return f"{name} {' or '.join(values)}" if len(values) <= _MOST_VARIANTS else f"{len(values):,} values of {name}"
    low, high = (
        f"{value:.4g} (at {_where(edits[:1])})" if isinstance(value, float) else f"{value:.4g}"
        for value, edits in (min(numbers, key=_value), max(numbers, key=_value))
    )
    return f"{name} {low} to {high}"


def _value(number: tuple[float, list[Edit]]) -> float:
    return number[0]
