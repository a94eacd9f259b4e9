"""What a broken rule is reported as."""

from enum import auto
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import text_of
from protodump.analysis.graph.weight import Weight
from protodump.base.words import Word


class Rule(Word):
    """In the order of a report. Those that are options have the option's name."""

    PRESENT = auto()
    FINITE = auto()
    CONNECTED = auto()
    KNOWN_OPS = "known-ops"
    FROZEN = auto()
    MAX_ERROR = "max-error"
    MAX_KL = "max-kl"
    MAX_SIZE = "max-size"
    MAX_PARAMETERS = "max-parameters"
    MAX_OPSET = "max-opset"
    ALLOW_OPS = "allow-ops"
    DENY_OPS = "deny-ops"


class Finding(NamedTuple):
    rule: Rule
    message: str  # the same for all that break the rule in the same way
    name: str = ""  # of the node or tensor
    layer: str = ""
    detail: str = ""  # what is particular to this one
    relative_l2: float | None = None  # for a weight that moved


class Unchecked(NamedTuple):
    """A part that a rule covers, and that could not be looked at."""

    name: str
    reason: str


def at_node(side: Analysis, vertex: Vertex, rule: Rule, message: str, detail: str = "") -> Finding:
    name = f"{vertex.flow.path} > {vertex.name}" if vertex.flow.path else vertex.name
    return Finding(rule, message, name, text_of(side.layers.of_node(vertex)), detail)


def at_weight(side: Analysis, weight: Weight, rule: Rule, message: str, detail: str = "") -> Finding:
    return Finding(rule, message, weight.name, text_of(side.layers.of_weight(weight)), detail)
