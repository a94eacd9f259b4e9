"""What the static pairing says about values: which old one a new one should equal, whatever they hold."""

from typing import NamedTuple

from protodump.analysis.graph.flow import Edge, Vertex
from protodump.analysis.graph.step import FOLDED
from protodump.compare.weights.pairing import Pairing


class Hint(NamedTuple):
    names: list[str]  # old values, the likeliest first
    is_firm: bool  # its maker and its users all point to one
    by_maker: str | None = None  # this one should have its shape too


def hints_of(pairing: Pairing) -> dict[str, Hint]:
    """By the name of the new value."""
    by_maker: dict[str, str] = {}
    by_users: dict[str, dict[str, None]] = {}
    pairs = [(old, new) for old, new in pairing.forward.items() if old.flow.is_main and new.flow.is_main]
    for old, new in pairs:
        by_maker |= dict(zip(new.outputs, old.outputs, strict=False))
        operands = zip(old.inputs, new.inputs, strict=False)
        edges = [(before, after) for before, after in operands if isinstance(before, Edge) and isinstance(after, Edge)]
        if _were_operands_swapped(pairing, old, new):
            edges = [(edges[0][0], edges[1][1]), (edges[1][0], edges[0][1])]
        if not pairing.old.ops.reads_only_shape(old):
            for before, after in edges:
                by_users.setdefault(after.value_name, {})[before.value_name] = None
    for old, new in _first_anchors(pairing):
        if (first := _first_edge(pairing, old)) and (second := _first_edge(pairing, new)):
            by_users.setdefault(second.value_name, {})[first.value_name] = None
    found = {}
    for name in by_maker.keys() | by_users.keys():
        names = list(dict.fromkeys([*by_users.get(name, ()), *filter(None, [by_maker.get(name)])]))
        found[name] = Hint(names, len(names) == 1 and name in by_maker and name in by_users, by_maker.get(name))
    return found


def folded_values(pairing: Pairing) -> tuple[set[str], set[str]]:
    """By side, those between a layer and the norm that the other side has folded into it. They can have no partner."""
    found = set[str](), set[str]()
    for link in pairing.followed.links:
        if link.step.kind == FOLDED.kind:
            for names, form in zip(found, (link.old, link.new), strict=True):
                users = {user for weight in form.weights for user, _ in weight.uses}
                inner = [vertex for vertex in users if vertex.uses and users.issuperset(u for u, _ in vertex.uses)]
                names.update(name for vertex in inner for name in vertex.outputs)
    return found


def _first_anchors(pairing: Pairing) -> list[tuple[Vertex, Vertex]]:
    """Nodes that compute with one weight read the same values, unless one of them has had another weight first."""
    anchors = [(old, new) for (old, *_), (new, *_) in pairing.followed.anchors]
    earliest: dict[Vertex, int] = {}
    for one, other in (*anchors, *(each[::-1] for each in anchors)):
        earliest[one] = min(other.index, earliest.get(one, other.index))
    return [(old, new) for old, new in anchors if (earliest[old], earliest[new]) == (new.index, old.index)]


def _were_operands_swapped(pairing: Pairing, old: Vertex, new: Vertex) -> bool:
    olds, news = old.sources(), new.sources()
    if not (len(olds) == len(news) == len(old.inputs) == len(new.inputs) == 2) or olds[0] is olds[1]:
        return False
    return pairing.forward.get(olds[0]) is news[1] or pairing.forward.get(olds[1]) is news[0]


def _first_edge(pairing: Pairing, vertex: Vertex) -> Edge | None:
    plumbing = pairing.side_of(vertex.flow).plumbing
    return next((each for each in vertex.inputs if isinstance(each, Edge) and each.source not in plumbing), None)
