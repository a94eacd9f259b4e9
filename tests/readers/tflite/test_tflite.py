"""TFLite. fixtures/make_tflite.py wrote the files, and LiteRT's own classes and interpreter say what is in them."""

import struct
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

import protodump
from protodump.readers.tflite import schema as read_schema
from tests.support import weight_files
from tests.support.building import found, only, verdict
from tests.support.mobile_files import TFLITE, buffer, packed, real_values, schema, small_tflite, totals, unpacked

NET, INT8, COUNTER = (TFLITE / f"{name}.tflite" for name in ("net", "net.int8", "counter"))
WEIGHTS = dict(np.load(TFLITE / "weights.npz"))
TYPES, OPS = schema.TensorType, schema.BuiltinOperator


def edited(name, edit):
    edit(model := unpacked(name))
    return packed(model)


def by_the_interpreter(model, index):
    """What DEQUANTIZE makes of a tensor of the first subgraph."""
    stored = model.subgraphs[0].tensors[index]
    step = schema.SubGraphT([stored, schema.TensorT(stored.shape)], [], [1], [schema.OperatorT(0, [0], [1])])
    code = schema.OperatorCodeT(OPS.DEQUANTIZE, builtinCode=OPS.DEQUANTIZE)
    content = packed(schema.ModelT(3, [code], [step], buffers=model.buffers))
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    interpreter.invoke()
    return interpreter.get_tensor(1)


def test_the_schema_is_read_as_the_package_defines_it():
    tables = [name for name in vars(schema) if f"{name}T" in vars(schema)]
    assert len(tables) > 150
    for name in tables:
        expected = {key.lower(): value for key, value in vars(getattr(schema, f"{name}T")()).items()}
        fields = read_schema.fields(name).values()
        assert {each.name.replace("_", ""): each.default for each in fields} == expected


@pytest.mark.parametrize("name", ["net.int8", "net.int4"])
def test_real_values_are_the_interpreters(name):
    model, ours = unpacked(name), real_values(TFLITE / f"{name}.tflite")
    tensors = enumerate(model.subgraphs[0].tensors)
    narrow = [
        at
        for at, each in tensors
        if each.type in (TYPES.INT8, TYPES.INT4) and model.buffers[each.buffer].data is not None
    ]
    assert narrow
    for expected in (by_the_interpreter(model, at) for at in narrow):
        assert any(np.array_equal(expected, each) for each in ours.values())


def test_blocks_give_what_the_interpreter_computes_with():
    model, matrix = unpacked("net.blocks"), real_values(TFLITE / "net.blocks.tflite")["fc/matmul"]
    main = model.subgraphs[0]
    main.operators = main.operators[-1:]
    main.inputs, main.operators[0].inputs = main.operators[0].inputs[:1], [*main.operators[0].inputs[:2], -1]
    interpreter = Interpreter(model_content=packed(model))
    interpreter.allocate_tensors()
    for at in (0, 31, 32, 63):
        interpreter.set_tensor(int(main.inputs[0]), np.eye(64, dtype=np.float32)[at : at + 1])
        interpreter.invoke()
        assert np.allclose(interpreter.get_tensor(int(main.outputs[0]))[0], matrix[:, at], rtol=1e-5, atol=1e-7)


def test_sparse_weights_are_the_dense_ones():
    ours = real_values(TFLITE / "sparse.tflite").values()
    assert all(any(np.array_equal(each, own) for own in ours) for each in np.load(TFLITE / "pruned.npz").values())


@pytest.mark.parametrize(("name", "most"), [("float16", 1e-3), ("int8", 0.01), ("int4", 0.15), ("blocks", 0.15)])
def test_quantized_weights_are_measured_in_real_units_and_counted_unpacked(name, most):
    path = TFLITE / f"net.{name}.tflite"
    errors = [each["delta"]["relative_l2"] for each in found(NET, path) if each["category"] == "weights"]
    assert len(errors) == (6 if name in ("float16", "int8") else 1) and 0 < max(errors) < most
    assert totals(path)["parameters"] == sum(each.size for each in WEIGHTS.values())


