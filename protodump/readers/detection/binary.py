"""The format of a binary file, from the numbers and wire types of its outer fields."""

import itertools
import re

from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.readers import wire

_IDENTIFIER = re.compile(rb"[A-Za-z_][\w:.> -]*\Z")
_ONNX_TENSOR_FIELDS = {"1V", "1L", "2V", "3L", "4L", "4F", "5L", "5V", "6L", "7L", "7V", "8L", "9L"}
_ONNX_TENSOR_FIELDS |= {"10L", "10F", "11L", "11V", "12L", "13L", "14V", "16L"}
_ENOUGH_FIELDS = 2000


class Outline:
    """The first field of each number and wire type in a message, keyed as `7L`, `1V` or `4F`."""

    def __init__(self, blob: Blob, first: dict[str, wire.Field], cut: str = "") -> None:
        self.blob, self.first, self.cut = blob, first, cut
        self.keys = set(first)

    def __bool__(self) -> bool:
        return bool(self.first) and not self.cut

    @classmethod
    def of(cls, blob: Blob, start: int = 0, end: int | None = None) -> "Outline":
        first: dict[str, wire.Field] = {}
        try:
            for each in itertools.islice(wire.fields(blob, start, end), _ENOUGH_FIELDS):
                first.setdefault(f"{each.number}{'VFLGGF'[each.wire_type]}", each)
        except wire.Truncated as error:
            return cls(blob, first, str(error))
        except Malformed:
            return cls(blob, {})
        return cls(blob, first)

    def inner(self, key: str) -> "Outline":
        found = self.first.get(key)
        inner = Outline.of(self.blob, found.start, found.end) if found else None
        return inner or Outline(self.blob, {})

    def only(self, *keys: str) -> bool:
        return bool(self.keys) and self.keys <= set(keys)

    def number(self, key: str) -> int:
        return self.first[key].value if key in self.first else 0

    def is_name(self, key: str) -> bool:
        text = wire.payload(self.blob, self.first[key], 256) if key in self.first else b"\0"
        return min(text, default=32) >= 32

    def is_identifier(self, key: str) -> bool:
        return key in self.first and bool(_IDENTIFIER.match(wire.payload(self.blob, self.first[key], 256)))

    def is_message(self, key: str) -> bool:
        return key in self.first and (self.number(key) == 0 or bool(self.inner(key)))


def _is_tf_graph(top: Outline) -> bool:
    if not top.only("1L", "2L", "3V", "4L", "5L"):
        return False
    if "1L" in top.keys:
        node = top.inner("1L")
        return node.is_name("1L") and node.is_identifier("2L") and _is_tf_node(node)
    return top.inner("2L").inner("1L").inner("1L").is_name("1L") or top.inner("4L").only("1V", "2V", "3L")


def _is_tf_node(node: Outline) -> bool:
    # Field 4 is an ONNX node's op, and a TensorFlow node's device, which has a slash or a colon.
    device = wire.payload(node.blob, node.first["4L"], 256) if "4L" in node.keys else b""
    proto_file = wire.payload(node.blob, node.first["1L"], 256).endswith(b".proto")
    return not proto_file and (not device or (node.is_name("4L") and bool(re.search(rb"[/:]", device))))


def _is_meta_graph(top: Outline) -> bool:
    return top.only("1L", "2L", "3L", "4L", "5L", "6L", "7L") and _is_tf_graph(top.inner("2L"))


def binary_format(blob: Blob) -> str | None:
    top = Outline.of(blob)
    if not top:
        return None
    keys, first, second = top.keys, top.inner("1L"), top.inner("2L")
    if "7L" in keys and keys & {"1V", "8L"} and not keys & {"1L", "2V"}:
        return "onnx"
    if {"1V", "2L"} <= keys and any(each.number >= 200 for each in top.first.values()):
        return "coreml"
    if top.only("1V", "2L") and _is_meta_graph(second):
        return "tf-saved-model"
    if _is_meta_graph(top):
        return "tf-meta-graph"
    if _is_tf_graph(top):
        return "tf-graph"
    if top.only("1L", "2L", "5L", "10L", "11L", "12L", "13L", "14L", "15L", "16L") and (
        (first.is_identifier("4L") and first.is_name("2L") and "1V" not in first.keys)
        or top.inner("12L").is_name("1L")
        or {"2V", "8L"} <= top.inner("5L").keys
    ):
        return "onnx-graph"
    if top.only("1L") and first.is_name("1L") and len(first.keys) <= 2 and first.only(*(f"{n}L" for n in range(1, 8))):
        return None if wire.payload(blob, first.first["1L"], 256).endswith(b".proto") else "smaug-params"
    if top.only("1L", "2L", "3L", "4V") and {"2V", "7L"} <= second.keys:
        return "smaug"
    if "100L" in keys or ("5V" in second.keys and second.is_name("4L")):
        return "caffe"
    if second.is_identifier("4L"):
        return "caffe2"
    return _lone_value_format(top)


def _lone_value_format(top: Outline) -> str | None:
    holders = top.keys - {"1L", "2V"}
    is_holder = top.only("1L", "2V", "3L", "4L", "5L", "6L", "7L") and top.number("2V") <= 5
    if is_holder and all(top.is_message(key) for key in holders):
        # An optional with a value has the layout of a sequence of one; only --as can tell them apart.
        if top.is_name("1L") and "2V" in top.keys and not _packs_dims(top):
            return "onnx-sequence" if holders else "onnx-optional"
        if top.inner("3L").number("2V") and top.number("2V") == 1:
            return "onnx-sequence"
    if 1 <= top.number("2V") <= 127 and top.keys <= _ONNX_TENSOR_FIELDS:
        return "onnx-tensor"
    numbers = {each.number for each in top.first.values()}
    # A scalar may leave its shape out.
    is_scalar = len(numbers) == 2 and max(numbers) >= 4
    has_shape = is_scalar or (top.is_message("2L") and top.inner("2L").keys <= {"2L", "3V"})
    if 1 <= top.number("1V") <= 133 and max(numbers) <= 18 and has_shape:
        return "tf-tensor"
    return None


def _packs_dims(top: Outline) -> bool:
    """A writer may pack a tensor's dims, which then look like a name."""
    return not top.is_identifier("1L") and top.number("1L") > 0 and top.number("2V") == 0
