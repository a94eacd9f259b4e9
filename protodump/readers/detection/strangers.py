"""Say what a file is, when it is no model that protodump reads."""

import re

from protodump.base.errors import NotAModel, ProtodumpError
from protodump.model.blob import Blob
from protodump.readers.detection.binary import Outline
from protodump.readers.sources import LFS_FIX, LFS_POINTER, Source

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


def refuse_pointer(source: Source) -> None:
    if source.blob is not None and source.blob.head(len(LFS_POINTER)) == LFS_POINTER:
        raise ProtodumpError(f"{source.label} is a Git LFS pointer, not the model; {LFS_FIX}")


def supported(source: Source, name: str) -> str:
    if name in _FOREIGN:
        raise NotAModel(f"{source.label} is {_FOREIGN[name]}, which has no reader; {OTHER_WAYS}")
    return name


def refusal(source: Source, cause: str) -> ProtodumpError:
    """A file that is named as a model and is none is broken; any other is just not a model."""
    broken = source.name.lower().endswith(_MODEL_SUFFIXES) or cause.startswith("is truncated")
    return (ProtodumpError if broken else NotAModel)(f"{source.label} {cause}")


def describe(source: Source, blob: Blob, encoding: str | None) -> str:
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
