"""Compare plain data: remainders, notes and the values of attributes."""

from collections.abc import Iterator
from typing import Any

from protodump.base.errors import Unreadable
from protodump.compare.changes import Bare, NotCompared
from protodump.compare.differences.findings import Findings, Subject
from protodump.compare.pairing.models import Pairing
from protodump.model.flow import Constant, Edge, Flow
from protodump.model.graph import Graph
from protodump.model.remainder import Bag, Ref, Remainder
from protodump.model.tensor import Tensor
from protodump.model.text import decode, tensor_text
from protodump.model.types import ValueType

Scopes = tuple[Flow, Flow]
# DeepDiff is slow on large data, so that is narrowed down to its unequal parts first.
_MAX_DEEP_TEXT = 20_000


def find(flow: Flow, name: str) -> Edge | Constant | None:
    while (found := flow.definitions.get(name)) is None and flow.holder is not None:
        flow = flow.holder.flow
    return found


def counterpart(pairing: Pairing, flow: Flow, name: str) -> str | None:
    """What an old value is called in the new model. A name that names nothing stays as it is."""
    found = find(flow, name)
    if found is None:
        return name
    if isinstance(found, Constant):
        return pairing.constants[found].value_name if found in pairing.constants else None
    partner = pairing.forward.get(found.source)
    if partner is None or not isinstance(found.port, int) or found.port >= len(partner.outputs):
        return None
    return partner.outputs[found.port] or None


class Resolver:
    """Turns one side's plain data into JSON's types, with the old side's mentions under their new names."""

    def __init__(self, findings: Findings, side: str, flow: Flow, category: str) -> None:
        self._findings, self._side, self._flow, self._category = findings, side, flow, category
        self.unread = False

    def resolve(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.resolve(value[key]) for key in sorted(value)}
        if isinstance(value, list):
            items = [self.resolve(item) for item in value]
            return sorted(items, key=repr) if isinstance(value, Bag) else items
        if isinstance(value, Ref):
            return Bare(self._mention(value) if self._side == "old" else value.name)
        if isinstance(value, Tensor):
            return self._tensor(value)
        if isinstance(value, ValueType):
            return Bare(value)
        if isinstance(value, Graph):
            return Bare("graph")
        return decode(value) if isinstance(value, bytes) else value

    def _mention(self, ref: Ref) -> str:
        pairing = self._findings.pairing
        if ref.kind == "function":
            found = pairing.functions.get(ref.name) if ref.name in pairing.old.functions else ref.name
        else:
            found = counterpart(pairing, self._flow, ref.name)
        return f"{ref.name} (removed)" if found is None else found

    def _tensor(self, tensor: Tensor) -> Any:
        try:
            tensor.digest()
        except Unreadable as error:
            self.unread = True
            self._findings.not_compared.append(
                NotCompared(self._side, tensor.name or tensor.location, str(error), self._category)
            )
        text = Bare(tensor_text(tensor))
        extras = dict(tensor.remainder)
        # The name and notes of an attribute's tensor are metadata. In a remainder, all is of one category.
        if self._category in ("other", "metadata"):
            extras |= tensor.notes | ({"name": tensor.name} if tensor.name else {})
        return {"tensor": text, **self.resolve(extras)} if extras else text


def resolve_both(findings: Findings, scopes: Scopes, category: str, old: Any, new: Any) -> tuple[Any, Any] | None:
    """None if a tensor in either cannot be read, which is then on record as not compared."""
    ours, theirs = (Resolver(findings, "old", scopes[0], category), Resolver(findings, "new", scopes[1], category))
    resolved = ours.resolve(old), theirs.resolve(new)
    return None if ours.unread or theirs.unread else resolved


def compare_extras(findings: Findings, subject: Subject, scopes: Scopes, old: Any, new: Any, prefix: str = "") -> None:
    """The remainders and notes of two parts of a model."""
    if old.remainder or new.remainder:
        compare_plain(findings, "other", subject, scopes, (old.remainder, new.remainder), prefix)
    if old.notes or new.notes:
        compare_plain(findings, "metadata", subject, scopes, (old.notes, new.notes), prefix)


def compare_plain(
    findings: Findings, category: str, subject: Subject, scopes: Scopes, both: tuple[Remainder, Remainder], prefix: str
) -> None:
    old, new = both
    for key in sorted(old.keys() | new.keys()):
        resolved = resolve_both(findings, scopes, category, old.get(key), new.get(key))
        if resolved is not None and resolved[0] != resolved[1]:
            for path, before, after in differing_paths(*resolved) if category == "other" else [("", *resolved)]:
                findings.add(category, "changed", subject, f"{prefix}{key}{path}", before, after)


def differing_paths(old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    """Where two unequal values differ, as paths such as `.nodes[3].name`. There is always at least one."""
    if type(old) is not type(new) or not isinstance(old, dict | list) or _is_flat_list(old) or _is_flat_list(new):
        yield "", old, new
    elif len(repr(old)) + len(repr(new)) < _MAX_DEEP_TEXT:
        yield from deep_differences(old, new) or [("", old, new)]
    else:
        ours, theirs = (each if isinstance(each, dict) else dict(enumerate(each)) for each in (old, new))
        for key in sorted(ours.keys() | theirs.keys()):
            if ours.get(key) != theirs.get(key) or (key in ours) != (key in theirs):
                for path, before, after in differing_paths(ours.get(key), theirs.get(key)):
                    yield _step(key) + path, before, after


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)


def _step(key: str | int) -> str:
    return f"[{key}]" if isinstance(key, int) else f".{key}"


def deep_differences(old: Any, new: Any) -> list[tuple[str, Any, Any]]:
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    options: Any = {"ignore_private_variables": False, "threshold_to_diff_deeper": 0, "zip_ordered_iterables": True}
    tree = DeepDiff(old, new, view="tree", **options)
    found = []
    for levels in tree.values():
        for level in levels:
            steps = level.path(output_format="list")
            before, after = (None if each is notpresent else each for each in (level.t1, level.t2))
            found.append((steps, before, after))
    found.sort(key=lambda each: [(isinstance(step, str), step) for step in each[0]])
    return [("".join(map(_step, steps)), before, after) for steps, before, after in found]
