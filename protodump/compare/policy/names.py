"""The names by which a pattern can mean a node, a tensor, an attribute or a property."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import Path, repeat_of, shared_path
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.difference import Site
from protodump.compare.nodes.paired_nodes import Sides
from protodump.model.dialect import Dialect
from protodump.model.remainder import PROPERTY_PREFIX
from protodump.model.tokenizer import field_names, path_of


@lru_cache(4096)
def layer_names(path: Path) -> list[str]:
    """Of a layer and those around it: whole, and from the numbered one on; with slashes, and with dots."""
    starts = {0, max(0, len(repeat_of(path)) - 1)}
    return [mark.join(path[start:end]) for start in starts for end in range(start + 1, len(path) + 1) for mark in "/."]


def node_names(sides: Sides, sites: Iterable[Site]) -> list[str]:
    vertices = [vertex for site in sites for vertex in site if vertex]
    paths = [sides.side_of(each.flow).layers.of_node(each) for each in vertices]
    return [*(each.name for each in vertices), *(name for path in paths for name in layer_names(path))]


def tensor_names(
    sides: Sides, weights: Iterable[Weight | None], users: Sequence[Site]
) -> tuple[list[str], list[list[str]]]:
    """Its own, and those of each of its users. One that several layers share lies in none of them."""
    names = []
    for at, (side, weight) in enumerate(zip((sides.old, sides.new), weights, strict=True)):
        paths = [side.layers.of_node(vertex) for site in users if (vertex := site[at])]
        if weight is not None:
            names += [weight.name, *layer_names(shared_path(paths) if paths else side.layers.of_weight(weight))]
    return names, [node_names(sides, [site]) for site in users]


def attribute_names(op: str, attribute: str) -> list[str]:
    return [attribute, f"{op}.{attribute}"]


def property_names(field: str, dialect: Dialect) -> list[str]:
    """All that a file of weights holds beside them counts as its properties."""
    if field.startswith(PROPERTY_PREFIX):
        name = field.removeprefix(PROPERTY_PREFIX)
        return _with_holders(name) if dialect.nests_properties else [name]
    return _with_holders(field) if dialect.is_weight_file else []


def _with_holders(path: str) -> list[str]:
    steps = re.split(r"(?=[.\[])", path)
    return ["".join(steps[:end]) for end in range(1, len(steps) + 1)]


def _fields(plain: Any, path: str) -> Iterator[str]:
    yield path
    if isinstance(plain, dict):
        yield from (field for key, each in plain.items() for field in _fields(each, f"{path}.{key}"))
    elif isinstance(plain, list) and plain and isinstance(plain[0], dict):
        yield from (field for at, each in enumerate(plain) for field in _fields(each, f"{path}[{at}]"))


def all_names(side: Analysis, option: str) -> Iterator[str]:
    """All that the patterns of one option could match in a model."""
    vertices = [vertex for flow in side.all_flows for vertex in flow.vertices]
    nodes = [(vertex, vertex.node) for vertex in vertices if vertex.node]
    if option == "ignore_nodes":
        yield from (vertex.name for vertex in vertices)
        yield from (name for path in side.layers.node_counts for name in layer_names(path))
    elif option in ("ignore_tensors", "frozen", "max_error"):
        if option != "ignore_tensors":
            learning = (v for v, node in nodes if any(side.ops.is_learned(v, each, each) for each in node.attributes))
            yield from (vertex.name for vertex in learning)
        yield from (name for each in side.weights for name in (each.name, *layer_names(side.layers.of_weight(each))))
    elif option == "ignore_attributes":
        for vertex, node in nodes:
            for name in (
                *(each.name for each in node.attributes),
                *side.defaults(vertex),
                *node.remainder,
                *node.notes,
            ):
                yield from attribute_names(vertex.op, name)
    else:
        holders = [side.model, *side.model.graphs(), *(node for _, node in nodes), *(w.tensor for w in side.weights)]
        keys = [key for holder in holders for key in (*holder.remainder, *holder.notes)]  # type: ignore[attr-defined]
        yield from (key.removeprefix(PROPERTY_PREFIX) for key in keys if key.startswith(PROPERTY_PREFIX))
        if side.dialect.is_weight_file or side.dialect.nests_properties:
            for key, plain in (side.model.remainder | side.model.notes).items():
                yield from (name for field in _fields(plain, key) for name in property_names(field, side.dialect))
            yield from side.model.files or ()
            for place, tokenizer in side.model.tokenizers.items():
                yield from (path_of(place, field) for field in ("", *field_names(tokenizer)))
