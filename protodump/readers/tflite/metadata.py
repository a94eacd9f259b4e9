"""What a TFLite file carries besides its subgraphs: named buffers, and files such as labels that are appended to it."""

import io

import xxhash

from protodump.base import limits
from protodump.base.naming import Namer
from protodump.model.blob import Blob, Slice
from protodump.model.graph import Model
from protodump.model.remainder import PROPERTY_PREFIX, Remainder
from protodump.model.tensor import Tensor
from protodump.model.text import decode
from protodump.readers.tflite.buffers import Buffers, as_file
from protodump.readers.tflite.metadata_decoding import decoded
from protodump.readers.tflite.tables import Flatbuffer, Table
from protodump.readers.tflite.undecoded import BYTES_OF

# These tell how the file was made. Any other entry may steer a runtime, or the code around it.
_NOTES = ("CONVERSION_METADATA", "debug_metadata", "keep_stablehlo_constant", "min_runtime_version")
_STORAGE = "buffer_location"
_LONGEST_TEXT, _MOST_PADDING = 256, 1 << 16


def read_metadata(root: Table, buffers: Buffers, model: Model) -> None:
    if description := root.take("description"):
        model.notes["doc_string"] = description
    namer = Namer()
    for table in root.take_list("metadata"):
        name, data = namer.unique(table.take("name", "")), buffers.inner(table.take("buffer", 0))
        content: Remainder | str | Tensor = _shown(data.data)
        if data.data is not None and (fields := decoded(name, data.data)) is not None:
            model.notes[BYTES_OF + name], content = content, fields
        if name in _NOTES:
            model.notes[name] = content
        elif name != _STORAGE:
            model.remainder[PROPERTY_PREFIX + name] = content
        model.remainder |= {f"metadata {name} {key}": each for key, each in (table.rest() | data.remainder).items()}
    if unnamed := root.take_list("metadata_buffer"):
        model.remainder["metadata_buffer"] = [_shown(buffers.inner(index).data) for index in unnamed]


def _shown(data: Blob | None) -> str | Tensor:
    if data is None:
        return ""
    text = decode(data.head(_LONGEST_TEXT).rstrip(b"\0"))
    return text if text and text.isprintable() and data.size <= _LONGEST_TEXT else as_file(data)


def appended_files(file: Flatbuffer, model: Model) -> Remainder:
    rest = Slice(file.blob, file.end, file.blob.size - file.end)
    if rest.size <= _MOST_PADDING and not any(rest.whole()):
        return {}
    files = _zipped(rest.whole()) if rest.size <= limits.MAX_HEADER_BYTES else None
    if not files:
        return {"appended bytes": as_file(rest)}
    from protodump.readers import zips

    model.used_bytes.append(zips.used_bytes(rest))
    return files


def _zipped(content: bytes) -> Remainder | None:
    """An archive also has dates and offsets, which are no change. None unless it is one, and of stored files."""
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = archive.infolist()
            is_plain = all(each.compress_type == zipfile.ZIP_STORED for each in entries)
            if not (entries and is_plain) or sum(each.compress_size for each in entries) > len(content):
                return None
            if any(content[: min(each.header_offset for each in entries)]):
                return None
            namer = Namer()
            return {namer.unique(f"appended file {each.filename}"): _lines(archive.read(each)) for each in entries}
    except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError, OverflowError):
        return None


def _lines(content: bytes) -> str | list[str]:
    """Such a file is mostly a list of labels."""
    if b"\0" in content:
        return f"{len(content)} bytes #{xxhash.xxh3_128_hexdigest(content)}"
    return decode(content).split("\n")
