"""The last step of reading a TensorFlow graph: what is its interface, and which handles share a variable.

It needs only the Model, so it brings an old snapshot up to date too. Doing it twice changes nothing.
"""

from collections.abc import Container

from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind, Graph, Model, Node, Value
from protodump.model.remainder import Bag, Ref, refs
from protodump.model.text import encode

_HANDLES = ("VarHandleOp", "Variable", "VariableV2")
# A handle of this name gets a variable of its own.
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_MOST_MENTIONED = 16


def settle(model: Model) -> None:
    if model.graph is not None:
        _drop_inner_placeholders(model, model.graph)
        _note_shared_variables(model)


def _drop_inner_placeholders(model: Model, graph: Graph) -> None:
    """No caller feeds the saver's, an asset's or a captured variable's, nor one that no signature needs."""
    unsigned = [value for value in graph.inputs if not value.signature]
    if not unsigned:
        return
    by_name = {node.name: node for node in graph.nodes}
    fed_by_loader = {ref.name for key in ("saver_def", "asset_file_def") for _, ref in refs(model.remainder.get(key))}
    # A TensorFlow 1 saver's file name has a default, which is a placeholder too.
    fed_by_loader |= _upstream(by_name, fed_by_loader & {value.name for value in unsigned})
    fed_by_loader &= {value.name for value in unsigned if value.type and value.type.dtype == "string"}
    signed_outputs = {_node_name(value.binds or "") for value in graph.outputs if value.signature}
    signed_inputs = {_node_name(value.binds or "") for value in graph.inputs if value.signature}
    needed = _upstream(by_name, signed_outputs, signed_inputs)

    def is_inner(value: Value) -> bool:
        is_resource = value.type is not None and value.type.dtype == "resource"
        is_unneeded = bool(signed_outputs) and (value.optional or value.name not in needed)
        return not value.signature and (is_resource or is_unneeded or value.name in fed_by_loader)

    for value in unsigned:
        if not is_inner(value) or value.name not in by_name:
            continue
        for attribute in by_name[value.name].attributes:
            if attribute.name in ("dtype", "shape"):
                attribute.is_restated = False
    graph.inputs = [value for value in graph.inputs if not is_inner(value)]


def _node_name(value_name: str) -> str:
    return value_name.partition(":")[0]


def _upstream(nodes: dict[str, Node], starts: set[str], stops: Container[str] = ()) -> set[str]:
    found, pending = set(starts), list(starts)
    while pending:
        node = nodes.get(pending.pop())
        if node is not None and node.name not in stops:
            fresh = {_node_name(name) for name in (*node.inputs, *node.controls)} - found
            found |= fresh
            pending += fresh
    return found


def _note_shared_variables(model: Model) -> None:
    """A handle's variable goes by its shared_name, or else by its node's name. That matters only where it is shared."""
    sharers: dict[bytes, list[tuple[Graph, Node]]] = {}
    for graph in model.graphs():
        for node in graph.nodes:
            if node.op in _HANDLES:
                stated = _shared_name(node)
                sharers.setdefault((stated and stated.value) or encode(node.name), []).append((graph, node))
    for name, handles in sharers.items():
        is_shared = len(handles) > 1 and name != _ANONYMOUS
        for graph, node in handles:
            stated = _shared_name(node)
            if stated and node.op == "VarHandleOp":
                stated.category = Category.ATTRIBUTE if is_shared else Category.METADATA
            if is_shared and len(handles) <= _MOST_MENTIONED:
                others = [other.name for home, other in handles if home is graph and other is not node]
                node.remainder["shares its variable with"] = Bag(Ref("value", each) for each in others)


def _shared_name(node: Node) -> Attribute | None:
    return next(
        (each for each in node.attributes if (each.name, each.kind) == ("shared_name", AttributeKind.STRING)), None
    )
