"""The list of a model's tensors, and finding some in it."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import is_generated, text_of
from protodump.analysis.graph.weight import Weight
from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.model.text import count_of, escape, size_text
from protodump.printers.tables import table


def all_tensors(side: Analysis) -> list[Weight]:
    """In the order of the file."""
    order = {tensor: at for at, (_, tensor) in enumerate(side.model.tensors())}
    return sorted(side.weights, key=lambda each: order.get(each.tensor, 0))


def find_tensors(side: Analysis, name: str) -> list[Weight]:
    """By the first of these that finds any: the whole name, a node, a layer, a pattern, part of a name."""
    model, weights = side.model, all_tensors(side)
    for is_meant in (lambda each: each.name == name, lambda each: name in _aliases(each)):
        if found := list(filter(is_meant, weights)):
            if len(found) > 1:
                model.warnings.append(f"{model.label}: {len(found)} tensors are named {name!r}; this is the first")
            return found[:1]
    steps, part = _steps(name), name.lower()
    tests: list[Callable[[Weight], bool]] = [
        lambda each: any(user.name == name for user in _users(each)),
        lambda each: steps in _steps(text_of(side.layers.of_weight(each))) or steps in _steps(each.name),
        lambda each: fnmatchcase(each.name, name.replace("[", "[[]")),
        lambda each: part in each.name.lower() or part in text_of(side.layers.of_weight(each)).lower(),
        lambda each: any(part in user.name.lower() for user in _users(each)),
    ]
    if name.strip("./"):
        for is_meant in tests:
            if found := list(filter(is_meant, weights)):
                # Of a layer, people mean its weights, and not its sizes and scales.
                return [each for each in found if side.is_parameter(each)] or found
    if model.unread:
        raise ProtodumpError(
            f"{model.label}: {name!r} may be among what was not read: {'; '.join(model.unread.values())}"
        )
    hint = suggestion(name, [each.name for each in weights])
    raise ProtodumpError(
        f"{model.label} has no tensor {name!r}; {hint if hint.endswith('?') else 'omit NAME for the list'}"
    )


def _aliases(weight: Weight) -> list[str]:
    """A variable's name in the graph, or the name or output of the node that holds it."""
    return [*filter(None, [weight.tensor.held_by]), *([weight.node.name, *weight.node.outputs] if weight.node else ())]


def _steps(name: str) -> str:
    return f".{name.replace('/', '.').strip('.')}."


def _users(weight: Weight) -> list[Vertex]:
    """Also those that get it through a node that only casts or dequantizes it."""
    direct = [user for user, _ in weight.uses]
    return [*direct, *(user for each in direct if not each.sources() for user, _ in each.uses)]


def brief_data(side: Analysis, weight: Weight) -> dict[str, Any]:
    tensor = weight.tensor
    data = {"name": tensor.name, "dtype": tensor.dtype, "shape": tensor.shape, "bytes": tensor.nominal_bytes}
    users = [{"name": user.name, "op": user.op} for user in dict.fromkeys(user for user, _ in weight.uses)]
    return data | {"layer": text_of(side.layers.of_weight(weight)), "used_by": users}


def list_lines(side: Analysis, weights: list[Weight], name: str | None) -> Iterator[str]:
    matching = "" if name is None else f" match {name!r}; name one for its values"
    yield escape(f"{side.model.label}: {count_of(len(weights), 'tensor')}{matching}") + "\n"
    layers = [text_of(side.layers.of_weight(each)) if is_generated(each.name) else "" for each in weights]
    rows = [
        [each.name, str(each.tensor.type), size_text(each.tensor.nominal_bytes), layer]
        for each, layer in zip(weights, layers, strict=True)
    ]
    yield from table(rows, "<<><")
