"""`info` counts every op that multiplies matrices, or names it as left out. It counts no buffers as parameters."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper

import protodump
from tests.support.building import graph, model, node, noise, tf_graph, value
from tests.support.mobile_files import COREML, buffer, packed, unpacked
from tests.support.running import cli


def counted(given):
    data = protodump.info(given)
    return data["multiply_adds"], data["uncounted_ops"]


def alone(op, shapes, domain="", **attributes):
    inputs = [value(f"x{at}", shape) for at, shape in enumerate(shapes) if shape]
    names = [f"x{at}" if shape else "" for at, shape in enumerate(shapes)]
    message = model([helper.make_node(op, names, ["y"], domain=domain, **attributes)], inputs, [value("y", None)], 23)
    message.opset_import.add(domain="com.microsoft", version=1)
    return message


def flops(torch, function, *shapes):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        function(*map(torch.zeros, shapes))
    return counter.get_total_flops()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 5, 4), (2, 3, 7, 4)]),
        ("...ij, ...jk -> ...ik", [(2, 3, 5, 4), (2, 3, 4, 6)]),
        ("ij,jk", [(5, 4), (4, 6)]),
        ("abc,bcd->ad", [(5, 4, 3), (4, 3, 6)]),
    ],
)
def test_an_einsum_takes_what_pytorch_counts(torch, equation, shapes):
    expected = flops(torch, lambda *operands: torch.einsum(equation, *operands), *shapes)
    assert counted(alone("Einsum", shapes, equation=equation)) == (expected // 2, {})


@pytest.mark.parametrize(
    ("op", "domain", "shapes", "attributes"),
    [
        ("Attention", "", [(2, 4, 5, 8), (2, 4, 3, 8), (2, 4, 3, 8), None, (2, 4, 4, 8), (2, 4, 4, 8)], {}),
        ("Attention", "", [(2, 5, 32), (2, 7, 16), (2, 7, 16)], {"q_num_heads": 4, "kv_num_heads": 2}),
        ("MultiHeadAttention", "com.microsoft", [(2, 5, 32), (2, 7, 32), (2, 7, 32)], {"num_heads": 4}),
        ("GroupQueryAttention", "com.microsoft", [(2, 5, 32), (2, 5, 16), (2, 5, 16), (2, 2, 2, 8)], {}),
        (
            "GroupQueryAttention",
            "com.microsoft",
            [(2, 5, 64), None, None, (2, 2, 2, 8)],
            {"num_heads": 4, "kv_num_heads": 2},
        ),
    ],
)
def test_four_heads_attend_from_five_places_to_seven(torch, op, domain, shapes, attributes):
    expected = flops(torch, lambda q, k, v: q @ k.mT @ v, (2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 8))
    assert counted(alone(op, shapes, domain, **attributes)) == (expected // 2, {})


def recurrent(op="LSTM", gates=4, state=0.0):
    """Five steps of a batch of two, from 16 features to 8 in both directions, and then to 3."""
    nodes = [
        helper.make_node(op, ["x", "w", "r", "", "", "h"], ["s"], hidden_size=8, direction="bidirectional"),
        node("MatMul", "s m", "y"),
    ]
    weights = {"w": noise(2, 8 * gates, 16), "r": noise(2, 8 * gates, 8), "m": noise(8, 3)}
    start = np.full((2, 2, 8), state, np.float32)
    return model(nodes, [value("x", [5, 2, 16])], [value("y", None)], 17, h=start, **weights)


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_a_recurrent_layer_takes_what_its_cells_take_in_pytorch(torch, op, gates):
    cell = getattr(torch.nn, f"{op}Cell")(16, 8)
    assert counted(recurrent(op, gates)) == (2 * 5 * flops(torch, cell, (2, 16)) // 2 + 5 * 2 * 2 * 8 * 3, {})


def test_a_quantized_lstm_takes_what_the_float_one_does():
    quantization = pytest.importorskip("onnxruntime.quantization")
    onnx.save(recurrent(), "float.onnx")
    quantization.quantize_dynamic("float.onnx", "int8.onnx")
    assert "com.microsoft::DynamicQuantizeLSTM" in protodump.info("int8.onnx")["ops"]
    assert counted("int8.onnx") == counted("float.onnx")


def test_quantized_operators_take_what_the_float_ones_do():
    quantization = pytest.importorskip("onnxruntime.quantization")
    nodes = [node("Conv", "x k", "a"), node("Sigmoid", "a", "b"), node("Mul", "a b", "c"), node("Add", "c a", "d")]
    nodes += [node("Concat", "c d", "e", axis=1), node("Conv", "e l", "f"), node("GlobalAveragePool", "f", "g")]
    nodes += [node("Flatten", "g", "h"), node("Gemm", "h w b0", "y", transB=1)]
    weights = {"k": noise(4, 3, 3, 3), "l": noise(6, 8, 1, 1), "w": noise(2, 6), "b0": noise(2)}
    onnx.save(model(nodes, [value("x", ["N", 3, 7, 7])], [value("y", ["N", 2])], 17, **weights), "float.onnx")
    samples = iter([{"x": noise(1, 3, 7, 7)}])
    reader = type("Reader", (), {"get_next": lambda _: next(samples, None)})()
    quantization.quantize_static("float.onnx", "int8.onnx", reader, quantization.QuantFormat.QOperator)
    assert {"QLinearConv", "com.microsoft::QGemm"} <= set(protodump.info("int8.onnx")["ops"])
    assert counted("int8.onnx") == counted("float.onnx") == (25 * (4 * 27 + 6 * 8) + 12, {})


def test_an_lstm_in_core_ml():
    """fixtures/make_coreml.py runs three steps from 4 features to 8, and then a layer of 2."""
    data = protodump.info(COREML / "lstm.mlpackage")
    assert data["multiply_adds"] == 3 * 4 * 8 * (4 + 8) + 8 * 2
    assert data["parameters"] == 4 * 8 * (4 + 8 + 1) + 8 * 2 + 2


def tflite(op, inputs, output):
    """Each input is a shape or None. The first is fed, and the others are weights."""
    shapes = [output, *filter(None, inputs)]
    tensors = [schema.TensorT(shape, buffer=at, name=f"t{at}") for at, shape in enumerate(shapes)]
    places = iter(range(1, len(shapes)))
    operator = schema.OperatorT(0, [next(places) if shape else -1 for shape in inputs], [0])
    codes = [schema.OperatorCodeT(builtinCode=getattr(schema.BuiltinOperator, op))]
    buffers = [schema.BufferT(), schema.BufferT(), *(buffer(noise(*shape)) for shape in shapes[2:])]
    main = schema.SubGraphT(tensors, [1], [0], [operator])
    Path("m.tflite").write_bytes(packed(schema.ModelT(3, codes, [main], buffers=buffers)))
    return "m.tflite"


GATES = [*[(8, 3)] * 4, *[(8, 8)] * 4, None, None, None, *[(8,)] * 4, None, None]


@pytest.mark.parametrize(
    ("op", "inputs", "output", "expected"),
    [
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", [(2, 5, 3), *GATES, (2, 8), (2, 8)], (2, 5, 8), 10 * 32 * 11),
        ("BIDIRECTIONAL_SEQUENCE_LSTM", [(2, 5, 3), *GATES, *GATES], (2, 5, 16), 2 * 10 * 32 * 11),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", [(2, 5, 3), (8, 3), (8, 8), (8,), (2, 8)], (2, 5, 8), 10 * 8 * 11),
        ("TRANSPOSE_CONV", [(4,), (6, 2, 2, 3), (1, 5, 5, 3)], (1, 10, 10, 6), 25 * 3 * 6 * 4),
        ("DEPTHWISE_CONV_2D", [(1, 5, 5, 3), (1, 3, 3, 6)], (1, 3, 3, 6), 9 * 6 * 9),
    ],
)
def test_tflites_operators(op, inputs, output, expected):
    assert counted(tflite(op, inputs, output)) == (expected, {})


def test_the_zero_states_of_a_tflite_lstm_are_no_parameters():
    inputs = [(2, 5, 3), *GATES, (2, 8), (2, 8)]
    message = unpacked(Path(tflite("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (2, 5, 8))))
    message.buffers[-2:] = [buffer(np.zeros(16, np.float32))] * 2
    Path("m.tflite").write_bytes(packed(message))
    assert protodump.info("m.tflite")["parameters"] == 32 * (3 + 8 + 1)


def tf_node(name, op, inputs, shape, more=""):
    sizes = " ".join(f"dim {{ size: {size} }}" for size in shape)
    shapes = f'attr {{ key: "_output_shapes" value {{ list {{ shape {{ {sizes} }} }} }} }}'
    return f'node {{ name: "{name}" op: "{op}" input: {inputs} {shapes} {more} }}'


def test_tensorflows_batches_are_counted_and_its_loops_are_named():
    nodes = [
        tf_node("x", "RandomUniform", [], (2, 5, 4)),
        tf_node("p", "BatchMatMulV2", ["x", "x"], (2, 4, 4), 'attr { key: "adj_x" value { b: true } }'),
        tf_node("in", "Enter", ["p"], (4, 4)),
        tf_node("step", "MatMul", ["in", "in"], (4, 4)),
        tf_node("out", "Exit", ["step"], (4, 4)),
        tf_node("last", "MatMul", ["out", "out"], (4, 4)),
        tf_node("y", "CudnnRNNV3", ["last"], (4, 4)),
    ]
    assert counted(tf_graph(" ".join(nodes))) == (2 * 4 * 4 * 5 + 4 * 4 * 4, {"MatMul": 1, "CudnnRNNV3": 1})


def test_what_is_left_out_is_named():
    body = graph([node("MatMul", "a w", "z")], [], ["z"])
    nodes = [node("MatMul", "x w", "a"), node("If", "c", "b", then_branch=body, else_branch=body)]
    nodes += [node("Einsum", "a w w", "d", equation="ni,ij,jk->nk"), node("Mine", "b d", "y", domain="custom")]
    onnx.save(model(nodes, ["x", value("c", [], TensorProto.BOOL)], w=noise(4, 4)), "m.onnx")
    assert counted("m.onnx") == (16, {"If": 1, "Einsum": 1, "custom::Mine": 1})
    text = cli("info", "m.onnx").out
    assert "At least 16 multiply-adds" in text and "in all" not in text
    assert all(part in text.partition("Not counted")[2] for part in ("1 If", "1 Einsum", "1 custom::Mine"))


def test_zeros_that_an_lstm_starts_from_are_no_parameters_and_a_learned_state_is():
    weights = 2 * 32 * (16 + 8) + 8 * 3
    assert [protodump.info(recurrent(state=state))["parameters"] for state in (0, 0.5)] == [weights, weights + 32]
    Path("m.json").write_text(protodump.dump(recurrent(), style="json"))
    assert protodump.info("m.json")["parameters"] == weights


@pytest.mark.parametrize("dtype", [np.int64, np.int32])
def test_positions_are_no_parameters_and_a_bias_of_zeros_is(dtype):
    nodes = [node("Gather", "table positions", "p"), node("Add", "p bias", "b"), node("Add", "x b", "y")]
    tensors = {"table": noise(100, 4), "positions": np.arange(100, dtype=dtype), "bias": np.zeros(4, np.float32)}
    assert protodump.info(model(nodes, **tensors))["parameters"] == 404


def test_a_checkpoints_positions_are_no_parameters():
    from safetensors.numpy import save_file

    save_file({"position_ids": np.arange(512), "fc.qweight": np.ones(6, np.int32), "w": noise(4)}, "m.safetensors")
    assert protodump.info("m.safetensors")["parameters"] == 10
