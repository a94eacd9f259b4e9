"""The types of a model's values: declared, or else inferred."""

from collections.abc import Callable, Iterator

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Flow
from protodump.analysis.graph.ops import Ops, types_or_none
from protodump.model.types import Dim, ValueType

Types = dict[Flow, dict[str, ValueType]]


def value_types(models: list[Analysis]) -> Types:
    """For showing. Inference runs for all the models at once."""
    waits = [each.inferred for each in models]
    types: Types = {}
    for model, wait in zip(models, waits, strict=True):
        inferred = types_or_none(wait())
        for flow in model.all_flows:
            known = inferred.get(flow.graph, {}) | flow.declared_types()
            types[flow] = {name: for_display(each, model.ops) for name, each in known.items()}
    return types


def for_display(value_type: ValueType, ops: Ops) -> ValueType:
    """Inference numbers its symbols as it goes, so they would all shift with any edit. They show as unknown."""
    if not value_type.shape:
        return value_type
    shape = (None if isinstance(dim, str) and ops.is_generated_symbol(dim) else dim for dim in value_type.shape)
    return value_type._replace(shape=tuple(shape))


def contradicts(old: ValueType | None, new: ValueType | None) -> bool:
    """Whether they differ in something that both know."""
    if old is None or new is None:
        return False
    if old.kind != new.kind or (old.dtype and new.dtype and old.dtype != new.dtype):
        return True
    if old.shape is not None and new.shape is not None:
        if len(old.shape) != len(new.shape):
            return True
        if any(a is not None and b is not None and a != b for a, b in zip(old.shape, new.shape, strict=True)):
            return True
    return contradicts(old.element, new.element)


def dims(value_type: ValueType | None) -> Iterator[Dim]:
    while value_type is not None:
        yield from value_type.shape or ()
        value_type = value_type.element


def named_dims(types: list[ValueType | None]) -> set[str]:
    return {dim for each in types for dim in dims(each) if isinstance(dim, str)}


def map_dims(value_type: ValueType | None, change: Callable[[str], Dim]) -> ValueType | None:
    if value_type is None or not any(isinstance(dim, str) for dim in dims(value_type)):
        return value_type
    shape = value_type.shape and tuple(change(dim) if isinstance(dim, str) else dim for dim in value_type.shape)
    return value_type._replace(shape=shape, element=map_dims(value_type.element, change))
