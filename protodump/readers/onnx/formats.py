"""The light half of ONNX's formats."""

from protodump.model.dialect import Dialect
from protodump.readers.format import Evidence, Format
from protodump.readers.onnx import recognition

ONNX_DIALECT = Dialect(
    "ONNX",
    "protodump.readers.onnx.ops:OnnxOps",
    standard_ops="protodump.readers.onnx.known_ops:standard_ops",
    settle="protodump.readers.onnx.training:mention_by_reference",
    default_domain="ai.onnx",
    ordered_interface=True,
    declares_outputs=True,
    single_assignment=True,
    appends_to_side_files=True,
)
_MODEL_READER, _VALUE_READER = "protodump.readers.onnx.model:read", "protodump.readers.onnx.lone_values:read"

FORMATS = (
    Format(
        "onnx",
        _MODEL_READER,
        dialects=(ONNX_DIALECT,),
        message="onnx.ModelProto",
        fits_fields=recognition.is_model,
        fits_text=recognition.is_model_text,
        sure_names=("*.onnx",),
        usual_names=("*.onnxtxt", "*.onnxtext", "*.onnxjson", "*.txtpb", "*.textproto", "*.prototxt"),
        side_file_names=("*.data", "*_data"),
        git_patterns=("*.onnx", "*.onnx.data", "*.onnx_data"),
    ),
    Format(
        "onnx-graph",
        _MODEL_READER,
        message="onnx.GraphProto",
        fits_fields=recognition.is_graph,
        fits_text=lambda text: text.has_any("initializer", "value_info", "node.op_type"),
        evidence=Evidence.FAIR,
    ),
    Format(
        "onnx-sequence",
        _VALUE_READER,
        message="onnx.SequenceProto",
        fits_fields=recognition.is_sequence,
        fits_text=lambda text: text.has_any("tensor_values", "sequence_values", "map_values", "optional_values"),
        evidence=Evidence.WEAK,
    ),
    Format(
        "onnx-optional",
        _VALUE_READER,
        message="onnx.OptionalProto",
        fits_fields=recognition.is_empty_optional,
        fits_text=lambda text: text.has_any("tensor_value", "sequence_value", "map_value", "optional_value"),
        evidence=Evidence.WEAK,
    ),
    Format(
        "onnx-tensor",
        _VALUE_READER,
        message="onnx.TensorProto",
        fits_fields=recognition.is_tensor,
        fits_text=recognition.is_tensor_text,
        evidence=Evidence.WEAK,
    ),
)