def kernel_of(model):
    return next(each for each in model.subgraphs[0].tensors if list(each.shape) == [4, 3, 3, 3])


@pytest.mark.parametrize("field", ["scale", "zeroPoint"])
def test_a_weights_scale_never_passes(field):
    def nudge(model):
        numbers = getattr(kernel_of(model).quantization, field)
        numbers[2] = numbers[2] * 2 + (field == "zeroPoint") * 40

    new = edited("net.int8", nudge)
    change = only(INT8, new)
    assert (change["category"], change["layer"], change["delta"]["max_at"][0]) == ("weights", "conv", 2)
    assert verdict(INT8, new, atol=0.01) == verdict(protodump.dump(INT8, "json").encode(), new) == "different"


def test_a_recalibrated_activation_is_a_change_of_weights_whatever_the_tolerance():
    result = protodump.diff(INT8, TFLITE / "net.int8.recalibrated.tflite", atol=1e9)
    assert result.verdict == "different" and {each.category for each in result.changes} == {"weights"}
    assert "output_scale and output_zero_point changed" in result.report()
    assert "conv/CONV_2D: output_scale 0." in result.report()


def test_an_activation_that_loses_its_scale():
    def strip(model):
        main = model.subgraphs[0]
        main.tensors[main.operators[1].outputs[0]].quantization = None

    assert "{scaled=no}" in only(INT8, edited("net.int8", strip))["after"]


def test_the_scale_of_an_input_is_part_of_the_interface():
    new = small_tflite()
    new.subgraphs[0].tensors[0].quantization.scale = [0.25]
    assert only(packed(small_tflite()), packed(new))["breaking"]


def test_options_read_as_attributes():
    def edit(model):
        options = model.subgraphs[0].operators[0].builtinOptions
        options.fusedActivationFunction, options.strideW = 0, 2

    changes = {
        each["field"]: (each["before"], each["after"], each["layer"]) for each in found(NET, edited("net", edit))
    }
    assert changes == {"fused_activation_function": ("RELU", "NONE", "conv"), "stride_w": (1, 2, "conv")}


def test_custom_options_are_compared_as_bytes_and_explained():
    def edit(model):
        model.subgraphs[0].operators[0].customOptions = list(flexbuffers.Dumps({"T": 0, "reverse": False}))

    changes = {each["field"]: each["after"] for each in found(TFLITE / "custom.tflite", edited("custom", edit))}
    assert changes.keys() == {"custom_options", "custom_options.reverse"} and changes["custom_options.reverse"] is False


def behind(model):
    """With its buffers and custom options behind the flatbuffer."""
    holders = [(each, "data", "offset", "size") for each in model.buffers]
    holders += [
        (each, "customOptions", "largeCustomOptionsOffset", "largeCustomOptionsSize")
        for each in model.subgraphs[0].operators
    ]
    start, tail = 1 << 14, b""
    for table, data, offset, size in holders:
        content = b"" if getattr(table, data) is None else bytes(getattr(table, data))
        vars(table).update({data: None, offset: start + len(tail) if content else 1, size: len(content) or 1})
        tail += content
    return packed(model).ljust(start, b"\0") + tail


@pytest.mark.parametrize("name", ["net.int8", "custom"])
def test_buffers_behind_the_flatbuffer_are_no_change(name):
    content = behind(unpacked(name))
    assert found(TFLITE / f"{name}.tflite", content, fail_on="all") == []
    with pytest.raises(protodump.ProtodumpError, match="truncated or damaged: a buffer lies at"):
        protodump.load(content[:-1])


def test_buffers_in_another_file():
    model = unpacked("net")
    kernel = kernel_of(model)
    content, kernel.buffer, kernel.externalBuffer = bytes(model.buffers[kernel.buffer].data), 0, 7
    model.externalBufferGroups = [schema.ExternalBufferGroupT(b"weights.bin")]
    model.externalBuffers = [schema.ExternalBufferT(7, 0, 3, len(content))]
    Path("m.tflite").write_bytes(packed(model))
    assert verdict(NET, "m.tflite") == "incomplete"
    Path("weights.bin").write_bytes(bytes(3) + content)
    assert verdict(NET, "m.tflite") == "same"
    Path("weights.bin").write_bytes(bytes(3) + content[::-1])
    assert verdict(NET, "m.tflite") == "different"


