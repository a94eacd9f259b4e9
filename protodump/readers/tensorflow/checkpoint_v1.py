"""Checkpoints of TensorFlow's first format: one table that holds the values too."""

from dataclasses import replace

from protodump.base.errors import Malformed
from protodump.model.blob import Blob, Filled
from protodump.model.tensor import Tensor
from protodump.model.text import encode
from protodump.readers import sliced_variables
from protodump.readers.protobuf import skeleton
from protodump.readers.protobuf.outline import Outline, sized_field
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.tensorflow.schema import messages
from protodump.readers.tensorflow.slice_keys import extents_of, slice_key
from protodump.readers.tensorflow.table import SortedTable
from protodump.readers.tensorflow.tensors import LAYOUT, TensorProtoReader, shaped_tensor
from protodump.sources.streams import Scratch


def is_v1(header: Blob) -> bool:
    """A bundle's header starts with a number, and this one's with a message."""
    return Outline.of(header).has(sized_field(1))


def read_variables(table: SortedTable, stored_header: Blob) -> list[Tensor]:
    header = skeleton.parse(stored_header, messages()["V1Entry"], None).message.header
    variables, scratch = [], Scratch()
    for listed in header.tensors:
        whole = shaped_tensor(listed.name, listed.dtype, listed.shape)
        parts = [_part(table, whole, listed.dtype, extents_of(each)) for each in listed.slices]
        variables += sliced_variables.joined(whole, parts, scratch) or [whole]
    for tensor in variables:
        tensor.held_by = tensor.name
    return variables


def _part(
    table: SortedTable, whole: Tensor, dtype: int, extents: sliced_variables.Extents
) -> sliced_variables.TensorPiece:
    name = sliced_variables.part_name(whole.name, extents)
    stored = table.take(slice_key(encode(whole.name), extents))
    if stored is None or len(extents) != len(whole.shape):
        raise Malformed(f"it lacks the part {name}")
    document = skeleton.parse(stored, messages()["V1Entry"], LAYOUT)
    # The entry has only the values.
    values = document.message.part.values
    values.dtype = dtype
    values.ClearField("tensor_shape")
    for (_, length), size in zip(extents, whole.shape, strict=True):
        values.tensor_shape.dim.add(size=size if length < 0 else length)
    tensor = TensorProtoReader(document, Remainders(document)).read(values)
    if isinstance(tensor.data, Filled):
        raise Malformed(f"{name} holds fewer values than its shape says")
    # The values lie in the file itself, and whatever else the message holds stays with the variable.
    whole.remainder |= tensor.remainder
    return sliced_variables.TensorPiece(extents, replace(tensor, name=name))
