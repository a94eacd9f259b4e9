"""Names, numbers and values as text for people. Whatever comes from a model is untrusted."""

import math
import re
import struct
from collections.abc import Sequence
from typing import Any

import xxhash

from protodump.base.errors import Unreadable
from protodump.model.graph import Attribute, AttributeKind, Graph, Model
from protodump.model.remainder import Bag, Ref
from protodump.model.tensor import SMALL_COUNT, Tensor
from protodump.model.types import ValueType

_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_INLINE_BYTES = 1024
_NARROW_FLOAT_DIGITS = 9


def escape(text: str) -> str:
    """Spell out control characters, direction overrides and bytes that were not UTF-8."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _spell(char) for char in text)


def _spell(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    if code < 0x80:
        return _SHORT_ESCAPES.get(character, f"\\x{code:02x}")
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def defuse(text: str) -> str:
    """Keep a name from being read as a command by a CI runner, which watches every line of a log."""
    if "::" in text:
        text = re.sub(r"(?m)^(\s*(?:\x1b\[[\d;]*m\s*)*):(?=:)", r"\1\\x3a", text)
    return text.replace("##[", "##\\x5b").replace("##vso[", "##vso\\x5b")


def decode(content: bytes | str) -> str:
    """Text that remembers any bytes that were not UTF-8."""
    return content if isinstance(content, str) else content.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def quote(content: bytes | str) -> str:
    return '"' + escape(decode(content).replace("\\", "\\\\").replace('"', '\\"')) + '"'


def shortest(number: float) -> float:
    """The float with the fewest digits that is the same 32-bit float: 0.1, not 0.10000000149."""
    if not math.isfinite(number) or abs(number) > 3.4e38:
        return number
    bits = struct.pack("<f", number)
    for digits in range(6, _NARROW_FLOAT_DIGITS + 1):
        short = float(f"{number:.{digits}g}")
        if struct.pack("<f", short) == bits:
            return short
    return number


def count_of(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def and_more(left_out: int, noun: str = "") -> str:
    """What ends a list that is cut short: and 3 more, or with a noun, and 3 more findings."""
    return f"and {count_of(left_out, f'more {noun}')}" if noun else f"and {left_out:,} more"


def first_few(texts: Sequence[str], most: int | None) -> str:
    """a, b and 3 more. With `most` as None, all of them."""
    if most is None or len(texts) <= most:
        return ", ".join(texts)
    return f"{', '.join(texts[:most])} {and_more(len(texts) - most)}"


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size = min(size, 10**30) / 1000
    return f"{size:.1f} TB"


def summary_of(model: Model) -> str:
    if model.is_only_folder:
        counts = {
            "tokenizer": len(model.tokenizers),
            "other file" if model.tokenizers else "file": len(model.files or ()),
        }
        return "a folder with " + " and ".join(count_of(count, noun) for noun, count in counts.items() if count)
    nodes, size = sum(1 for _ in model.nodes()), sum(tensor.nominal_bytes for _, tensor in model.tensors())
    if model.dialect.is_weight_file:
        return f"{model.format}, {count_of(len(model.variables), 'tensor')}, {size_text(size)}"
    return f"{model.format}, {count_of(nodes, 'node')}, {size_text(size)} of tensors"


def small_values(tensor: Tensor, most: int = SMALL_COUNT) -> Any:
    """A small tensor's values, as a scalar or a flat list. None if it is large or does not decode."""
    try:
        if tensor.count > most or tensor.coding or tensor.data is None or tensor.data.size > _INLINE_BYTES:
            return None
        values = tensor.values()
    except Unreadable:
        return None
    if values is None or len(values) != tensor.count:
        return None
    if tensor.dtype != "float64":
        values = [shortest(value) if isinstance(value, float) else value for value in values]
    return values if tensor.shape else values[0]


def tensor_text(tensor: Tensor, most: int = 16) -> str:
    """The type, then the values or their digest. Two tensors that differ never give the same text."""
    head = f"{'sparse ' if tensor.sparse else ''}{tensor.type}"
    values = small_values(tensor, most)
    if values is not None:
        text = value_text(values)
        # NaNs differ in their bits, and so do true bools.
        exact = "nan" not in text and (tensor.dtype != "bool" or _has_plain_bools(tensor))
        return f"{head} {text}" if exact else f"{head} {text} #{tensor.digest()}"
    if tensor.data is None:
        return f"{head} (no data)"
    try:
        return f"{head} #{tensor.digest()}"
    except Unreadable:
        return f"{head} (not read: {escape(tensor.location or 'no values')})"


def _has_plain_bools(tensor: Tensor) -> bool:
    return tensor.data is not None and max(tensor.data.whole(), default=0) <= 1


def attribute_value(attribute: Attribute) -> Any:
    """The value as a person wrote it: 32-bit floats lose the digits that widening gave them."""
    if attribute.value is not None:
        if attribute.kind == AttributeKind.FLOAT:
            return shortest(attribute.value)
        if attribute.kind == AttributeKind.FLOATS:
            return [shortest(number) for number in attribute.value]
        if attribute.kind == AttributeKind.REFERENCE:
            return f"@{attribute.value}"
    return attribute.value


def attribute_text(attribute: Attribute, full: bool = False) -> str:
    """Unless `full`, a long list or string is its start, its length and a digest."""
    value = attribute.value
    most = SMALL_COUNT if isinstance(value, list) else 4 * SMALL_COUNT
    if (
        full
        or attribute.kind not in (AttributeKind.FLOATS, AttributeKind.INTS, AttributeKind.STRINGS, AttributeKind.STRING)
        or len(value or ()) <= most
    ):
        return value_text(attribute_value(attribute))
    start = value_text(attribute_value(Attribute("", attribute.kind, value[: most // 8])))
    return f"{start}... ({len(value)} long, #{xxhash.xxh3_128_hexdigest(repr(value).encode())})"


def value_text(value: Any) -> str:
    if isinstance(value, bytes):
        return quote(value)
    if isinstance(value, str | ValueType):
        return escape(str(value))
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        items = [value_text(item) for item in value]
        return "[" + ", ".join(sorted(items) if isinstance(value, Bag) else items) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{escape(key)}: {value_text(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, Tensor):
        return tensor_text(value)
    if isinstance(value, Ref | Graph):
        return escape(value.name)
    return "none" if value is None else repr(value)
