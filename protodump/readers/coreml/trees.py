"""The trees of an ensemble. They are what it learned, so they are compared as weights."""

from typing import Any

from protodump.analysis.graph.attributes import plain_key
from protodump.analysis.graph.forests import DecisionTree, Forest, Split
from protodump.model.graph import Attribute, AttributeKind, Node
from protodump.model.remainder import Remainder

TREES = "trees"


def as_attribute(nodes: list[Remainder]) -> Attribute:
    """They refer to each other by number, so their order is no change."""
    return Attribute(TREES, AttributeKind.PLAIN, sorted(nodes, key=_place))


def _place(fields: Remainder) -> tuple[int, int]:
    return int(fields.get("treeId", 0)), int(fields.get("nodeId", 0))


def forest(node: Node) -> Forest | None:
    nodes: Any = next((each.value for each in node.attributes if each.name == TREES), None)
    found: Forest = {}
    try:
        for fields in nodes:
            (number, at), rest = _place(fields), dict(fields)
            tree = found.setdefault(number, DecisionTree({}, {}))
            if fields.get("nodeBehavior") == "LeafNode":
                tree.leaves[at] = plain_key(fields)
            else:
                feature, threshold = int(rest.pop("branchFeatureIndex", 0)), float(rest.pop("branchFeatureValue", 0))
                tree.splits[at] = Split(feature, threshold, plain_key(rest))
    except (AttributeError, TypeError, ValueError):
        # There are no trees, or a snapshot of them was edited.
        return None
    return found
