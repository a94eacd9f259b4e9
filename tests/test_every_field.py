"""Nothing is missed: walk each schema, change each field of each message in turn, and expect a report."""

import re

import onnx
import pytest
from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor

import protodump
from benchmarks.scrambling import copy_of
from protodump.readers.smaug.schema import messages as smaug_messages
from protodump.readers.tensorflow.schema import messages as tensorflow_messages

# Field 9999, a varint.
UNKNOWN_FIELD = b"\xf8\xf0\x04\x01"

ONNX = """ir_version: 10 opset_import { version: 21 }
graph {
  name: "g"
  node { op_type: "LeakyRelu" input: "x" output: "a" attribute { name: "alpha" f: 0.5 type: FLOAT } }
  node { op_type: "Add" input: "a" input: "w" output: "b" }
  node { op_type: "f" domain: "local" input: "b" output: "y" }
  initializer { name: "w" dims: 2 data_type: 1 float_data: [1, 2] }
  sparse_initializer {
    values { name: "s" dims: 1 data_type: 1 float_data: 1 } indices { dims: 1 data_type: 7 int64_data: 0 } dims: 4
  }
  input { name: "x" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
  output { name: "y" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
  value_info { name: "a" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
}
functions { name: "f" domain: "local" input: "p" output: "q" node { op_type: "Neg" input: "p" output: "q" } }"""

SAVED_MODEL = """meta_graphs {
  meta_info_def { tags: "serve" stripped_op_list { op { name: "Mul" attr { name: "T" type: "type" } } } }
  graph_def {
    node { name: "y" op: "Mul" input: "x" input: "k" attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "k" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 2 } } } }
    library { function {
      signature { name: "f" input_arg { name: "p" type: DT_FLOAT } output_arg { name: "q" type: DT_FLOAT } }
      node_def { name: "n" op: "Neg" input: "p" } ret { key: "q" value: "n:y:0" }
    } }
  }
  signature_def { key: "run" value {
    inputs { key: "x" value { name: "x:0" dtype: DT_FLOAT } } outputs { key: "y" value { name: "y:0" dtype: DT_FLOAT } }
  } }
}"""

TENSOR = "data_type: Float32 shape { dims: 2 layout: NC } data_format: Uncompressed"
TOPOLOGY = f"""name: "net"
nodes {{ name: "relu" op: ReLU parents: "data" src_tensors_indices: 0
  input_tensors {{ name: "data/out" {TENSOR} }} output_tensors {{ name: "relu/out" {TENSOR} }} }}
nodes {{ name: "data" op: Data
  input_tensors {{ name: "data/in" {TENSOR} }} output_tensors {{ name: "data/out" {TENSOR} }} }}"""

SCHEMAS = {
    "onnx": (onnx.ModelProto, ONNX, "onnx"),
    "tensorflow": (tensorflow_messages()["SavedModel"], SAVED_MODEL, "tf-saved-model"),
    "smaug": (smaug_messages()["GraphProto"], TOPOLOGY, "smaug"),
    "smaug params": (
        smaug_messages()["TensorDataArray"],
        'data_array { name: "w" float_data: [1, 2] }',
        "smaug-params",
    ),
}
# Where the values lie, and not what they are. tests/test_side_files.py covers these.
STORAGE = ("onnx.TensorProto.external_data", "onnx.TensorProto.data_location")


# Changing these cannot change what a model computes. Any other field must fail the default policy.
COSMETIC = re.compile(
    r"""(^|\.)(doc_string|\w*debug_info|stripped_op_list)(\.|$)
    | \.metadata_props(\.|$)
    | ^producer_(name|version)$
    | (^|\.)(graph|g|graphs|node|nodes|t|tensors|values|indices|value_info|variable|signature)\.name$
    | (^|\.)((in|out)put_tensors|data_array)\.name$ | ^name$
    | \.value_info$
    | \.meta_info_def\.(\w+_version|stripped_default_attrs)$
    | \.signature\.(summary|description)$""",
    re.VERBOSE,
)


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def content(field):
    return field.message_type.fields_by_name["value"] if is_map(field) else field


def paths(descriptor, most_uses):
    """Routes to every message, breadth first. Schemas are recursive, so each field is taken a few times only."""
    pending, uses = [((), descriptor)], {}
    for path, message in pending:
        yield path, message
        for field in message.fields:
            uses[field] = uses.get(field, 0) + 1
            if content(field).message_type is not None and uses[field] <= most_uses and field.full_name not in STORAGE:
                pending.append(((*path, field), content(field).message_type))


def map_key(field, holder):
    is_text = field.message_type.fields_by_name["key"].type == FieldDescriptor.TYPE_STRING
    return min(holder, default="key" if is_text else 0)


def descend(message, path):
    for field in path:
        holder = getattr(message, field.name)
        if is_map(field):
            message = holder[map_key(field, holder)]
        elif field.is_repeated:
            message = holder[0] if holder else holder.add()
        else:
            message = holder
            message.SetInParent()
    return message


def other_value(field, current):
    if field.enum_type is not None:
        return next(each.number for each in field.enum_type.values if each.number not in (current, 0))
    if field.type == FieldDescriptor.TYPE_BOOL:
        return not current
    if field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
        return (current or b"") + b"abcd" if field.type == FieldDescriptor.TYPE_BYTES else (current or "") + "z"
    return (current or 0) + 1


def change(message, field):
    """For a field that holds messages, add one more; their own fields have their own turn."""
    if field is None:
        message.MergeFromString(UNKNOWN_FIELD)
        return
    holder = getattr(message, field.name)
    if is_map(field) and content(field).message_type is None:
        key = map_key(field, holder)
        holder[key] = other_value(content(field), holder.get(key))
    elif field.message_type is not None:
        holder.add()
    elif not field.is_repeated:
        setattr(message, field.name, other_value(field, holder))
    elif holder:
        holder[0] = other_value(field, holder[0])
    else:
        holder.append(other_value(field, None))


def is_changeable(field):
    holds_messages = content(field).message_type is not None
    return field.full_name not in STORAGE and not (holds_messages and (is_map(field) or not field.is_repeated))


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_field_is_noticed(name):
    message_class, text, format_name = SCHEMAS[name]
    start, missed, tried = text_format.Parse(text, message_class()), [], set()
    params = smaug_messages()["TensorDataArray"](data_array=[{"name": "data/in", "float_data": [1, 2]}])

    def load(message):
        return protodump.load(message.SerializeToString(), format=format_name, params=params)

    for path, descriptor in paths(message_class.DESCRIPTOR, most_uses=3):
        base = copy_of(start)
        descend(base, path)
        loaded = load(base)
        for field in (None, *filter(is_changeable, descriptor.fields)):
            edited = copy_of(base)
            change(descend(edited, path), field)
            tried.add(field)
            place = ".".join(each.name if each else "(unknown)" for each in (*path, field))
            result = protodump.diff(loaded, load(edited))
            if not (result.verdict == "different" or (result.changes and COSMETIC.search(place))):
                missed.append(place)
    assert missed == []
    assert tried >= {
        field for _, each in paths(message_class.DESCRIPTOR, 1) for field in each.fields if is_changeable(field)
    }
