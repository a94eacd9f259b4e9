"""A GGUF file, or all the parts of a split one, as a model."""

import math
from typing import Any

from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Blob, Slice
from protodump.model.graph import Model
from protodump.model.tensor import SMALL_COUNT, Tensor
from protodump.model.text import shortest
from protodump.model.used_bytes import UsedBytes
from protodump.readers.gguf import blocks
from protodump.readers.gguf.formats import GGUF_DIALECT, part_name
from protodump.readers.gguf.header import Header, TensorInfo, read_header
from protodump.readers.plain import plain_number
from protodump.readers.request import Request

_ALIGNMENT, _PART, _PARTS, _ALL_TENSORS = "general.alignment", "split.no", "split.count", "split.tensors.count"
_STORAGE = (_ALIGNMENT, _PART, _PARTS, _ALL_TENSORS)
# A loader refuses a key of another type than it expects. These need no mention.
_USUAL_TYPES = ("uint32", "float32", "bool", "string", "array of int32", "array of float32", "array of string")
_MOST_PARTS = 10_000


def read(request: Request) -> Model:
    header = read_header(request.blob)
    model = Model("gguf", GGUF_DIALECT)
    _add_tensors(model, request.blob, header)
    model.notes = {"GGUF version": header.version}
    _add_metadata(model, header)
    part, parts = _count(header, _PART, 0), _count(header, _PARTS, 1)
    if part:
        request.warnings.append(f"it is part {part + 1} of {parts}; name the first part to read them all")
    elif parts > _MOST_PARTS:
        raise Malformed(f"it claims {parts:,} parts")
    if not part:
        for number in range(2, parts + 1):
            _add_part(request, model, number)
    expected = _count(header, _ALL_TENSORS, len(model.variables))
    if not (part or model.unread) and expected != len(model.variables):
        raise Malformed(f"its parts hold {len(model.variables):,} tensors, and it claims {expected:,}")
    names: set[str] = set()
    for variable in model.variables:
        if variable.name in names:
            raise Malformed(f"the tensor {variable.name!r} comes twice")
        names.add(variable.name)
    return model


def _count(header: Header, key: str, default: int) -> int:
    found = header.metadata[key].value if key in header.metadata else default
    if type(found) is not int or found < 0:
        raise Malformed(f"its {key} is no count")
    return found


def _add_part(request: Request, model: Model, number: int) -> None:
    name = part_name(request.source.name, number)
    if name is None:
        model.unread[f"part {number}"] = "the other parts are found by a name such as NAME-00001-of-00002.gguf"
        return
    model.side_files.add(name)
    try:
        header = read_header(blob := request.source.folder.side_file(name))
        if _count(header, _PART, 0) != number - 1:
            raise Malformed(f"the header does not say that it is part {number}")
        _add_tensors(model, blob, header)
    except Unreadable as error:
        model.unread[f"part {number}"] = str(error)
    except Malformed as error:
        raise Malformed(f"in {name}, {error}") from None
    else:
        _add_metadata(model, header, f" in part {number}")


def _add_metadata(model: Model, header: Header, place: str = "") -> None:
    for key, entry in header.metadata.items():
        if key not in _STORAGE:
            model.remainder[key + place] = _plain(entry.value, entry)
            if entry.type not in _USUAL_TYPES:
                model.remainder[f"type of {key}{place}"] = entry.type


def _plain(value: Any, entry: TensorInfo) -> Any:
    if not isinstance(value, list):
        return plain_number(shortest(value) if isinstance(value, float) and "float32" in entry.type else value)
    if entry.type.count("array") == 1 and len(value) > SMALL_COUNT:
        return list(map(plain_number, value)) if "float" in entry.type and not math.isfinite(sum(value)) else value
    return [_plain(each, entry) for each in value]


def _add_tensors(model: Model, blob: Blob, header: Header) -> None:
    alignment = _count(header, _ALIGNMENT, 32)
    if not alignment or alignment & (alignment - 1):
        raise Malformed(f"its alignment, {alignment}, is no power of two")
    start = -(-header.end // alignment) * alignment
    found, limit = dict[int, Tensor](), max(0, blob.size - start)
    spans = [(0, header.end)]
    is_searched = any(key.startswith("quantize.imatrix") for key in (*model.remainder, *model.notes))
    # From the last on, since the next one's start is all that bounds a tensor of an unknown type.
    ordered = sorted(enumerate(header.tensors), key=lambda each: (each[1].offset, 0 not in each[1].shape))
    for at, (name, shape, number, offset) in reversed(ordered):
        block = blocks.block_of(number)
        if block and (shape[-1] if shape else 1) % block.values:
            raise Malformed(f"the rows of {name!r} do not divide into blocks of {block.name}")
        size = math.prod(shape) // block.values * block.size if block else max(0, limit - offset)
        if offset + size > limit:
            cause = (
                "overlaps the next tensor"
                if found and start + offset + size <= blob.size
                else "ends past the file, which may be cut short"
            )
            raise Malformed(f"by its header, {name!r} {cause}")
        data = Slice(blob, start + offset, size)
        found[at] = blocks.tensor_of(name, shape, number, data, header.is_big_endian, is_searched)
        spans.append((start + offset, start + offset + size))
        limit = offset
    model.variables += [found[at] for at in sorted(found)]
    model.used_bytes.append(UsedBytes(blob, spans.copy))
