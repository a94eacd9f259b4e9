"""The settings that come and go with a rewrite's nodes. A bug often shows in nothing else.

old: … Add(x, 1e-12) …        LayerNormalization brings an epsilon, and the Add had another.
new: LayerNormalization epsilon=0.01
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.attributes import attribute_key, by_name
from protodump.analysis.graph.flow import Constant, Edge, Vertex
from protodump.compare.changes.change import Edit, Setting
from protodump.compare.changes.difference import Unquoted
from protodump.compare.grouping.naming import nodes_of
from protodump.compare.weights.pairing import Pairing
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.text import attribute_value, decode, small_values

WIRING, ACTIVATION_SCALE = "wiring", "activation scale"
_MOST_NODES, _MOST_VALUES = 200, 8
_SHOWN = (AttributeKind.FLOAT, AttributeKind.INT, AttributeKind.BOOL, AttributeKind.STRING, AttributeKind.SYMBOL)


class _RewriteNodes(NamedTuple):
    analysis: Analysis
    nodes: list[Vertex]
    constants: list[tuple[Vertex, int, Any]]  # the small ones, with where each is read

    def scalars(self, ops: tuple[str, ...]) -> list[tuple[str, float]]:
        return [(user.op, value) for user, _, value in self.constants if user.op in ops and isinstance(value, float)]


def settings_of(pairing: Pairing, edit: Edit) -> dict[Hashable, Setting]:
    """By keys that are the same for its siblings. What folded nodes had is compared as weights."""
    folded = pairing.followed.nodes
    sides = zip((pairing.old, pairing.new), nodes_of(edit.changes), strict=True)
    old, new = (_side(side, [each for each in nodes if each not in folded]) for side, nodes in sides)
    if len(old.nodes) + len(new.nodes) > _MOST_NODES:
        return {}
    # The node that took others in has its own settings still.
    kin = [each for each in nodes_of(edit.changes)[0] if each in folded]
    found: dict[Hashable, Setting] = {}
    for is_new, own, other in ((True, new, old._replace(nodes=old.nodes + kin)), (False, old, new)):
        numbers = _numbered(own.nodes)
        for vertex in own.nodes:
            found |= {(is_new, numbers[vertex], each.name): each for each in _attributes(own, other, vertex, is_new)}
        known = [value for _, _, value in other.constants]
        for vertex, slot, value in own.constants:
            is_scale = own.analysis.ops.is_scale(vertex, slot)
            # Each activation has a scale of its own, so only a new one is worth a word.
            if is_scale and not (is_new and isinstance(value, float) and value not in other.analysis.scales):
                continue
            is_notable = is_new and value not in known and isinstance(value, float)
            prefix = "" if is_new else "removed "
            name = ACTIVATION_SCALE if is_scale else f"{prefix}{_short(vertex.op)} input {slot}"
            found[is_new, numbers[vertex], slot] = Setting(name, value, is_notable)
    return found | {WIRING: Setting(WIRING, _wiring(new), is_notable=False)}


def _side(side: Analysis, nodes: list[Vertex]) -> _RewriteNodes:
    constants = []
    for vertex in nodes:
        for slot, operand in enumerate(vertex.inputs):
            weight = side.constants[operand] if isinstance(operand, Constant) else None
            if weight and not (side.is_parameter(weight) or weight.tensor in side.quantization_tensors):
                value = small_values(weight.tensor, _MOST_VALUES)
                if value is not None:
                    constants.append((vertex, slot, value))
    return _RewriteNodes(side, nodes, constants)


def _numbered(nodes: list[Vertex]) -> dict[Vertex, tuple[str, int]]:
    seen: Counter[str] = Counter()
    numbers = {}
    for vertex in nodes:
        seen[vertex.op] += 1
        numbers[vertex] = vertex.op, seen[vertex.op]
    return numbers


def _short(op: str) -> str:
    return op.rpartition(":")[2]


def _attributes(own: _RewriteNodes, other: _RewriteNodes, vertex: Vertex, is_new: bool) -> Iterator[Setting]:
    assert vertex.node is not None
    ops = own.analysis.ops
    # A fused op is named after what it took in: FusedConv, SkipLayerNormalization. Casts come and go on their own.
    kin = [each for each in other.nodes if _short(each.op) in _short(vertex.op) or _short(vertex.op) in _short(each.op)]
    counterpart = kin[0] if len(kin) == 1 and not ops.only_casts(vertex) else None
    is_incidental = ops.only_casts(vertex) and not all(map(ops.only_casts, own.nodes))
    for name, attribute in by_name(vertex.node.attributes).items():
        if attribute.kind.item not in _SHOWN or attribute.value is None or name.startswith("_"):
            continue
        if ops.restates_size(vertex, name) or (counterpart and ops.restates_size(counterpart, name)):
            continue
        value = _value_of(attribute)
        is_default = own.analysis.is_default(vertex, attribute)
        # One that stands for a constant is worth saying even at its default, unless that is to do nothing.
        is_telling = not is_default or (bool(ops.replaced_by(name)) and value != 1)
        if counterpart and (known := _against(other.analysis, counterpart, attribute, is_new, is_default)) is not None:
            yield from known
        elif (scalar := _other_scalar(own, other, name, value)) is not None and is_telling:
            yield _in_place_of(name, value, scalar, is_new)
        elif is_new and is_telling:
            yield Setting(name, value, is_notable=value != 0 and not is_incidental)
        elif not is_default:
            yield Setting(f"removed {name}", value, is_notable=False)


def _against(
    side: Analysis, vertex: Vertex, attribute: Attribute, is_new: bool, is_default: bool
) -> list[Setting] | None:
    """What there is to say of an attribute beside the other side's node. None if that node knows nothing of it."""
    name, value = attribute.name, _value_of(attribute)
    stated = by_name(vertex.attributes).get(name)
    theirs = stated or side.defaults(vertex).get(name)
    if stated and not is_new:
        return []  # The new node has said it.
    if theirs is None:
        if side.is_default(vertex, attribute):
            return []
        is_dropped = not (is_new or is_default) and isinstance(value, list)
        return [Setting(name, Unquoted("(none)"), replaced=value)] if is_dropped else None
    if attribute_key(theirs) != attribute_key(attribute):
        return [_in_place_of(name, value, _value_of(theirs), is_new)]
    return [Setting(name, value)] if is_new and isinstance(value, float) and value != 1 else []