def test_labels_that_are_appended():
    for name, year, labels in (("a", 2020, "cat\ndog"), ("b", 2024, "cat\ndog"), ("c", 2020, "dog\ncat")):
        Path(name).write_bytes(NET.read_bytes())
        with zipfile.ZipFile(name, "a") as archive:
            archive.writestr(zipfile.ZipInfo("labels.txt", (year, 1, 1, 0, 0, 0)), labels)
    assert verdict("a", "b") == "same" and only("a", "c")["field"] == "appended file labels.txt"
    assert verdict(NET, NET.read_bytes() + b"more") == "different"


def test_signatures_are_the_interface_and_share_their_weights():
    main = protodump.load(COUNTER).graph
    assert [each.name for each in main.inputs] == ["add/x", "grow/x"]
    assert sorted(each.name for each in main.outputs) == ["add/after", "add/before", "grow/label", "grow/y"]
    assert totals(COUNTER)["parameters"] == 16 * 64 + 16

    def swap(model):
        first, second = model.signatureDefs[0].outputs
        first.name, second.name = second.name, first.name

    assert verdict(COUNTER, edited("counter", swap), fail_on="breaking") == "different"


def test_the_order_of_subgraphs_is_no_change_and_what_they_hold_is():
    def exchange(model, also_calls):
        loop = next(
            op for each in model.subgraphs for op in each.operators if hasattr(op.builtinOptions, "condSubgraphIndex")
        )
        cond, body = loop.builtinOptions.condSubgraphIndex, loop.builtinOptions.bodySubgraphIndex
        model.subgraphs[cond], model.subgraphs[body] = model.subgraphs[body], model.subgraphs[cond]
        if also_calls:
            loop.builtinOptions = schema.WhileOptionsT(body, cond)

    assert found(COUNTER, edited("counter", lambda model: exchange(model, True))) == []
    assert verdict(COUNTER, edited("counter", lambda model: exchange(model, False))) == "different"
    faster = COUNTER.read_bytes().replace(struct.pack("<f", 1.5), struct.pack("<f", 2.5))
    assert [(each["before"], each["after"]) for each in found(COUNTER, faster)] == [(1.5, 2.5)]


def test_a_variable_that_is_read_before_it_is_written():
    def write_last(model):
        operators = model.subgraphs[0].operators
        codes = [model.operatorCodes[each.opcodeIndex].builtinCode for each in operators]
        operators.append(operators.pop(codes.index(OPS.ASSIGN_VARIABLE)))

    assert verdict(COUNTER, edited("counter", write_last)) == "different"


def from_the_future(add_field):
    """Its operator's options have a field in a slot that the schema lacks."""

    class Newer:
        def Pack(self, builder):
            text = builder.CreateString("new")
            builder.StartObject(21)
            add_field(builder, text)
            return builder.EndObject()

    model = small_tflite()
    model.subgraphs[0].operators[0].builtinOptions = Newer()
    return packed(model)


def test_what_the_schema_lacks_is_compared_or_named():
    one, two = (from_the_future(lambda builder, _, n=n: builder.PrependInt8Slot(20, n, 0)) for n in (1, 2))
    assert verdict(one, one) == "same" and only(one, two)["field"] == "unknown field 20"
    pointing = from_the_future(lambda builder, text: builder.PrependUOffsetTRelativeSlot(20, text, 0))
    for old in (pointing, protodump.dump(pointing, "json").encode()):
        result = protodump.diff(old, pointing, ignore="weights")
        assert result.verdict == "incomplete" and "field 20 of FullyConnectedOptions" in result.report()
    old, new = small_tflite(), small_tflite()
    for model, content in ((old, b"ab"), (new, b"ac")):
        model.operatorCodes[0].builtinCode, model.buffers[1] = 900, buffer(content)
        model.subgraphs[0].tensors[1] = schema.TensorT([2, 2], 100, 1, b"w")
    assert (
        "BUILTIN_900" in protodump.dump(packed(old), "listing")
        and only(packed(old), packed(new))["category"] == "weights"
    )


