"""TensorBoard event files and run folders."""

import contextlib
import posixpath
import re
import struct
from collections import Counter
from typing import Any, NamedTuple

import xxhash
from google.protobuf.message import DecodeError

from protodump.base import limits
from protodump.base.errors import Malformed, NotAModel, ProtodumpError
from protodump.base.progress import progress
from protodump.model.blob import Blob, MemoryBlob, Slice
from protodump.model.graph import Model
from protodump.model.readings import OTHER_GRAPHS
from protodump.model.remainder import Bag
from protodump.model.tensor import Tensor
from protodump.model.text import count_of, decode, encode
from protodump.readers.protobuf import skeleton, wire
from protodump.readers.request import Request
from protodump.readers.tensorflow import pytorch
from protodump.readers.tensorflow.formats import is_named_as_events
from protodump.readers.tensorflow.model import from_document, message_class
from protodump.readers.tensorflow.records import CutRecord, DamagedRecord, records
from protodump.readers.tensorflow.tensors import LAYOUT
from protodump.sources.files import FileBlob

# Fields of Event.
_WALL_TIME, _FILE_VERSION, _GRAPH, _SUMMARY, _META_GRAPH = 1, 3, 4, 5, 9
_OTHER_EVENTS = {6: "log message", 7: "session log", 8: "run metadata record"}
_SUMMARY_KINDS = {"simple_value": "scalar", "histo": "histogram", "image": "image", "audio": "audio clip"}


_MOST_TAGS, _ENOUGH_FOR_A_TAG = 100_000, 256
_TRACE = b"graph_run_metadata"
# A time, perhaps a step, a summary's length, its first value's length, and that of the value's tag.
_ONLY_A_SUMMARY = re.compile(
    rb"\x09.{8}(?:\x10[\x80-\xff]{0,9}[\x00-\x7f])?\x2a([\x80-\xff]?[\x00-\x7f])"
    rb"\x0a[\x80-\xff]?[\x00-\x7f]\x0a([\x00-\x7f])",
    re.DOTALL,
)


class _LoggedGraph(NamedTuple):
    wall_time: float
    format: str
    blob: Blob
    file: str


def read(request: Request) -> Model:
    source, others = request.source, Counter[str]()
    names = [] if source.blob else [name for name in source.folder.files() if is_named_as_events(name)]
    if not source.blob and not names:
        names = [name for name in source.folder.files(deep=True) if is_named_as_events(name)]
    graphs: list[_LoggedGraph] = []
    unread: dict[str, str] = {}
    for name in names or [""]:
        blob, scan = source.folder.side_file(name) if name else request.blob, _EventScan(request, name, others)
        graphs += scan.graphs(blob.still_growing() if isinstance(blob, FileBlob) else blob)
        unread |= scan.unread
    if not graphs:
        held = ", ".join(count_of(count, kind) for kind, count in others.most_common()) or "only its version record"
        cut = f" ({request.warnings[-1]})" if request.warnings else ""
        error = ProtodumpError if request.warnings else NotAModel
        raise error(f"{source.label} has no graph{cut}; it holds {held}. Log one with add_graph or trace_export")
    graphs.sort(key=lambda found: found.wall_time)
    number = len(graphs) if request.choices.graph is None else request.choices.graph
    if not 1 <= number <= len(graphs):
        raise ProtodumpError(f"{source.label} has {count_of(len(graphs), 'graph')}; give --graph 1 to {len(graphs)}")
    if len(graphs) > 1 and request.choices.graph is None:
        request.warnings.append(
            f"it has {len(graphs)} graphs; using the newest. Choose with --graph 1 to {len(graphs)}"
        )
    chosen = graphs[number - 1]
    model = from_document("tfevents", skeleton.parse(chosen.blob, message_class(chosen.format), LAYOUT))
    model.side_files.update(names)
    pytorch.adapt(model)
    if request.choices.graph is None:
        model.unread |= unread
        if digests := _other_graphs(graphs, chosen):
            model.remainder[OTHER_GRAPHS] = Bag(digests)
    return model


def _other_graphs(graphs: list[_LoggedGraph], chosen: _LoggedGraph) -> set[str]:
    """Their digests. A run that starts again writes a new file, whose graphs replace those of its folder."""
    newest_files = {posixpath.dirname(found.file): found.file for found in graphs}
    others = [found for found in graphs if found is not chosen and found.file in newest_files.values()]
    if not others:
        return set()
    # TensorFlow 1 logs its graph again once it has grown.
    known = _parts(chosen)
    unlike = [parts for parts in map(_parts, others) if not parts <= known]
    return {f"#{xxhash.xxh3_64_hexdigest(b''.join(sorted(parts)))}" for parts in unlike}


def _parts(found: _LoggedGraph) -> set[bytes]:
    """A digest of each node, and one of the rest. Protobuf writes attributes in any order, unless told otherwise."""
    if found.blob.size <= limits.MAX_HEADER_BYTES:
        with contextlib.suppress(DecodeError):
            message = message_class(found.format).FromString(found.blob.whole())
            graph = message if found.format == "tf-graph" else message.graph_def
            nodes = {xxhash.xxh3_128_digest(node.SerializeToString(deterministic=True)) for node in graph.node}
            graph.ClearField("node")
            return nodes | {xxhash.xxh3_128_digest(message.SerializeToString(deterministic=True))}
    return {Tensor("", "bytes", (), found.blob).digest().encode()}


