"""What the nodes that read an input say of the values that it may have."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Edge, Operand, Vertex
from protodump.model.text import small_values
from protodump.run.feeding.ports import Port, tensor_type_of

# By op: an input that holds indices, and the one that holds their table.
_LOOKUPS = {
    "EMBEDDING_LOOKUP": {0: 1},
    "GATHER": {1: 0},
    "Gather": {1: 0},
    "GatherBlockQuantized": {1: 0},
    "EmbedLayerNormalization": {0: 2, 1: 4, 8: 3},
    "QEmbedLayerNormalization": {0: 2, 1: 4},
}
_PASSING = {"Abs", "Add", "Cast", "Clip", "Concat", "Expand", "Flatten", "Gather", "Identity", "Max", "Min", "Pad"}
_PASSING |= {"Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze", "Where", "ArrayFeatureExtractor"}
_PASSING |= {"CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE"}
_CATEGORIES = ("keys_", "cats_", "string_vocabulary", "int64_vocabulary", "pool_strings")
_MOST_WALKED = 256


class LookupTable(NamedTuple):
    rows: int
    constant: Constant | None


def readers(port: Port) -> Iterator[tuple[Vertex, int]]:
    """The nodes that its values reach, also when rearranged or inside a function."""
    for side, start in zip(port.sides, port.both, strict=True):
        if not start:
            continue
        pending = [start]
        for vertex in pending:
            if len(pending) >= _MOST_WALKED:
                break
            for user, slot in vertex.uses:
                yield user, slot
                op = _op(user)
                if op in _PASSING and slot not in _LOOKUPS.get(op, ()) and user not in pending:
                    pending.append(user)
                pending += [each for callee in side.callees(user) for each in callee.inputs[slot : slot + 1]]


def _op(vertex: Vertex) -> str:
    return vertex.node.op if vertex.node else ""


def _attribute(vertex: Vertex, name: str, default: int) -> int:
    stated = (attribute.value for attribute in vertex.attributes if attribute.name == name)
    return next((value for value in stated if isinstance(value, int)), default)


def _stored(side: Analysis, operand: Operand) -> Constant | None:
    """The constant behind an operand, through casts, dequantizing and a function's arguments."""
    for _ in range(_MOST_WALKED):
        if not isinstance(operand, Edge):
            return operand
        source = operand.source
        callers = side.callers.get(source.flow, []) if source.kind == "input" else []
        if callers:
            operand = callers[0].operand(source.flow.inputs.index(source))
        elif _op(source) in ("Cast", "DEQUANTIZE", "DequantizeLinear", "Identity"):
            operand = source.operand(0)
        else:
            break
    return None


def tables(port: Port) -> list[LookupTable]:
    """Those that it indexes."""
    found = []
    for user, slot in readers(port):
        side, at = port.side_of(user), _LOOKUPS.get(_op(user), {}).get(slot)
        if at is not None and (table := _stored(side, user.operand(at))):
            shape, axis = table.tensor.shape, _attribute(user, "axis", _attribute(user, "gather_axis", 0))
            if -len(shape) <= axis < len(shape) and shape[axis] > 0:
                found.append(LookupTable(shape[axis], table))
        elif (_op(user), slot) == ("OneHot", 0) and (depth := _stored(side, user.operand(1))):
            size = small_values(depth.tensor, 1)
            size = size[0] if isinstance(size, list) and size else size
            if isinstance(size, int | float) and 1 <= size < 1 << 31:
                found.append(LookupTable(int(size), None))
    return found


def size_needed(port: Port, axis: int) -> list[int]:
    """That of the channels which a weight expects, where the input goes straight to it."""
    found = []
    for vertex in port.vertices:
        rank = len(tensor_type_of(vertex).shape or ())
        for user, slot in vertex.uses:
            side = port.side_of(user)
            weight = _stored(side, user.operand(1)) if slot == 0 else None
            shape = weight.tensor.shape if weight else ()
            in_axis = side.ops.usage(user, 1, len(shape)).in_axis
            if (
                in_axis is not None
                and _op(user) in ("Conv", "ConvTranspose", "Gemm", "MatMul")
                and axis == (1 if "Conv" in user.op else rank - 1)
            ):
                found.append(shape[in_axis] * (_attribute(user, "group", 1) if in_axis else 1))
    return [each for each in found if each > 0]


def categories(port: Port) -> list[Any]:
    """The words or numbers that its encoders know."""
    attributes = (each for user, _ in readers(port) if user.node for each in user.node.attributes)
    lists = (each.value for each in attributes if each.name.startswith(_CATEGORIES) and isinstance(each.value, list))
    return [value for each in lists for value in each]


def is_counted(port: Port) -> bool:
    """Whether a node takes a mask for a length, and so needs its ones to come first."""
    return any(_op(user) in ("ReduceSum", "EmbedLayerNormalization") for user, _ in readers(port))


def is_length_for_attention(port: Port) -> bool:
    """Whether a fused attention gets only the count of a mask's ones. It is then made for padding on the right."""
    counts = [user for user, _ in readers(port) if _op(user) in ("ReduceSum", "EmbedLayerNormalization")]
    for vertex in counts:
        if _op(vertex).endswith("Attention"):
            return True
        is_passed_on = _op(vertex) in ("Cast", "EmbedLayerNormalization", "ReduceSum", "Reshape", "Squeeze", "Sub")
        if is_passed_on and len(counts) < _MOST_WALKED:
            counts += [user for user, _ in vertex.uses]
    return False


def _first_users(port: Port, op: str) -> list[dict[str, Any]]:
    """The attributes of the first such node that gets it whole."""
    users = [user for user, _ in port.vertices[0].uses]
    for reader in users:
        if _op(reader) in ("Cast", "Identity", "Imputer") and len(users) < _MOST_WALKED:
            users += [user for user, _ in reader.uses]
    return [{a.name: a.value for a in each.node.attributes} for each in users if each.node and _op(each) == op][:1]


def scalings(port: Port) -> list[tuple[Any, Any]]:
    """The offsets and scales with which the model brings it near zero."""
    found = [(each.get("offset") or [0.0], each.get("scale") or [1.0]) for each in _first_users(port, "Scaler")]
    return [pair for pair in found if all(isinstance(v, list) and isinstance(v[0], float) for v in pair)]


def missing_values(port: Port) -> list[float]:
    stated = (each.get("replaced_value_float", 0.0) for each in _first_users(port, "Imputer"))
    return [each for each in stated if isinstance(each, float)]


def thresholds(port: Port) -> dict[int, list[float]]:
    """By feature, those at which the trees that read it as it is decide."""
    found: dict[int, list[float]] = {}
    users = [user for vertex in port.vertices for user, _ in vertex.uses]
    users += [user for each in users if _op(each) in ("Cast", "Identity") for user, _ in each.uses]
    for user in users:
        for tree in (port.side_of(user).ops.forest(user) or {}).values():
            for split in tree.splits.values():
                found.setdefault(split.feature, []).append(split.threshold)
    return found
