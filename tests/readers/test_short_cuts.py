"""Where protodump uses more of a library than its public parts, the result is that of the public way."""

import inspect
import pickle
import sys
import tomllib
import warnings
from itertools import chain

import onnx
import pytest

from benchmarks.inputs import ROOT
from protodump.base import extras
from protodump.readers.coreml.schema import model_class
from protodump.readers.tflite import schema
from tests.support.running import BEFORE, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_each_such_library_is_capped():
    requirements = [*PROJECT["dependencies"], *chain(*PROJECT["optional-dependencies"].values())]
    capped = {requirement.partition(">=")[0] for requirement in requirements if ",<=" in requirement}
    assert capped == {"onnx", "coremltools", "ai-edge-litert", "llama-cpp-python"}


def test_the_advice_for_an_extra_names_its_requirement():
    declared = [extra for extra in vars(extras).values() if isinstance(extra, extras.Extra)]
    assert declared
    for extra in declared:
        assert extra.requirement in PROJECT["optional-dependencies"][extra.name]


def by_the_short_cut(expression):
    """Its value in a process of protodump's own, in which the onnx package was never imported."""
    script = f"""
import pickle, sys
from protodump.base import process
process.claim()
from protodump.readers.onnx import inference, library, model, ops
value = {expression}
assert "onnx" not in sys.modules
sys.stdout.buffer.write(pickle.dumps(value))
import onnx
assert onnx.ModelProto is library.schema().ModelProto and onnx.defs.get_schema("Relu")
"""
    done = run(sys.executable, "-c", script)
    assert done.returncode == 0, done.err
    return pickle.loads(done.stdout)


def test_onnx_defaults():
    expected = {}
    for definition in onnx.defs.get_all_schemas_with_history():
        defaults = {name: attribute.default_value for name, attribute in definition.attributes.items()}
        expected[definition.name, definition.domain, definition.since_version] = {
            name: onnx.helper.get_attribute_value(default)
            for name, default in defaults.items()
            if default.type and name != "activations"
        }
    values = "{name: default.value for name, default in ops._schema_defaults(*key).items()}"
    assert by_the_short_cut(f"{{key: {values} for key in {list(expected)}}}") == expected


def test_onnx_newest_opsets():
    ranges = by_the_short_cut("library.native().defs.schema_version_map()")
    assert (ranges[""][1], ranges["ai.onnx.ml"][1]) == (
        onnx.defs.onnx_opset_version(),
        onnx.defs.onnx_ml_opset_version(),
    )


def test_onnx_inference():
    inferred = by_the_short_cut(f"inference._infer(open({str(BEFORE)!r}, 'rb').read())")
    expected = onnx.shape_inference.infer_shapes(onnx.load(BEFORE), data_prop=True).graph.value_info
    assert expected
    for value in expected:
        sizes = tuple(size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim)
        assert inferred[0][value.name].shape == sizes


def test_onnx_parser():
    text = '<ir_version: 9, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }'
    succeeded, _, content = by_the_short_cut(f"model._run_parser({text!r}, False)")
    assert succeeded and onnx.ModelProto.FromString(content) == onnx.parser.parse_model(text)


def test_core_ml_schema():
    short = model_class()
    with warnings.catch_warnings(action="ignore"):
        public = pytest.importorskip("coremltools").proto.Model_pb2.Model
    assert short.DESCRIPTOR is public.DESCRIPTOR


class RecordingBuilder:
    """Takes the place of a FlatBuffers builder, to learn what the generated code writes for a field."""

    def __getattr__(self, method):
        return lambda slot, _, default: setattr(self, "written", (slot, method, default))


def test_tflite_schema():
    from ai_edge_litert import schema_py_generated as generated

    codes = {"Bool": "?", "Float32": "f", "Float64": "d", "Int8": "b", "Int16": "h", "Int32": "i", "Int64": "q"}
    codes |= {"Uint8": "B", "Uint16": "H", "Uint32": "I", "Uint64": "Q"}
    tables = enums = 0
    for name, declared in inspect.getmembers(generated, inspect.isclass):
        if hasattr(declared, "GetRootAs"):
            tables += 1
            expected = {}
            for adder in (adder for adder in vars(generated) if adder.startswith(f"{name}Add")):
                if hasattr(declared, field := adder.removeprefix(f"{name}Add")):
                    getattr(generated, adder)(builder := RecordingBuilder(), 0)
                    slot, method, default = builder.written
                    code = codes.get(method.removeprefix("Prepend").removesuffix("Slot"))
                    is_list = hasattr(declared, f"{field}Length")
                    expected[slot] = (field.lower(), is_list, (code, default) if code else None)
            found = {}
            for slot, field in schema.fields(name).items():
                is_one_number = schema.is_number(field.holds) and not field.is_list
                number = (field.holds, field.default) if is_one_number else None
                found[slot] = (field.name.replace("_", ""), field.is_list, number)
            assert found == {slot: (key.replace("_", ""), *rest) for slot, (key, *rest) in expected.items()}, name
        elif members := {number: member for member, number in vars(declared).items() if isinstance(number, int)}:
            enums += 1
            assert schema.enum(name) == members, name
    assert tables > 100 and enums > 10
