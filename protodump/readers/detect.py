"""Tell formats apart by content. A successful parse proves nothing: most protos parse as most others."""

import itertools
import re
from typing import NamedTuple

from protodump.errors import Malformed, NotAModel, ProtodumpError
from protodump.model.blob import Blob
from protodump.readers import text_forms, wire
from protodump.readers.checksums import is_record_header
from protodump.readers.sources import LFS_FIX, LFS_POINTER, Source

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
OTHER_WAYS = "use `dump --style raw`, or give its schema with --schema and --message"
# Recognised only so that the error can say what the file is.
_FOREIGN = {"caffe": "a Caffe model", "caffe2": "a Caffe2 model", "coreml": "a Core ML model"}
_SIGNATURES = (
    (b"PK\x03\x04", "a zip archive, as torch.save and Keras write; export the model to ONNX"),
    (b"\x89HDF", "an HDF5 file, as Keras writes; export it as a SavedModel"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (b"GGUF", "a GGUF file, which is not protobuf"),
    (b"\x93NUMPY", "a NumPy array, not a model"),
    (b"\x80\x02", "a Python pickle, as old torch.save wrote; export the model to ONNX"),
)
_SIGNATURES_AFTER_LENGTH = (
    (4, b"TFL3", "a TensorFlow Lite model, which is not protobuf"),
    (4, b"ORTM", "an ONNX Runtime .ort model, which is not protobuf; use the .onnx that it came from"),
    (6, b'\0\0{"', "a safetensors file, which is not protobuf"),
)
_MODEL_SUFFIXES = (".onnx", "saved_model.pb", "saved_model.pbtxt")
_TEXT_KEYS = (
    ("snapshot", {"protodump_snapshot"}),
    ("onnx", {"ir_version", "opset_import", "producer_name", "graph"}),
    ("tf-saved-model", {"meta_graphs", "saved_model_schema_version"}),
    ("tf-meta-graph", {"meta_info_def", "graph_def"}),
    ("onnx-graph", {"initializer", "value_info", "node.op_type"}),
    ("tf-graph", {"node.op", "library", "versions"}),
    ("smaug", {"nodes.op", "mem_policy"}),
    ("smaug-params", {"data_array"}),
    ("caffe2", {"op.type"}),
    ("caffe", {"layer.type", "layers.type"}),
    ("onnx-sequence", {"tensor_values", "sequence_values", "map_values", "optional_values"}),
    ("onnx-optional", {"tensor_value", "sequence_value", "map_value", "optional_value"}),
    ("onnx-tensor", {"data_type"}),
    ("tf-tensor", {"tensor_shape", "tensor_content"}),
)
_IDENTIFIER = re.compile(rb"[A-Za-z_][\w:.> -]*\Z")
_ONNX_TENSOR_FIELDS = {"1V", "1L", "2V", "3L", "4L", "4F", "5L", "5V", "6L", "7L", "7V", "8L", "9L"}
_ONNX_TENSOR_FIELDS |= {"10L", "10F", "11L", "11V", "12L", "13L", "14V", "16L"}
_ENOUGH_FIELDS = 2000
_ENOUGH_TEXT = 1 << 20


class Detected(NamedTuple):
    format: str
    encoding: str
    text: str = ""


def detect(source: Source, forced: str | None = None) -> Detected:
    blob = source.blob
    assert blob is not None
    head = blob.head(64)
    refuse_pointer(source)
    if not head and not forced:
        raise _refusal(source, "is empty; export or download it again")
    if forced in ("tfevents", "tf-checkpoint"):
        return Detected(forced, "binary")
    if not forced and is_record_header(head):
        return Detected("tfevents", "binary")
    if not forced and blob.size >= 48 and blob.read(blob.size - 8, 8) == TABLE_MAGIC:
        return Detected("tf-checkpoint", "binary")
    encoding = text_forms.text_encoding(blob) if head else None
    found = _text_format(blob, encoding) if encoding else None
    if encoding and (found or forced) and not (forced and not found and Outline.of(blob)):
        name, form = found or ("", "json" if head.lstrip().startswith(b"{") else "text")
        return Detected(_supported(source, forced or name), form, text_forms.read_text(blob, encoding))
    binary = forced or _binary_format(blob)
    # Text with a stray control character looks binary at first.
    if binary is None and not encoding and head and (found := _text_format(blob, "utf-8")):
        return Detected(_supported(source, found[0]), found[1], text_forms.read_text(blob, "utf-8"))
    if binary is None:
        raise _refusal(source, _describe(source, blob, encoding))
    return Detected(_supported(source, binary), "binary")


def refuse_pointer(source: Source) -> None:
    if source.blob is not None and source.blob.head(len(LFS_POINTER)) == LFS_POINTER:
        raise ProtodumpError(f"{source.label} is a Git LFS pointer, not the model; {LFS_FIX}")


def _supported(source: Source, name: str) -> str:
    if name in _FOREIGN:
        raise NotAModel(f"{source.label} is {_FOREIGN[name]}, which has no reader; {OTHER_WAYS}")
    return name


def _refusal(source: Source, cause: str) -> ProtodumpError:
    """A file that is named as a model and is none is broken; any other is just not a model."""
    broken = source.name.lower().endswith(_MODEL_SUFFIXES) or cause.startswith("is truncated")
    return (ProtodumpError if broken else NotAModel)(f"{source.label} {cause}")


def _text_format(blob: Blob, encoding: str) -> tuple[str, str] | None:
    text = blob.head(_ENOUGH_TEXT).decode(encoding, "replace").replace("\r", "\n")
    words = list(itertools.islice(text_forms.tokens(text), 20000))
    if not words:
        return None
    is_json = words[0] == "{"
    has_header = words[0] == "<" and words[2:3] == [":"] and bool({"ir_version", "opset_import"} & {*words[:40]})
    if has_header or ("=>" in words and words[1:2] == ["("] and words[0].isidentifier()):
        return "onnx", "syntax"
    keys, nesting, last = set(), [], ""
    for word in words[is_json:]:
        if word in ("{", "<"):
            nesting.append(last)
        if word in (":", "{", "<") and last:
            path = [*(nesting if word == ":" else nesting[:-1]), last]
            keys.add(".".join(path[:3]))
        if word in ("}", ">") and nesting:
            nesting.pop()
        if word[0] in "\"'" and is_json:
            last = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), word.strip('"'))
        elif word[0].isalpha():
            last = word
    # Prose, YAML and source code can hold a key too, but do not open with one and then use braces.
    if not is_json and (
        words[1:2] not in ([":"], ["{"], ["<"]) or not re.match(r"\s*\w+\s*[:{<]", text_forms.without_comments(text))
    ):
        return None
    if keys & {"graph"} and not any(key.startswith(("graph.node", "graph.input", "graph.init")) for key in keys):
        keys.remove("graph")
    name = next((name for name, telling in _TEXT_KEYS if keys & telling), None)
    if name == "onnx-tensor" and not keys & {"dims", "raw_data", "float_data", "int32_data", "int64_data"}:
        return None
    if name is None and words[:2] == ["node", "{"] and "node.name" in keys:
        name = "tf-graph"
    return (name, "json" if is_json else "text") if name else None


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


def _binary_format(blob: Blob) -> str | None:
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


def _describe(source: Source, blob: Blob, encoding: str | None) -> str:
    head = blob.head(512)
    if encoding:
        if re.match(rb"\W*(!doctype html|html|head|body)\b", head, re.IGNORECASE):
            return "is an HTML web page, not a model; download the raw file, not the page that shows it"
        return "is text, but not a model in a format that protodump reads; for other protobuf text, give --schema"
    for signature, what in _SIGNATURES:
        if head.startswith(signature):
            return f"is {what}"
    for offset, signature, what in _SIGNATURES_AFTER_LENGTH:
        if head.startswith(signature, offset):
            return f"is {what}"
    top = Outline.of(blob)
    named_as_model = source.name.lower().endswith((*_MODEL_SUFFIXES, ".pb", ".meta"))
    opens_as_model = re.match(rb"\x08[\x01-\x7f][\x12\x3a]", head) is not None
    if top.cut and (named_as_model or opens_as_model):
        return f"is truncated or damaged: {top.cut}; copy or download it again"
    if top:
        return f"is protobuf, but not a model in a format that protodump reads; {OTHER_WAYS}"
    return "is not a model in a format that protodump reads; if it is one, name the format with --as"
