"""ONNX tensors: raw, typed, external and sparse."""

from typing import Any

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.blob import Blob, Lazy, MemoryBlob, Missing, Slice
from protodump.model.packed_bits import Unpacked
from protodump.model.remainder import PROPERTY_PREFIX
from protodump.model.tensor import Tensor, pack_strings
from protodump.model.text import decode
from protodump.readers import decoding
from protodump.readers.protobuf import payloads
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.protobuf.skeleton import Document, TensorLayout
from protodump.readers.side_files import TO_THE_END, SideFileSpans
from protodump.readers.sparse import densified
from protodump.sources.source import Folder
from protodump.sources.streams import Scratch

_PACKED = ("float_data", "int32_data", "int64_data", "double_data", "uint64_data")
LAYOUT = TensorLayout("onnx.TensorProto", "raw_data", frozenset(_PACKED))

_FIELD_OF = {
    "float32": "float_data",
    "complex64": "float_data",
    "float64": "double_data",
    "complex128": "double_data",
    "int64": "int64_data",
    "uint32": "uint64_data",
    "uint64": "uint64_data",
    "string": "string_data",
}
_PLAIN_FIELDS = frozenset({"dims", "data_type", "name", "raw_data", "string_data", *_PACKED})
_MODELLED = _PLAIN_FIELDS | {"doc_string", "metadata_props", "external_data", "data_location"}
_STORAGE_KEYS = ("location", "offset", "length", "checksum", "basepath")
_EXTERNAL = 1


class TensorReader:
    def __init__(self, document: Document, remainders: Remainders, folder: Folder) -> None:
        self._document, self._remainders, self._folder = document, remainders, folder
        self._scratch, self._budget = Scratch(), decoding.Budget()
        self.side_files: set[str] = set()
        self.spans = SideFileSpans(folder)
        document.read_tensor = self.dense

    def dense(self, message: Any) -> Tensor:
        fields = {field.name: value for field, value in message.ListFields()}
        name = decode(fields.get("name", ""))
        shape = decoding.checked_shape(fields.get("dims", ()), name)
        tensor = Tensor(name, dtypes.from_number(fields.get("data_type", 0)), shape, None)
        stored = self._stored(message, fields, tensor)
        if self._remainders.any_unknown or not _PLAIN_FIELDS.issuperset(fields):
            tensor.remainder = self._remainders.of(message, _MODELLED)
            tensor.notes = notes_of(message, self._remainders)
            if message.data_location == _EXTERNAL:
                stored["external_data"] = self._external(message, tensor)
        typed = _FIELD_OF.get(tensor.dtype, "int32_data")
        used = next((each for each in ("external_data", "raw_data", typed) if each in stored), None)
        if used is None and tensor.dtype not in dtypes.DTYPES:
            used = next(iter(stored), None)
        if used is not None:
            tensor.data = self._canonical(stored.pop(used), tensor, is_raw=used != typed)
        elif tensor.count == 0:
            tensor.data = MemoryBlob(b"")
        # Data in a field that the dtype does not use is still part of the file.
        tensor.remainder |= {key: Tensor("", "bytes", (), blob) for key, blob in stored.items()}
        return tensor

    def _stored(self, message: Any, fields: dict[str, Any], tensor: Tensor) -> dict[str, Blob]:
        deferred = self._document.payloads(fields.get("raw_data", b""))
        stored = payloads.raw_field(fields, "raw_data", deferred)
        for name in _PACKED:
            if name in (fields if deferred is None else deferred):
                fits = name == _FIELD_OF.get(tensor.dtype, "int32_data")
                width = (dtypes.facts(tensor.dtype).width if fits else 8) or 8
                stored[name] = payloads.numbers(message, name, width, deferred, self._scratch)
        if "string_data" in fields:
            stored["string_data"] = MemoryBlob(pack_strings(fields["string_data"]))
        return stored

    def _canonical(self, blob: Blob, tensor: Tensor, is_raw: bool) -> Blob:
        bits = dtypes.facts(tensor.dtype).bits
        # In int32_data, 6-bit floats alone take an entry each.
        if bits in (2, 4) or (bits == 6 and is_raw):
            return Unpacked(blob, bits, tensor.count)
        if tensor.dtype == "string" and is_raw:
            tensor.dtype = "string as raw bytes"
        return blob

    def _external(self, message: Any, tensor: Tensor) -> Blob:
        entries = self._remainders.entries(message.external_data)
        location, offset, length = (entries.get(key, "") for key in _STORAGE_KEYS[:3])
        tensor.remainder |= {f"external {key}": entries[key] for key in entries if key not in _STORAGE_KEYS}
        tensor.location = f"{location} at {offset or 0}" + (f", {length} bytes" if length else "")
        if "checksum" in entries:
            tensor.location += f", checksum {entries['checksum']}"
        self.side_files.add(location)
        if not all(each.isascii() and each.isdecimal() and len(each) < 20 for each in (offset, length) if each):
            return Missing(f"its offset and length in {location}, {offset!r} and {length!r}, are not sizes")
        folder, needed = self._folder, tensor.nominal_bytes
        self.spans.add(location, int(offset or 0), max(int(length), needed) if length else needed or TO_THE_END)

        def open_range() -> Blob:
            file, start = folder.side_file(location), int(offset or 0)
            size = int(length) if length else needed or max(0, file.size - start)
            if start + size > file.size:
                raise Unreadable(f"{location} is cut short at {file.size} bytes; copy or download it again")
            if size < needed:
                raise Unreadable(f"its range of {location} has {size} bytes, and its shape needs {needed}")
            return Slice(file, start, size)

        return Lazy(open_range)

    def sparse(self, message: Any) -> Tensor:
        """Read as the dense tensor that it stands for, so both forms of indices give the same values."""
        values, indices = self.dense(message.values), self.dense(message.indices)
        shape = decoding.checked_shape(message.dims, values.name)
        tensor = Tensor(values.name, values.dtype, shape, None, values.location, sparse=True, notes=values.notes)
        tensor.remainder = self._remainders.of(message, ("values", "indices", "dims")) | values.remainder
        tensor.remainder |= {f"indices {key}": value for key, value in indices.remainder.items()}
        tensor.notes |= {f"indices {key}": value for key, value in indices.notes.items()}
        if indices.name:
            tensor.notes["indices name"] = indices.name
        self._budget.spend(tensor.count * dtypes.facts(tensor.dtype).width, tensor.name)
        tensor.data = Lazy(lambda: densified(values, indices, shape, self._scratch))
        return tensor


def notes_of(message: Any, remainders: Remainders) -> dict[str, Any]:
    notes = remainders.entries(message.metadata_props, PROPERTY_PREFIX) if message.metadata_props else {}
    if message.doc_string:
        notes["doc_string"] = decode(message.doc_string)
    return notes
