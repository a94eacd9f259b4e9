"""TensorFlow's attribute values."""

from typing import Any

from protodump.model.graph import Attribute
from protodump.model.remainder import Ref
from protodump.model.text import attribute_value, decode
from protodump.readers.leftovers import Leftovers, plain_scalar
from protodump.readers.tensorflow.tensors import TensorReader, dtype_name, shape_type

# Attributes that TensorFlow keeps for itself. Others that start with "_", such as _XlaCluster, do matter.
BOOKKEEPING = frozenset(
    {
        "_class",
        "_collective_manager_ids",
        "_construction_context",
        "_gradient_op_type",
        "_grappler:ArithmeticOptimizer:AddOpsRewriteStage",
        "_grappler:ArithmeticOptimizer:MinimizeBroadcasts",
        "_has_manual_control_dependencies",
        "_input_shapes",  # repeats the shapes of a function's arguments
        "_original_func_name",
        "_read_only_resource_inputs",
        "_user_specified_name",
        "debug_name",
    }
)
_SHAPES = ("_handle_shapes", "_output_shapes")
_FUNCTION_NAMES = ("forward_function_name", "backward_function_name")
_KINDS = {
    "s": "string",
    "i": "int",
    "f": "float",
    "b": "bool",
    "type": "symbol",
    "shape": "type",
    "tensor": "tensor",
    "func": "function",
    "placeholder": "reference",
}


class AttributeReader:
    def __init__(self, tensors: TensorReader, leftovers: Leftovers) -> None:
        self._tensors, self._leftovers = tensors, leftovers

    def all(self, attributes: Any) -> list[Attribute]:
        """A map has no order of its own."""
        return [self.one(name, attributes[name]) for name in sorted(attributes)]

    def one(self, name: str, message: Any) -> Attribute:
        category = "metadata" if name in BOOKKEEPING else "shape" if name in _SHAPES else "attribute"
        attribute = Attribute(name, *self._value(message), category, self._leftovers.unknown_within(message))
        if name in _FUNCTION_NAMES and attribute.kind == "string":
            attribute.kind, attribute.value = "function", Ref("function", decode(attribute.value))
        elif name == "_class" and attribute.kind == "strings" and all(s.startswith(b"loc:@") for s in attribute.value):
            attribute.kind, attribute.value = "plain", [Ref("value", decode(s[5:])) for s in attribute.value]
        return attribute

    def _value(self, message: Any) -> tuple[str, Any]:
        which = message.WhichOneof("value")
        if which is None:
            return "plain", None
        if which != "list":
            return _KINDS[which], self._item(which, getattr(message, which))
        lists = {
            _KINDS[field.name] + "s": [self._item(field.name, item) for item in items]
            for field, items in message.list.ListFields()
        }
        if len(lists) > 1:
            return "plain", {kind: plain(Attribute("", kind, items)) for kind, items in lists.items()}
        # An empty list does not say what it would hold.
        return next(iter(lists.items()), ("ints", []))

    def _item(self, field: str, value: Any) -> Any:
        if field == "type":
            return dtype_name(value)
        if field == "shape":
            return shape_type(value)
        if field == "tensor":
            return self._tensors.read(value)
        if field == "func":
            callee = Ref("function", value.name)
            bound = {each.name: plain(each) for each in self.all(value.attr)}
            return {"function": callee, "attributes": bound} if bound else callee
        return value


def plain(attribute: Attribute) -> Any:
    value = attribute_value(attribute)
    items = [plain_scalar(item) for item in value] if isinstance(value, list) else plain_scalar(value)
    if attribute.kind.startswith("type"):
        items = [str(item) for item in items] if isinstance(value, list) else str(value)
    return {attribute.kind: items, **attribute.remainder}
