"""The light half of SMAUG's formats."""

from protodump.model.dialect import Dialect
from protodump.readers.format import Evidence, Format
from protodump.readers.protobuf.outline import Outline, number_field, sized_field, sized_fields

SMAUG_DIALECT = Dialect("SMAUG", named_interface=False, declares_outputs=True, has_settings=False)
_READER = "protodump.readers.smaug.model:read"


def _is_topology(top: Outline) -> bool:
    name, nodes, backend, memory_policy = sized_field(1), sized_field(2), sized_field(3), number_field(4)
    op, output_tensors = number_field(2), sized_field(7)
    return top.has_only(name, nodes, backend, memory_policy) and top.inner(nodes).has(op, output_tensors)


def _is_params(top: Outline) -> bool:
    entries, name, values = sized_field(1), sized_field(1), sized_fields(2, 7)
    entry = top.inner(entries)
    is_name_and_values = entry.is_name(name) and entry.has_only(name, *values) and len(entry.keys) <= 2
    return top.has_only(entries) and is_name_and_values and not entry.is_descriptor()


FORMATS = (
    Format(
        "smaug",
        _READER,
        dialects=(SMAUG_DIALECT,),
        message="smaug.GraphProto",
        fits_fields=_is_topology,
        fits_text=lambda text: text.has_any("nodes.op", "mem_policy"),
        evidence=Evidence.FAIR,
        usual_names=("*_topo.txt",),
        git_patterns=("*_topo.pbtxt", "*_params.pb"),
    ),
    Format(
        "smaug-params",
        _READER,
        message="smaug.TensorDataArray",
        fits_fields=_is_params,
        fits_text=lambda text: text.has_any("data_array"),
        evidence=Evidence.FAIR,
    ),
)
