"""Compare plain data: remainders, notes and the values of attributes."""

from typing import Any, NamedTuple

from protodump.analysis.graph.flow import Flow
from protodump.base.errors import Unreadable
from protodump.compare.changes.difference import Difference, Kind, Target, Unquoted
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.differences.findings import Findings
from protodump.compare.differences.long_values import is_long_list, with_delta
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.graph import Graph
from protodump.model.remainder import Bag, Ref, Remainder
from protodump.model.tensor import Tensor
from protodump.model.text import decode, tensor_text
from protodump.model.types import ValueType


class Scope(NamedTuple):
    """Two paired graphs, in which the names that plain data mentions are looked up."""

    pairing: Pairing
    old: Flow
    new: Flow


class _Resolver:
    """Turns one side's plain data into JSON's types, with the old side's mentions under their new names."""

    def __init__(self, scope: Scope, side: str, category: Category) -> None:
        self._scope, self._side, self._category = scope, side, category
        self.unread: list[NotCompared] = []

    def resolve(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.resolve(value[key]) for key in sorted(value)}
        if type(value) is list and is_long_list(value):
            return value
        if isinstance(value, list):
            items = [self.resolve(item) for item in value]
            return sorted(items, key=repr) if isinstance(value, Bag) else items
        if isinstance(value, Ref):
            return Unquoted(self._mention(value) if self._side == "old" else value.name)
        if isinstance(value, Tensor):
            return self._tensor(value)
        if isinstance(value, ValueType):
            return Unquoted(value)
        if isinstance(value, Graph):
            return Unquoted("graph")
        return decode(value) if isinstance(value, bytes) else value

    def _mention(self, ref: Ref) -> str:
        pairing = self._scope.pairing
        if ref.kind == "function":
            found = pairing.functions.get(ref.name) if ref.name in pairing.old.functions else ref.name
        else:
            found = pairing.counterpart(self._scope.old, ref.name)
        return f"{ref.name} (removed)" if found is None else found

    def _tensor(self, tensor: Tensor) -> Any:
        try:
            tensor.digest()
        except Unreadable as error:
            self.unread.append(NotCompared(self._side, tensor.name or tensor.location, str(error), self._category))
        text = Unquoted(tensor_text(tensor))
        extras = dict(tensor.remainder)
        # The name and notes of an attribute's tensor are metadata. In a remainder, all is of one category.
        if self._category in (Category.OTHER, Category.METADATA):
            extras |= tensor.notes | ({"name": tensor.name} if tensor.name else {})
        return {"tensor": text, **self.resolve(extras)} if extras else text


def resolve_both(findings: Findings, scope: Scope, category: Category, old: Any, new: Any) -> tuple[Any, Any] | None:
    """None if a tensor in either cannot be read, which is then on record as not compared."""
    old_resolver, new_resolver = _Resolver(scope, "old", category), _Resolver(scope, "new", category)
    resolved = old_resolver.resolve(old), new_resolver.resolve(new)
    findings.not_compared += old_resolver.unread + new_resolver.unread
    return None if old_resolver.unread or new_resolver.unread else resolved


def compare_extras(findings: Findings, target: Target, scope: Scope, old: Any, new: Any, prefix: str = "") -> None:
    """The remainders and notes of two parts of a model."""
    if old.remainder or new.remainder:
        compare_plain(findings, Category.OTHER, target, scope, old.remainder, new.remainder, prefix)
    if old.notes or new.notes:
        compare_plain(findings, Category.METADATA, target, scope, old.notes, new.notes, prefix)


def compare_plain(
    findings: Findings,
    category: Category,
    target: Target,
    scope: Scope,
    old: Remainder,
    new: Remainder,
    prefix: str = "",
) -> None:
    for key in sorted(old.keys() | new.keys()):
        resolved = resolve_both(findings, scope, category, old.get(key), new.get(key))
        if resolved is None or resolved[0] == resolved[1]:
            continue
        differences = [("", *resolved)]
        # Metadata is only counted, so there is no need to look inside it.
        if category == Category.OTHER and all(map(_is_nested, resolved)):
            from protodump.compare.differences.nested_data import nested_differences

            differences = nested_differences(*resolved, scope.pairing.old.dialect.entries_may_move)
        for path, before, after in differences:
            difference = Difference(category, Kind.CHANGED, target, f"{prefix}{key}{path}", before, after)
            if category == Category.OTHER and scope.pairing.old.dialect.is_weight_file:
                difference = with_delta(difference)
            findings.differences.append(difference)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and not {dict, list}.isdisjoint(map(type, value)))
