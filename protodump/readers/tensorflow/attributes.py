"""TensorFlow's attribute values."""

from typing import Any

from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.remainder import Ref
from protodump.model.text import attribute_value, decode
from protodump.readers.protobuf.remainders import Remainders, plain_scalar
from protodump.readers.tensorflow.tensors import TensorProtoReader, dtype_name, shape_type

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
    "s": AttributeKind.STRING,
    "i": AttributeKind.INT,
    "f": AttributeKind.FLOAT,
    "b": AttributeKind.BOOL,
    "type": AttributeKind.SYMBOL,
    "shape": AttributeKind.TYPE,
    "tensor": AttributeKind.TENSOR,
    "func": AttributeKind.FUNCTION,
    "placeholder": AttributeKind.REFERENCE,
}


class AttributeReader:
    def __init__(self, tensors: TensorProtoReader, remainders: Remainders) -> None:
        self._tensors, self._remainders = tensors, remainders

    def all(self, attributes: Any) -> list[Attribute]:
        """A map has no order of its own."""
        return [self.one(name, attributes[name]) for name in sorted(attributes)]

    def one(self, name: str, message: Any) -> Attribute:
        if name in BOOKKEEPING:
            category = Category.METADATA
        elif name in _SHAPES:
            category = Category.SHAPE
        else:
            category = Category.ATTRIBUTE
        attribute = Attribute(name, *self._value(message), category, self._remainders.unknown_within(message))
        if name in _FUNCTION_NAMES and attribute.kind == AttributeKind.STRING:
            attribute.kind, attribute.value = AttributeKind.FUNCTION, Ref("function", decode(attribute.value))
        elif (
            name == "_class"
            and attribute.kind == AttributeKind.STRINGS
            and all(s.startswith(b"loc:@") for s in attribute.value)
        ):
            attribute.kind, attribute.value = (
                AttributeKind.PLAIN,
                [Ref("value", decode(s[5:])) for s in attribute.value],
            )
        return attribute

    def _value(self, message: Any) -> tuple[AttributeKind, Any]:
        which = message.WhichOneof("value")
        if which is None:
            return AttributeKind.PLAIN, None
        if which != "list":
            return _KINDS[which], self._item(which, getattr(message, which))
        lists = {
            _KINDS[field.name].as_list: [self._item(field.name, item) for item in items]
            for field, items in message.list.ListFields()
        }
        if len(lists) > 1:
            return AttributeKind.PLAIN, {kind.value: plain(Attribute("", kind, items)) for kind, items in lists.items()}
        # An empty list does not say what it would hold.
        return next(iter(lists.items()), (AttributeKind.INTS, []))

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
    if attribute.kind.item == AttributeKind.TYPE:
        items = [str(item) for item in items] if isinstance(value, list) else str(value)
    return {attribute.kind.value: items, **attribute.remainder}
