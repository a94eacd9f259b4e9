"""Decode the metadata that says how to prepare a model's inputs and read its outputs, and how it was converted."""

from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.remainder import Remainder
from protodump.model.used_bytes import unused_bytes
from protodump.readers.protobuf.wire import Truncated
from protodump.readers.tflite import metadata_layouts
from protodump.readers.tflite.buffers import as_file
from protodump.readers.tflite.tables import Flatbuffer, Numbers, Table, plain

_LARGEST = 16 * limits.MIB


def decoded(name: str, data: Blob) -> Remainder | None:
    """None unless it is a known buffer and well formed. If any part is not understood, its bytes are included."""
    if name not in metadata_layouts.ROOTS or data.size > _LARGEST:
        return None
    file, decoder = Flatbuffer(data, metadata_layouts), _Decoder()
    try:
        found = decoder.fields_of(file.root(metadata_layouts.ROOTS[name]))
    except (Malformed, Truncated):
        return None
    if name == "TFLITE_METADATA" and data.read(4, 4) != b"M001":
        return None
    if decoder.met_unknown or unused_bytes([file.used_bytes()._replace(file=data)]):
        found["bytes"] = as_file(data)
    return found


class _Decoder:
    def __init__(self) -> None:
        self.met_unknown = False

    def fields_of(self, table: Table) -> Remainder:
        """Each table of a list has a key of its own, and so a line of its own in a dump."""
        self.met_unknown |= bool(table.unknown)
        found: Remainder = {}
        for name, value in table.values.items():
            if isinstance(value, Table):
                found[value.kind] = self.fields_of(value)
            elif isinstance(value, list) and isinstance(value[0], Table):
                found |= {f"{name}[{at}]": self.fields_of(item) for at, item in enumerate(value)}
            else:
                found[name] = _in_words(name, value)
        return found


def _in_words(name: str, value: Any) -> Any:
    words = metadata_layouts.enum(name)
    if isinstance(value, Numbers) and value.code == "f":
        # A mean of zero is common, and should not read as text.
        return [number if repr(number) == "0.0" else plain(number) for number in value.listed()]
    if not words:
        return plain(value)
    if isinstance(value, Numbers):
        return [words.get(number, number) for number in value.listed()]
    return words.get(value, value)
