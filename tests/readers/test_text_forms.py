"""Text files as people save them, and protos of a schema that the user brings."""

import importlib.util
import struct
import tracemalloc

import onnx
import pytest
from google.protobuf import descriptor_pb2, json_format, text_format

import protodump
from tests.support.building import noise, verdict, weighted
from tests.support.running import BEFORE, cli, missing, refusal, strict_json

MODEL = onnx.load(BEFORE)
FORMS = {
    "text": "# Größe\n" + text_format.MessageToString(MODEL),
    "one line": text_format.MessageToString(MODEL, as_one_line=True, pointy_brackets=True),
    "json": "// Größe\n" + json_format.MessageToJson(MODEL),
    "json as onnx writes it": json_format.MessageToJson(MODEL, preserving_proto_field_name=True),
    "syntax": "// Größe\n" + onnx.printer.to_text(MODEL),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("cp1252", "\r")],
)
def test_forms_and_encodings(form, encoding, line_end):
    reference = onnx.parser.parse_model(FORMS[form].partition("\n")[2]) if form == "syntax" else MODEL
    assert verdict(reference, FORMS[form].replace("\n", line_end).encode(encoding)) == "same"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('ir_version: 9\ngraph {\n  name: "g"\n  colour: 3\n}', 'line 4, column 3: .*no field named "colour"'),
        ("ir_version: 9\nproducer_name: 7", "line 2, column 16"),
        ('{"irVersion": 9,\n "graph": {,}}', "line 2, column 12"),
        ('{"irVersion": 9, "colour": 3}', 'no field named "colour"'),
        ('{"irVersion": 9, "irVersion": 8}', "comes twice"),
        ("<ir_version: 9>\ng (float[2] x) => (float[2] y) {\n y = = Relu(x)\n}", "line 3, column"),
    ],
)
def test_syntax_errors(text, says):
    with pytest.raises(protodump.ProtodumpError, match=says):
        protodump.load(text.encode())


def test_a_shortened_dump_is_not_read_as_a_model_without_weights():
    with pytest.raises(protodump.ProtodumpError, match="--full"):
        protodump.load(protodump.dump(BEFORE, "pbtxt").encode())


SCHEMA = """syntax = "proto2"; package shop;
message Item { optional string name = 1; optional int32 count = 2 [default = 1]; repeated float sizes = 3; }
message Order { repeated Item items = 1; }"""


@pytest.fixture(params=["proto", "descriptor set"])
def schema(request, tmp_path):
    if request.param == "proto":
        if not importlib.util.find_spec("grpc_tools"):
            missing("grpcio-tools is not installed")
        (tmp_path / "shop.proto").write_text(SCHEMA)
        return "shop.proto"
    described = """file { name: "shop.proto" package: "shop"
      message_type { name: "Item" field { name: "name" number: 1 type: TYPE_STRING }
        field { name: "count" number: 2 type: TYPE_INT32 default_value: "1" } }
      message_type { name: "Order"
        field { name: "items" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Item" } } }"""
    (tmp_path / "shop.desc").write_bytes(
        text_format.Parse(described, descriptor_pb2.FileDescriptorSet()).SerializeToString()
    )
    return "shop.desc"


@pytest.mark.external
def test_any_message_with_its_schema(schema, tmp_path):
    (tmp_path / "old.bin").write_bytes(b"\n\x05\n\x03tea\n\x05\n\x03jam")
    (tmp_path / "new.txt").write_text('items { name: "tea" } items { name: "jam" count: 0 }')
    options = "--schema", schema, "--message", "Order"
    assert cli("dump", "old.bin", *options).out == 'items {\n  name: "tea"\n}\nitems {\n  name: "jam"\n}\n'
    done = cli("diff", "old.bin", "new.txt", "--format", "json", *options)
    assert done.returncode == 1
    assert [(change["field"], change["after"]) for change in strict_json(done.out)["changes"]] == [
        ("items[1].count", 0)
    ]
    assert cli("diff", "old.bin", "old.bin", *options).returncode == 0
    assert "did you mean 'shop.Order'" in refusal("dump", "old.bin", "--schema", schema, "--message", "shop.Ordre")


def test_raw():
    content = b"\x08\x96\x01\x12\x05\x0a\x03tea\x1d\x00\x00\x80\x3f\x22\x02\xff\x00\x2b\x08\x01\x2c"
    assert protodump.dump(content, "raw").splitlines() == [
        "1: varint 150",
        "2: message {",
        '  1: string "tea"',
        "}",
        "3: i32 0x3f800000 (1.0)",
        "4: bytes ff00",
        "5: group {",
        "  1: varint 1",
        "}",
    ]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("jam tea bun", [("items order", ["tea", "jam", "bun"], ["jam", "tea", "bun"])]),
        ("bun tea=2 jam", [("items order", ["tea", "jam", "bun"], ["bun", "tea", "jam"]), ("items[1].count", None, 2)]),
        ("egg tea jam bun", [("items[0]", None, {"name": "egg"})]),
        ("tea bun", [("items[1]", {"name": "jam"}, None)]),
    ],
)
@pytest.mark.parametrize("schema", ["descriptor set"], indirect=True)
def test_entries_that_moved_are_said_once(schema, tmp_path, new, expected):
    for name, items in (("old", "tea jam bun"), ("new", new)):
        entries = (item.partition("=") for item in items.split())
        (tmp_path / name).write_text(
            " ".join(f'items {{ name: "{n}" count: {count or 1} }}' for n, _, count in entries)
        )
    done = cli("diff", "old", "new", "--format", "json", "--schema", schema, "--message", "Order")
    assert done.returncode == 1
    assert [(each["field"], each["before"], each["after"]) for each in strict_json(done.out)["changes"]] == expected


@pytest.mark.parametrize("values", [[0.5, 2, 3], [0, 0.5], [0.003, 0, 7]])
def test_raw_floats_are_not_taken_for_wide_text(values):
    with pytest.raises(protodump.ProtodumpError, match="is not a model"):
        protodump.load(struct.pack(f"<{len(values)}f", *values))


def test_a_long_string_is_read_as_protobuf_reads_it():
    message = weighted(noise(40, 100))
    message.doc_string = 'größe "層" \\ \U0001f600 ' * 900
    for as_utf8 in (False, True):
        text = text_format.MessageToString(message, as_utf8=as_utf8)
        assert protodump.diff(message, text.encode(), fail_on="all").changes == []
    with pytest.raises(protodump.ProtodumpError, match="missing ending quote"):
        protodump.load(f'ir_version: 9\ngraph {{ name: "{"a" * 9000}\\"\n}}'.encode())


def test_text_takes_under_ten_times_its_size():
    text = text_format.MessageToString(weighted(noise(200, 1000))).encode()
    protodump.load(text_format.MessageToString(weighted(noise(2))).encode())
    tracemalloc.start()
    protodump.load(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * len(text)
