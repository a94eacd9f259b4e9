"""TFLite against TFLite, ONNX and a module, with its channels last and its values quantized."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import protodump
from tests.support.building import model, node, noise, value
from tests.support.mobile_files import TFLITE, buffer, packed, unpacked
from tests.support.run_models import Y, blamed, run_of

KERNELS = [noise(4, 4 if at else 3, 3, 3, seed=at) / 4 for at in range(3)]
BIASES = [noise(4, seed=at + 10) / 4 for at in range(3)]


def as_onnx(height=10, width=12):
    nodes, tensors = [], {}
    for at in range(3):
        nodes.append(node("Conv", f"{f'v{at}' if at else 'x'} w{at} b{at}", f"c{at}", name=f"conv{at}"))
        nodes.append(node("Relu", f"c{at}", f"v{at + 1}" if at < 2 else "y"))
        tensors |= {f"w{at}": KERNELS[at], f"b{at}": BIASES[at]}
    return model(nodes, [value("x", (1, 3, height, width))], Y, **tensors)


def as_tflite(edit=lambda kernel: kernel, height=10, width=12, input_scale=None):
    """The same with channels last. `edit` changes the second kernel."""
    types, ops = schema.TensorType, schema.BuiltinOperator
    tensors, buffers, operators = [schema.TensorT([1, height, width, 3], name=b"image")], [schema.BufferT()], []
    if input_scale:
        tensors[0].type = types.INT8
        tensors[0].quantization = schema.QuantizationParametersT(scale=[input_scale], zeroPoint=[-20])
        tensors.append(schema.TensorT([1, height, width, 3], name=b"real"))
        operators.append(schema.OperatorT(1, [0], [1]))
    for at in range(3):
        kernel, data = (edit(KERNELS[at]) if at == 1 else KERNELS[at]).transpose(0, 2, 3, 1), len(tensors) - 1
        for name, values in (("kernel", kernel), ("bias", BIASES[at])):
            tensors.append(schema.TensorT(list(values.shape), buffer=len(buffers), name=f"conv{at}/{name}".encode()))
            buffers.append(buffer(values))
        height, width = height - 2, width - 2
        tensors.append(schema.TensorT([1, height, width, 4], name=f"conv{at}/Conv2D".encode()))
        options = schema.Conv2DOptionsT(schema.Padding.VALID, 1, 1, schema.ActivationFunctionType.RELU)
        listed = [data, data + 1, data + 2], [data + 3]
        operators.append(schema.OperatorT(0, *listed, schema.BuiltinOptions.Conv2DOptions, options))
    codes = [schema.OperatorCodeT(op, builtinCode=op) for op in (ops.CONV_2D, ops.DEQUANTIZE)]
    return packed(
        schema.ModelT(3, codes, [schema.SubGraphT(tensors, [0], [len(tensors) - 1], operators)], buffers=buffers)
    )


EDITS = [lambda kernel: kernel * np.float32(1.05), lambda kernel: kernel.transpose(1, 0, 2, 3)]


@pytest.mark.parametrize("sizes", [{}, {"height": 10, "width": 10}])
def test_channels_first_against_channels_last(sizes):
    assert protodump.diff(as_onnx(**sizes), as_tflite(**sizes), fail_on="outputs").verdict == "allowed"
    assert blamed(as_tflite(**sizes), as_onnx(**sizes)) == []
    for edit in EDITS:
        assert blamed(as_onnx(**sizes), as_tflite(edit, **sizes)) == [["conv1/CONV_2D"]]


def test_tflite_against_tflite():
    assert blamed(as_tflite(), as_tflite(EDITS[1])) == [["conv1/CONV_2D"]]
    found = run_of(TFLITE / "net.tflite", TFLITE / "net.float16.tflite")
    assert (found["verdict"], found["arithmetic"]) == ("agree", "float16")
    assert run_of(TFLITE / "net.tflite", TFLITE / "net.int8.tflite", run_tolerance=0.05)["verdict"] == "agree"


def test_a_quantized_input_is_given_as_either_side_takes_it():
    quantized = as_tflite(input_scale=0.02)
    assert blamed(as_onnx(), quantized) == []
    for given in (noise(1, 3, 10, 12), noise(1, 10, 12, 3), (noise(1, 10, 12, 3) * 30).astype(np.int8)):
        assert blamed(as_onnx(), quantized, inputs={"image": given}) == []


def test_a_badly_calibrated_layer_comes_first():
    edited = unpacked("net.int8")
    graph = edited.subgraphs[0]
    scaling = graph.tensors[graph.operators[1].outputs[0]].quantization
    scaling.scale = scaling.scale * 40
    first = run_of(TFLITE / "net.tflite", packed(edited))["causes"][0]
    assert first["layer"] == "conv" and "of 256 levels" in first["details"][0]


def test_a_module_against_tflite(torch):
    layers = [torch.nn.Conv2d(kernel.shape[1], 4, 3) for kernel in KERNELS]
    for layer, kernel, bias in zip(layers, KERNELS, BIASES, strict=True):
        layer.load_state_dict({"weight": torch.from_numpy(kernel), "bias": torch.from_numpy(bias)})
    module = torch.nn.Sequential(*(each for layer in layers for each in (layer, torch.nn.ReLU()))).eval()
    protodump.assert_same(module, as_tflite())
    (cause,) = run_of(module, as_tflite(EDITS[1]), inputs=[torch.from_numpy(noise(1, 3, 10, 12))])["causes"]
    assert (cause["layer"], cause["new"]) == ("2", ["conv1/CONV_2D"])


def test_what_litert_cannot_run_is_not_compared():
    assert "LiteRT cannot load" in run_of(TFLITE / "custom.tflite", TFLITE / "custom.tflite")["reason"]