class _EventScan:
    def __init__(self, request: Request, name: str, others: Counter[str]) -> None:
        self._request, self._others = request, others
        self._name, self._place = name, f"in {name}, " if name else ""
        self.unread: dict[str, str] = {}
        self._found: list[_LoggedGraph] = []
        self._kinds: dict[bytes, list[str]] = {}  # of a summary's values, by its first tag

    def graphs(self, blob: Blob) -> list[_LoggedGraph]:
        warnings: list[str] = []
        progress.begin("Reading events", blob.size)
        try:
            for offset, record in records(blob, self._is_dull):
                self._event(offset, record)
        except CutRecord as cut:
            warnings.append(str(cut))
            if not self._logs_a_value(cut.payload.head(_ENOUGH_FOR_A_TAG)):
                self.unread["last record"] = f"{self._place}{cut}, and it may hold a newer graph"
        except DamagedRecord as error:
            # The damaged record may be the newest graph, so only an explicit choice goes on.
            if self._request.choices.graph is None or not self._found:
                fix = f"use --graph 1 to {len(self._found)} for a graph before it" if self._found else "copy it again"
                raise Malformed(f"{self._place}{error}; {fix}") from None
            warnings.append(str(error))
        self._request.warnings += [self._place + warning for warning in warnings]
        # A meta graph repeats the plain one, where there is one.
        return [found for found in self._found if found.format == "tf-graph"] or self._found

    def _logs_a_value(self, head: bytes) -> bool:
        """By the start of a record. A trace is a summary too, so only a known tag tells."""
        start = _ONLY_A_SUMMARY.match(head)
        return start is not None and bool(self._kinds.get(head[start.end() : start.end() + start[2][0]]))

    def _is_dull(self, record: bytes) -> bool:
        """Whether it only logs one more value under a tag that is known. It is then counted."""
        start = _ONLY_A_SUMMARY.match(record)
        if start is None or _TRACE in record:
            return False
        length, tag = start[1], record[start.end() : start.end() + start[2][0]]
        size = length[0] if len(length) == 1 else length[0] - 0x80 + (length[1] << 7)
        if len(record) - start.end(1) != size or (kinds := self._kinds.get(tag)) is None:
            return False
        for kind in kinds:
            self._others[kind] += 1
        return True

    def _event(self, offset: int, record: Blob) -> None:
        try:
            fields = {each.number: each for each in wire.fields(record)}
            clock = fields.get(_WALL_TIME)
            is_timed = clock is not None and clock.wire_type == wire.FIXED64
            if offset == 0 and not is_timed and not fields.keys() & {_FILE_VERSION, _GRAPH}:
                raise NotAModel(f"{self._request.source.label} is a TFRecord data set, not an event file")
            time = struct.unpack("<d", wire.payload(record, clock))[0] if clock and is_timed else 0
            for number, wire_field in fields.items():
                inner = Slice(record, wire_field.start, wire_field.end - wire_field.start)
                if wire_field.wire_type != wire.LENGTH:
                    continue
                if number in (_GRAPH, _META_GRAPH):
                    format_name = "tf-graph" if number == _GRAPH else "tf-meta-graph"
                    self._found.append(_LoggedGraph(time, format_name, inner, self._name))
                elif number == _SUMMARY and inner.size <= limits.MAX_SKELETON_BYTES:
                    self._summary(time, inner.whole())
                elif number in _OTHER_EVENTS:
                    self._others[_OTHER_EVENTS[number]] += 1
        except (DecodeError, Malformed):
            raise DamagedRecord(f"the record at offset {offset} is damaged: it is not an event") from None

    def _summary(self, time: float, content: bytes) -> None:
        from tensorboard.compat.proto.summary_pb2 import Summary

        values, kinds = Summary.FromString(content).value, list[str]()
        for value in values:
            plugin = value.metadata.plugin_data.plugin_name
            traced = _traced_graph(value) if plugin.startswith("graph_run_metadata") else None
            if traced is not None:
                self._found.append(_LoggedGraph(time, "tf-graph", MemoryBlob(traced), self._name))
            else:
                kind = _SUMMARY_KINDS.get(value.WhichOneof("value")) or f"{plugin or 'tensor'} record"
                kinds.append("empty trace" if plugin.startswith("graph_run_metadata") else kind)
        self._others.update(kinds)
        if values and len(self._kinds) < _MOST_TAGS:
            self._kinds.setdefault(encode(decode(values[0].tag)), kinds)


def _traced_graph(value: Any) -> bytes | None:
    """One trace may run several functions. They stand side by side in scopes, as TensorBoard shows them."""
    from tensorboard.compat.proto.config_pb2 import RunMetadata

    runs = [RunMetadata.FromString(stored) for stored in value.tensor.string_val[:1]]
    graphs = [each.pre_optimization_graph for run in runs for each in run.function_graphs]
    if len(graphs) < 2:
        return graphs[0].SerializeToString() if graphs else None
    merged = type(graphs[0])()
    for number, graph in enumerate(graphs, start=1):
        for node in graph.node:
            node.name = f"graph_{number}/{node.name}"
            node.input[:] = [re.sub(r"^\^?", rf"\g<0>graph_{number}/", name) for name in node.input]
        known = {function.signature.name for function in merged.library.function}
        for at in reversed(range(len(graph.library.function))):
            if graph.library.function[at].signature.name in known:
                del graph.library.function[at]
        merged.MergeFrom(graph)
    content: bytes = merged.SerializeToString()
    return content
