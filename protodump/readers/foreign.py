"""Formats that have no reader. They are recognised so that protodump can say what such a file is."""

from collections.abc import Callable

from protodump.model.blob import Blob
from protodump.readers.format import Evidence, Format
from protodump.readers.protobuf.outline import Outline, number_field, sized_field

OTHER_WAYS = "use `dump --style raw`, or give its schema with --schema and --message"


def _is_core_ml(top: Outline) -> bool:
    version, description, first_model_type = number_field(1), sized_field(2), 200
    return top.has(version, description) and max(top.field_numbers) >= first_model_type


def _is_caffe(top: Outline) -> bool:
    layers, old_layers, name, layer_type = sized_field(100), sized_field(2), sized_field(4), number_field(5)
    return top.has(layers) or (top.inner(old_layers).has(layer_type) and top.inner(old_layers).is_name(name))


def _is_caffe2(top: Outline) -> bool:
    operators, operator_type = sized_field(2), sized_field(4)
    return top.inner(operators).is_identifier(operator_type)


def _starts_with(signature: bytes, offset: int = 0) -> Callable[[Blob], bool]:
    return lambda blob: blob.read(offset, len(signature)) == signature


def _by_signature(name: str, signature: bytes, description: str, offset: int = 0) -> Format:
    # A few bytes can be chance: "ORTM" is also where a producer named ORTModule starts.
    return Format(name, description=description, has_signature=_starts_with(signature, offset), evidence=Evidence.WEAK)


FORMATS = (
    Format("coreml", description=f"a Core ML model, which has no reader; {OTHER_WAYS}", fits_fields=_is_core_ml),
    Format(
        "caffe",
        description=f"a Caffe model, which has no reader; {OTHER_WAYS}",
        fits_fields=_is_caffe,
        fits_text=lambda text: text.has_any("layer.type", "layers.type"),
        evidence=Evidence.FAIR,
    ),
    Format(
        "caffe2",
        description=f"a Caffe2 model, which has no reader; {OTHER_WAYS}",
        fits_fields=_is_caffe2,
        fits_text=lambda text: text.has_any("op.type"),
        evidence=Evidence.FAIR,
    ),
    _by_signature("zip", b"PK\x03\x04", "a zip archive, as torch.save and Keras write; export the model to ONNX"),
    _by_signature("hdf5", b"\x89HDF", "an HDF5 file, as Keras writes; export it as a SavedModel"),
    _by_signature("gguf", b"GGUF", "a GGUF file, which is not protobuf"),
    _by_signature("pickle", b"\x80\x02", "a Python pickle, as old torch.save wrote; export the model to ONNX"),
    _by_signature("tflite", b"TFL3", "a TensorFlow Lite model, which is not protobuf", offset=4),
    _by_signature(
        "ort", b"ORTM", "an ONNX Runtime .ort model, which is not protobuf; use the .onnx that it came from", offset=4
    ),
    _by_signature("safetensors", b'\0\0{"', "a safetensors file, which is not protobuf", offset=6),
)
