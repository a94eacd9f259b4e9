"""Formats that have no reader. They are recognised so that protodump can say what such a file is."""

import re
from collections.abc import Callable

from protodump.model.blob import Blob
from protodump.readers.format import Evidence, Format
from protodump.readers.protobuf.outline import Outline, number_field, sized_field

_ZIPPED_MODEL_ENTRY = re.compile(rb"data\.pkl|/\.data/|/data/0|/data/weights/|(metadata|config)\.json")
OTHER_WAYS = "use `dump --style raw`, or give its schema with --schema and --message"


def _is_caffe(top: Outline) -> bool:
    layers, old_layers, name, layer_type = sized_field(100), sized_field(2), sized_field(4), number_field(5)
    return top.has(layers) or (top.inner(old_layers).has(layer_type) and top.inner(old_layers).is_name(name))


def _is_caffe2(top: Outline) -> bool:
    operators, operator_type = sized_field(2), sized_field(4)
    return top.inner(operators).is_identifier(operator_type)


def _starts_with(signature: bytes, offset: int = 0) -> Callable[[Blob], bool]:
    return lambda blob: blob.read(offset, len(signature)) == signature


def _is_zipped_model(blob: Blob) -> bool:
    """By its first entry, since documents and packages are zip archives too."""
    head = blob.head(256)
    return head.startswith(b"PK\x03\x04") and bool(_ZIPPED_MODEL_ENTRY.search(head))


def _by_signature(name: str, signature: bytes, description: str, offset: int = 0, *paths: str) -> Format:
    # A few bytes can be chance: "ORTM" is also where a producer named ORTModule starts.
    return Format(
        name,
        description=description,
        has_signature=_starts_with(signature, offset),
        evidence=Evidence.WEAK,
        unread_paths=paths,
    )


FORMATS = (
    Format(
        "compiled-coreml",
        description="a part of a compiled Core ML model, which has no reader; use the .mlmodel or .mlpackage",
        unread_paths=("*.mlmodelc/*",),
    ),
    Format(
        "coreml-part",
        description="a part of a Core ML package; name the .mlpackage, which needs its Manifest.json",
        unread_paths=("*.mlpackage/data/*",),
    ),
    Format(
        "caffe",
        description=f"a Caffe model, which has no reader; {OTHER_WAYS}",
        fits_fields=_is_caffe,
        fits_text=lambda text: text.has_any("layer.type", "layers.type"),
        unread_paths=("*.caffemodel",),
        evidence=Evidence.FAIR,
    ),
    Format(
        "caffe2",
        description=f"a Caffe2 model, which has no reader; {OTHER_WAYS}",
        fits_fields=_is_caffe2,
        fits_text=lambda text: text.has_any("op.type"),
        evidence=Evidence.FAIR,
    ),
    Format(
        "zip",
        description="a zip archive, as torch.export and Keras write; export the model to ONNX",
        has_signature=_is_zipped_model,
        evidence=Evidence.WEAK,
    ),
    Format(
        "other-archive",
        description="a PyTorch or Keras file of a sort that has no reader; export the model to ONNX",
        unread_paths=("*.pt", "*.pt2", "*.keras"),
    ),
    _by_signature("hdf5", b"\x89HDF", "an HDF5 file, as Keras writes; export it as a SavedModel"),
    _by_signature("pickle", b"\x80\x02", "a Python pickle that torch.save did not write; save its tensors with that"),
    _by_signature(
        "ort", b"ORTM", "an ONNX Runtime .ort model, which is not protobuf; use the .onnx that it came from", 4, "*.ort"
    ),
)
