"""Nothing is missed: walk each schema, change each field of each message in turn, and expect a report."""

import inspect
import re

import onnx
import pytest
from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor

import protodump
from benchmarks.scrambling import copy_of
from protodump.readers.coreml.schema import model_class as coreml_model
from protodump.readers.smaug.schema import messages as smaug_messages
from protodump.readers.tensorflow.schema import messages as tensorflow_messages
from tests.support import mobile_files
from tests.support.full_messages import NETWORK, ONNX, PROGRAM, SAVED_MODEL, TOPOLOGY

# Field 9999, a varint.
UNKNOWN_FIELD = b"\xf8\xf0\x04\x01"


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
# Where the values lie, and not what they are. tests/readers/test_side_files.py covers these.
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


COREML_COSMETIC = re.compile(
    r"""(^|\.)(shortDescription|docString|author|license|versionString|names)$
    | \.(layers|operations\.outputs|(blocks|block_specializations)\.inputs)\.name$ | \.layers\.output$
    | \.layers\.(in|out)putTensor$
    | \.models\.description\.(input|output|state)\.name$""",
    re.VERBOSE,
)


def missed_in_coreml(start, place_of, descriptor, most_uses):
    """`place_of` finds the message, of this descriptor, from which to walk."""
    missed = []
    for path, inner in paths(descriptor, most_uses):
        base = copy_of(start)
        descend(place_of(base), path)
        loaded = protodump.load(base.SerializeToString(), format="coreml")
        for field in (None, *filter(is_changeable, inner.fields)):
            edited = copy_of(base)
            change(descend(place_of(edited), path), field)
            place = ".".join([descriptor.name, *(each.name if each else "(unknown)" for each in (*path, field))])
            result = protodump.diff(loaded, protodump.load(edited.SerializeToString(), format="coreml"))
            is_cosmetic = COREML_COSMETIC.search(place.replace("Operation.", "Operation.operations."))
            # Values cannot be had from a side file with no folder, or from a table with too few entries.
            is_unread = result.verdict == "incomplete" and re.search("blobFileValue|lookupTable", place)
            if not (result.verdict == "different" or is_unread or (result.changes and is_cosmetic)):
                missed.append(place)
    return missed


def test_every_field_of_core_ml_is_noticed():
    start = text_format.Parse(NETWORK, coreml_model()())
    assert missed_in_coreml(start, lambda model: model, start.DESCRIPTOR, most_uses=1) == []
    weights = start.neuralNetwork.layers[0].innerProduct.weights
    in_use = lambda model: model.neuralNetwork.layers[0].innerProduct.weights  # noqa: E731
    assert missed_in_coreml(start, in_use, weights.DESCRIPTOR, most_uses=1) == []


@pytest.mark.parametrize("at", range(3), ids=["compressed weight", "setting", "op"])
def test_every_field_of_an_ml_programs_op_is_noticed(at):
    def operation(model):
        return model.mlProgram.functions["main"].block_specializations["CoreML8"].operations[at]

    start = text_format.Parse(PROGRAM, coreml_model()())
    assert missed_in_coreml(start, operation, operation(start).DESCRIPTOR, most_uses=2) == []


# Storage, which tests/readers/tflite/test_tflite.py covers, and the types of unions, which change with their tables.
TFLITE_STORAGE = re.compile(
    r"(^|\.)buffers\[\d+\]\.(offset|size)$|largeCustomOptions|(Options2?|details|array\w+)Type$"
)
# In the sample, another value of these says the same: the lower of two codes, the axis of a lone scale, and so on.
TFLITE_REDUNDANT = re.compile(
    r"""Codes\[[02]\]\.deprecatedBuiltinCode | Codes\[1\]\.builtinCode
    | tensors\[[067]\].quantization.quantizedDimension
    | tensors\[[0-7]\]\.hasRank | tensors\[[67]\]\.shapeSignature | tensors\[4\]\.name""",
    re.VERBOSE,
)
# Another value of these leaves a weight that cannot be worked out, which is then not compared.
TFLITE_DECODING = re.compile(r"\.(sparsity|details)\.|tensors\[[145]\]\.(buffer|type)$")
TFLITE_COSMETIC = re.compile(r"(tensors|subgraphs)\[\d+\]\.name$|description$|debugMetadataIndex$|hasRank$")


def tflite_fields(table, place=""):
    for name, value in vars(table).items():
        items = value if isinstance(value, list) else [value]
        if items and hasattr(items[0], "Pack"):
            for at, each in enumerate(items):
                yield from tflite_fields(each, f"{place}{name}[{at}]." if items is value else f"{place}{name}.")
        else:
            yield table, name, place + name


def other_tflite_value(table, name):
    """Of the type that the schema's own annotation gives."""
    current, declared = getattr(table, name), re.search(rf"{name}  # type: (.*)", inspect.getsource(table.__init__))[1]
    if re.search(r"[a-z0-9]T\b", declared):
        return None
    if "List" in declared:
        return [1] if current is None or not len(current) else [int(current[0]) ^ 1, *current[1:]]
    return (current or b"") + b"z" if "str" in declared else not current if declared == "bool" else current + 1


def missed_in_tflite(start, fields):
    loaded, missed = protodump.load(mobile_files.packed(start)), []
    for table, name, place in fields:
        current, other = getattr(table, name), other_tflite_value(table, name)
        if other is None or TFLITE_STORAGE.search(place):
            continue
        setattr(table, name, other)
        try:
            result = protodump.diff(loaded, mobile_files.packed(start))
            allowed = {"same": TFLITE_COSMETIC if result.changes else TFLITE_REDUNDANT, "incomplete": TFLITE_DECODING}
            if result.verdict != "different" and not allowed[result.verdict].search(place):
                missed.append(place)
        except protodump.ProtodumpError as error:
            assert re.search("it refers to|external buffer|too few for", str(error))
        setattr(table, name, current)
    return missed


def test_every_field_of_tflite_is_noticed():
    start = mobile_files.small_tflite(with_rare_parts=True)
    fields = [each for each in tflite_fields(start) if each[2] != "buffers[0].data"]
    assert len(fields) > 200 and missed_in_tflite(start, fields) == []


@pytest.mark.parametrize("union", ["BuiltinOptions", "BuiltinOptions2"])
def test_every_option_of_tflite_is_noticed(union):
    start, schema, missed = mobile_files.small_tflite(with_rare_parts=True), mobile_files.schema, []
    operator, field = start.subgraphs[0].operators[0], union.replace("B", "b")
    for name, number in vars(getattr(schema, union)).items():
        if name.endswith("Options"):
            options = getattr(schema, f"{name}T")()
            setattr(operator, f"{field}Type", number)
            setattr(operator, field, options)
            missed += missed_in_tflite(start, list(tflite_fields(options, f"{name}.")))
    assert missed == []