def _value_of(attribute: Attribute) -> Any:
    value = attribute_value(attribute)
    if isinstance(value, bytes):
        return Unquoted(decode(value))
    return float(f"{value:.8g}") if isinstance(value, float) else value


def _in_place_of(name: str, own: Any, others: Any, is_new: bool) -> Setting:
    return Setting(name, own, replaced=others) if is_new else Setting(name, others, replaced=own)


def _other_scalar(own: _RewriteNodes, other: _RewriteNodes, name: str, value: Any) -> float | None:
    """The one constant that does this attribute's work on the other side, if it has another value."""
    scalars = other.scalars(own.analysis.ops.replaced_by(name)) if isinstance(value, float) else []
    if len(scalars) != 1:
        return None
    op, scalar = scalars[0]
    scalar = float(f"{1 / scalar:.8g}") if op == "Div" and scalar else scalar
    return None if math.isclose(scalar, value, rel_tol=1e-3) else scalar


def _wiring(side: _RewriteNodes) -> Hashable:
    """Equal for siblings whose added nodes are connected alike."""
    numbers = _numbered(side.nodes)
    found = []
    for vertex in side.nodes:
        sources = [
            str(numbers.get(each.source)) if isinstance(each, Edge) else type(each).__name__ for each in vertex.inputs
        ]
        found.append((numbers[vertex], *(sorted(sources) if side.analysis.ops.is_commutative(vertex) else sources)))
    return tuple(sorted(found)) if len(found) > 1 else ()
