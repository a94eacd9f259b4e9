"""The names by which a pattern can mean a node, a tensor, an attribute or a property."""

from collections.abc import Iterable, Iterator

from protodump.analysis.analysis import Analysis
from protodump.analysis.weights import Weight
from protodump.compare.changes import Site
from protodump.model.remainder import PROPERTY_PREFIX


def node_names(sites: Iterable[Site]) -> list[str]:
    return [vertex.name for site in sites for vertex in site if vertex]


def tensor_names(weights: Iterable[Weight | None], users: Iterable[Site]) -> tuple[list[str], list[list[str]]]:
    """Its own, and those of each of its users."""
    return [each.name for each in weights if each], [node_names([site]) for site in users]


def attribute_names(op: str, attribute: str) -> list[str]:
    return [attribute, f"{op}.{attribute}"]


def all_names(side: Analysis, option: str) -> Iterator[str]:
    """All that the patterns of one option could match in a model."""
    vertices = [vertex for flow in side.all_flows() for vertex in flow.vertices]
    nodes = [(vertex, vertex.node) for vertex in vertices if vertex.node]
    if option == "ignore_nodes":
        yield from node_names((None, vertex) for vertex in vertices)
    elif option == "ignore_tensors":
        yield from tensor_names(side.weights, [])[0]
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
