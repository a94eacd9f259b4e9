"""Core ML and TFLite files, built and edited through their makers' own classes."""

import io
import shutil
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

import protodump
from benchmarks.inputs import ROOT
from protodump.printers.tensor import npy_pieces
from protodump.readers.coreml.schema import model_class

COREML, TFLITE = ROOT / "fixtures/coreml", ROOT / "fixtures/tflite"
SPEC, WEIGHT_FILE = "Data/com.apple.CoreML/model.mlmodel", "Data/com.apple.CoreML/weights/weight.bin"


def unpacked(name):
    path = TFLITE / f"{name}.tflite" if isinstance(name, str) else name
    return schema.ModelT.InitFromPackedBuf(bytearray(path.read_bytes()))


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def buffer(values):
    return schema.BufferT(np.frombuffer(values if isinstance(values, bytes) else values.tobytes(), np.uint8))


def small_tflite(with_rare_parts=False):
    """One quantized layer. The rare parts use the tables that it leaves out."""
    types, scaling = schema.TensorType, schema.QuantizationParametersT
    tensors = [
        schema.TensorT([1, 2], types.INT8, name=b"x", quantization=scaling(scale=[0.5], zeroPoint=[1])),
        schema.TensorT([2, 2], types.INT4, 1, b"w", scaling(scale=[0.5, 2], zeroPoint=[0, 1])),
        schema.TensorT([1, 2], types.FLOAT32, name=b"y"),
    ]
    layer = schema.OperatorT(0, [0, 1, -1], [2], schema.BuiltinOptions.FullyConnectedOptions)
    layer.builtinOptions = schema.FullyConnectedOptionsT(schema.ActivationFunctionType.RELU)
    codes = [schema.OperatorCodeT(builtinCode=schema.BuiltinOperator.FULLY_CONNECTED)]
    main = schema.SubGraphT(tensors, [0], [2], [layer])
    model = schema.ModelT(3, codes, [main], buffers=[schema.BufferT(), buffer(b"\x21\xf3")])
    if with_rare_parts:
        _add_rare_parts(model, main)
    return model


def _add_rare_parts(model, main):
    types, scaling, ops = schema.TensorType, schema.QuantizationParametersT, schema.BuiltinOperator
    blocks = scaling(detailsType=2, details=schema.BlockwiseQuantizationT(4, -1, 2))
    rows = schema.DimensionMetadataT(1, 0, 3, schema.Uint8VectorT([0, 1, 2]), 3, schema.Uint8VectorT([1, 0]))
    sparsity = schema.SparsityParametersT([0, 1], None, [schema.DimensionMetadataT(0, 2), rows])
    model.buffers += map(buffer, (b"abcd", np.float16([2, 3]), np.float32([5, 7]), b"labels"))
    main.tensors += [
        schema.TensorT([2, 2], types.INT8, 2, b"blocks", blocks),
        schema.TensorT([2, 1], types.FLOAT16, 3, b"scales"),
        schema.TensorT([2, 2], types.FLOAT32, 4, b"sparse", sparsity=sparsity),
        schema.TensorT([1], types.INT8, name=b"inner", quantization=scaling([-1], [1], [0.25], [3])),
        schema.TensorT(
            [1], types.INT16, name=b"state", quantization=scaling(scale=[2], zeroPoint=[0]), isVariable=True
        ),
        schema.TensorT([], types.VARIANT, name=b"list", variantTensors=[schema.VariantSubTypeT([2])]),
    ]
    model.operatorCodes += [schema.OperatorCodeT(ops.CUSTOM, b"Mine"), schema.OperatorCodeT(builtinCode=ops.CALL_ONCE)]
    main.operators.append(schema.OperatorT(1, [2, 3, 5, 7], [6, 8], customOptions=[1, 2], intermediates=[0]))
    main.operators.append(
        schema.OperatorT(2, [], [], schema.BuiltinOptions.CallOnceOptions, schema.CallOnceOptionsT(1))
    )
    model.subgraphs.append(schema.SubGraphT([], [], [], [], b"start"))
    model.metadata = [schema.MetadataT(b"about", 5)]
    model.signatureDefs = [schema.SignatureDefT([schema.TensorMapT(b"in", 0)], [schema.TensorMapT(b"out", 2)], b"run")]


def spec_of(path):
    return model_class().FromString((path / SPEC if path.is_dir() else path).read_bytes())


def operations(spec, function="main"):
    own = spec.mlProgram.functions[function]
    return own.block_specializations[own.opset].operations


def copied(name, to="copy.mlpackage", edit=None):
    """A copy of a package. `edit` changes its parsed model."""
    path = Path(shutil.copytree(COREML / f"{name}.mlpackage", to))
    if edit:
        edit(spec := spec_of(path))
        (path / SPEC).write_bytes(spec.SerializeToString())
    return path


def real_values(path):
    """By name, as `protodump tensor` saves them."""
    tensors = protodump.load(path).tensors()
    return {name: np.load(io.BytesIO(b"".join(npy_pieces(each)))) for name, each in tensors}


def totals(path):
    return protodump.diff(path, path).to_dict()["totals"]["old"]
