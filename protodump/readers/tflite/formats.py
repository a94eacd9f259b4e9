"""The light half of TFLite."""

from protodump.model.dialect import Dialect
from protodump.readers.format import Format

IDENTIFIER, IDENTIFIER_AT = b"TFL3", 4
# Attributes that no table of options has: of the operator code, and of the tensor that a node writes.
OP_VERSION, SCALE, ZERO_POINT = "op_version", "output_scale", "output_zero_point"
TFLITE_DIALECT = Dialect(
    "TFLite",
    "protodump.readers.tflite.ops:TfliteOps",
    settle="protodump.readers.tflite.undecoded:settle",
    standard_ops="protodump.readers.tflite.schema:standard_ops",
    ordered_interface=True,
    declares_outputs=True,
    named_free_values=False,
    named_functions=False,
    nests_properties=True,
)

FORMATS = (
    Format(
        "tflite",
        "protodump.readers.tflite.reader:read",
        dialects=(TFLITE_DIALECT,),
        # Before it stands the offset of the root table, whose high byte tells it from a name that has these letters.
        has_signature=lambda blob: blob.read(IDENTIFIER_AT, 4) == IDENTIFIER and blob.head(4)[3] == 0,
        sure_names=("*.tflite",),
        reads_by_name=True,
        git_patterns=("*.tflite",),
    ),
)