def test_tables_that_share_their_parts_without_end():
    builder = flatbuffers.Builder()

    def many(offset):
        builder.StartVector(4, 5000, 4)
        for _ in range(5000):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    tensors = many(schema.TensorT().Pack(builder))
    schema.SubGraphStart(builder), schema.SubGraphAddTensors(builder, tensors)
    subgraphs = many(schema.SubGraphEnd(builder))
    schema.ModelStart(builder), schema.ModelAddSubgraphs(builder, subgraphs)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    with pytest.raises(protodump.ProtodumpError, match="far beyond any real model's"):
        protodump.load(bytes(builder.Output()))


def test_against_the_checkpoint_that_it_came_from():
    assert verdict(weight_files.safetensors(WEIGHTS), NET) == "allowed"
    wrong = WEIGHTS | {"conv.weight": WEIGHTS["conv.weight"] * 1.01}
    assert only(weight_files.safetensors(wrong), NET)["old"] == {"name": "conv.weight"}


def test_a_layer_norm_that_was_folded_into_the_matrix_after_it():
    scale, shift = np.random.default_rng(1).normal(1, 0.3, (2, 64)).astype(np.float32)
    matrix = WEIGHTS["fc.weight"] / scale
    source = WEIGHTS | {"fc.weight": matrix, "fc.bias": WEIGHTS["fc.bias"] - matrix @ shift}
    source |= {"norm.weight": scale, "norm.bias": shift}
    assert "2 with a norm folded in" in protodump.diff(weight_files.safetensors(source), NET).report()
    assert verdict(weight_files.safetensors(source), NET) == "allowed"
    assert verdict(weight_files.safetensors(source | {"norm.bias": shift * 1.001}), NET) == "different"


@pytest.mark.parametrize(
    "names",
    [[f"variables/{at}" for at in range(5)], ["a.weight", "b.weight", "b.bias", "b.running_mean", "b.running_var"]],
)
def test_a_batch_norm_that_was_folded_in(names):
    """Keras 3 only numbers its variables. One channel hardly varies, and only that one shows the epsilon."""
    scale, shift, mean, variance = np.random.default_rng(1).uniform(0.5, 90, (4, 64)).astype(np.float32)
    variance[50], kernel = 0, np.random.default_rng(2).normal(size=(64, 3, 3, 3)).astype(np.float32)
    factor = scale / np.sqrt(variance + np.float32(1.001e-5))
    model = small_tflite()
    model.buffers[1:] = buffer(kernel * factor[:, None, None, None]), buffer(shift - mean * factor)
    model.subgraphs[0].tensors[1] = schema.TensorT([64, 3, 3, 3], buffer=1)
    model.subgraphs[0].tensors.append(schema.TensorT([64], buffer=2))
    model.subgraphs[0].operators[0].inputs = [0, 1, 3]
    stored = kernel.transpose((0, 3, 1, 2) if names[0] == "a.weight" else (1, 2, 3, 0)).copy()
    source = dict(zip(names, (stored, scale, shift, mean, variance), strict=True))
    assert verdict(weight_files.safetensors(source), packed(model)) == "allowed"


def test_pytorchs_modules_become_layers():
    model, block = small_tflite(), b"net.Net/net.Stack_blocks/net.Block_2/torch.nn.modules."
    model.subgraphs[0].tensors[1].name = block + b"normalization.LayerNorm_norm;;" + block + b"linear.Linear_up;1"
    loaded = protodump.load(packed(model))
    assert [each.name for each in loaded.nodes()] == ["blocks.2/up/FULLY_CONNECTED"]
    assert [name for name, _ in loaded.tensors()] == ["blocks.2/up/weight"]
