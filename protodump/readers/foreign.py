"""Formats that have no reader. They are recognised so that protodump can say what such a file is."""

import re
from collections.abc import Callable

from protodump.model.blob import Blob
from protodump.readers.format import Evidence, Format
from protodump.readers.protobuf.outline import Outline, number_field, sized_field
from protodump.sources.text import decoded

_ZIPPED_MODEL_ENTRY = re.compile(rb"data\.pkl|/\.data/|/data/0|/data/weights/|(metadata|config)\.json")
# Protocol 3 starts with a class or a container, and the later ones with a frame.
_OPENING_OF_A_PICKLE = re.compile(rb"\x80(\x02|\x03[c}\](]|[\x04\x05]\x95)")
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


def _by_opening(name: str, pattern: str, what: str) -> Format:
    """For a model that is kept as text."""

    def has_opening(blob: Blob) -> bool:
        return re.match(pattern, decoded(blob.head(512), "replace")) is not None

    return Format(name, description=f"{what}, which has no reader; export it to ONNX", has_signature=has_opening)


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
        unread_paths=("*.pt2", "*.keras"),
    ),
    _by_signature("hdf5", b"\x89HDF", "an HDF5 file, as Keras writes; export it as a SavedModel"),
    Format(
        "pickle",
        description="a Python pickle that torch.save did not write; save its tensors with that, or export it to ONNX",
        has_signature=lambda blob: _OPENING_OF_A_PICKLE.match(blob.head(3)) is not None,
        evidence=Evidence.WEAK,
        # The oldest protocol is text.
        unread_paths=("*.pkl", "*.pickle"),
    ),
    _by_opening("lightgbm", r"tree\s+version=v\d", "a LightGBM model"),
    _by_opening("ncnn", r"7767517\s+\d+ \d+\s", "an ncnn model"),
    _by_opening("openvino", r'(<\?xml.*?>\s*)?<net [^>]*version="\d+"', "an OpenVINO model"),
    _by_opening("pmml", r"(<\?xml.*?>\s*)?<PMML\s", "a PMML model"),
    _by_opening("tfjs", r'\{\s*("format":\s*"(graph|layers)-model"|"modelTopology":)', "a TensorFlow.js model"),
    _by_opening("xgboost", r'\{\s*"learner":\s*\{\s*"attributes":', "an XGBoost model"),
    _by_signature(
        "ort", b"ORTM", "an ONNX Runtime .ort model, which is not protobuf; use the .onnx that it came from", 4, "*.ort"
    ),
)
