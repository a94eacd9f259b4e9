"""Checkpoint bundles: an index, and the shards that hold the values."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from protodump.base import limits
from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Blob, Lazy, MemoryBlob, Missing, Slice
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.text import decode
from protodump.readers import sliced_variables
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.protobuf.skeleton import Document
from protodump.readers.request import Request
from protodump.readers.side_files import SideFileSpans
from protodump.readers.tensorflow import checkpoint_v1
from protodump.readers.tensorflow.checksums import Checksummed
from protodump.readers.tensorflow.first_reading import add_to_reading
from protodump.readers.tensorflow.formats import TENSORFLOW_DIALECT
from protodump.readers.tensorflow.objects import stabilised
from protodump.readers.tensorflow.schema import messages
from protodump.readers.tensorflow.slice_keys import extents_of, slice_key
from protodump.readers.tensorflow.table import SortedTable, read_table
from protodump.readers.tensorflow.tensors import masked, shaped_tensor, split_strings
from protodump.sources.source import Folder
from protodump.sources.streams import Scratch

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_STRING_CHECKSUM_BYTES = 4


def read(request: Request) -> Model:
    model = Model(request.format, TENSORFLOW_DIALECT)
    read_bundle(request.blob, request.source.folder, request.source.name.removesuffix(".index"), model)
    return model


def _parse(name: str, content: Blob) -> Any:
    try:
        return messages()[name].FromString(content.head(limits.MAX_INDEX_BYTES))
    except DecodeError:
        raise Malformed("an entry of its index does not parse") from None


def read_bundle(index: Blob, folder: Folder, prefix: str, model: Model) -> None:
    table = read_table(index)
    header = table.take(b"")
    if header is None:
        raise Malformed("it is a table with no checkpoint header")
    if checkpoint_v1.is_v1(header):
        model.variables = checkpoint_v1.read_variables(table, header)
        model.used_bytes += table.used_bytes()
        add_to_reading(model, dict.fromkeys(model.variables, ()), "variables")
        return
    bundle = _TensorBundle(table, header, folder, prefix, model.side_files)
    # The parts of a partitioned variable are stored under keys that start with a zero.
    tensors = [tensor for key in table.entries if key[:1] not in (b"", b"\0") for tensor in bundle.tensors(key)]
    model.variables = [tensor for tensor in tensors if tensor.name != _OBJECT_GRAPH]
    holders: dict[str, str] = {}
    for tensor in tensors:
        if tensor.name == _OBJECT_GRAPH:
            holders = _read_object_graph(tensor, model)
    for tensor in model.variables:
        tensor.held_by = holders.get(tensor.name, tensor.name)
    model.used_bytes += [*table.used_bytes(), *bundle.shards.used_bytes()]
    add_to_reading(model, bundle.once_apart)


def _read_object_graph(tensor: Tensor, model: Model) -> dict[str, str]:
    """It says how the variables hang together, and is no weight. Returns each variable's name in the graph."""
    try:
        message = TrackableObjectGraph.FromString(b"".join(tensor.strings()))
    except Unreadable as error:
        model.unread["variables"] = str(error)
        return {}
    except DecodeError:
        model.remainder["variables objects"] = tensor
        return {}
    holders = {each.checkpoint_key: each.full_name for node in message.nodes for each in node.attributes}
    model.notes["variables names"] = dict(holders)
    message = stabilised(message)
    model.remainder["variables objects"] = Remainders(Document(message)).of(message)
    return holders


class _TensorBundle:
    def __init__(self, table: SortedTable, header: Blob, folder: Folder, prefix: str, side_files: set[str]) -> None:
        self._table, self._folder, self._prefix, self._side_files = table, folder, prefix, side_files
        self._header, self._scratch = _parse("BundleHeader", header), Scratch()
        self.shards = SideFileSpans(folder)
        self.once_apart: dict[Tensor, Sequence[Tensor]] = {}  # the variables that the first release left in parts

    def tensors(self, key: bytes) -> list[Tensor]:
        stored = self._table.take(key)
        assert stored is not None
        entry = _parse("BundleEntry", stored)
        whole = shaped_tensor(decode(key), entry.dtype, entry.shape)
        if not entry.slices:
            return [self._with_data(whole, entry)]
        parts = [self._part(key, whole, extents) for extents in sorted(map(extents_of, entry.slices))]
        found = sliced_variables.joined(whole, parts, self._scratch)
        if found[0].name == whole.name and not (whole.shape and sliced_variables.is_cut_into_rows(whole, parts)):
            self.once_apart[found[0]] = [part.tensor for part in parts]
        return found

    def _part(self, key: bytes, whole: Tensor, extents: sliced_variables.Extents) -> sliced_variables.TensorPiece:
        name, stored = sliced_variables.part_name(whole.name, extents), self._table.take(slice_key(key, extents))
        if stored is None:
            raise Malformed(f"its index lacks the part {name}")
        entry = _parse("BundleEntry", stored)
        return sliced_variables.TensorPiece(
            extents, self._with_data(shaped_tensor(name, entry.dtype, entry.shape), entry)
        )

    def _with_data(self, tensor: Tensor, entry: Any) -> Tensor:
        # Built from the header and never globbed, since stale shards may lie beside the right ones.
        path = f"{self._prefix}.data-{entry.shard_id:05d}-of-{self._header.num_shards:05d}"
        self._side_files.add(path)
        self.shards.add(path, entry.offset, entry.size)
        tensor.location = f"{path}, checksum {entry.crc32c:08x}"

        def open_range() -> Blob:
            shard = self._folder.side_file(path)
            if min(entry.offset, entry.size) < 0 or entry.offset + entry.size > shard.size:
                raise Unreadable(f"{path} is cut short at {shard.size} bytes; copy or download it again")
            stored = Slice(shard, entry.offset, entry.size)
            if tensor.dtype != "string":
                # A variant's checksum is of its parts, and not of the stored bytes.
                has_checksum = entry.crc32c and tensor.dtype != "variant"
                checked = Checksummed(stored, entry.crc32c, path) if has_checksum else stored
                return masked(checked, tensor.dtype, self._scratch)
            if entry.size > limits.MAX_TEXT_BYTES:
                raise Unreadable(f"its strings take over {limits.MAX_TEXT_BYTES // limits.MIB} MiB")
            try:
                return MemoryBlob(split_strings(stored.whole(), tensor.count, _STRING_CHECKSUM_BYTES))
            except Malformed as error:
                raise Unreadable(f"{path} is damaged: {error}") from None

        tensor.data = (
            Missing(f"{path} is big-endian, which is not read") if self._header.endianness else Lazy(open_range)
        )
        return tensor
