"""The types of a graph whose inputs have fixed sizes, node by node.

onnx's inference gives up where a model works out a shape from another, as transformers do in every layer. Here those
few integers are computed, by onnx's reference ops.
"""

import contextlib
import math
from typing import Any

from protodump.analysis.graph.flow import Flow
from protodump.base.guards import Failure
from protodump.base.isolation import Isolated
from protodump.model.graph import Model
from protodump.model.tensor import SMALL_COUNT
from protodump.model.types import ValueType
from protodump.readers.onnx.inference import fresh_model
from protodump.readers.onnx.types import read_type

# ONNX Runtime's ops, each with a standard op that gives the same shapes from the inputs at these places.
_STANDARD = {
    "DynamicQuantizeLSTM": ("LSTM", (0, 1, 2)),
    "FusedConv": ("Conv", (0, 1)),
    "FusedGemm": ("Gemm", (0, 1)),
    "QGemm": ("Gemm", (0, 3)),
    "QLinearAdd": ("Add", (0, 3)),
    "QLinearAveragePool": ("AveragePool", (0,)),
    "QLinearConcat": ("Concat", range(2, 1000, 3)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", (0,)),
    "QLinearMul": ("Mul", (0, 3)),
}
_KEEPING_TYPE = {"Attention", "BiasGelu", "FastGelu", "Gelu", "QuickGelu", "RotaryEmbedding"}
_KEEPING_TYPE |= {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "SimplifiedLayerNormalization"}
_KEEPING_TYPE |= {"MultiHeadAttention", "QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"}


def traced_types(model: Model, flows: list[Flow]) -> dict[str, ValueType]:
    found = Isolated(_trace, lambda: (fresh_model(model, flows, None),)).result()
    return {} if isinstance(found, Failure) else found


def _trace(content: bytes) -> dict[str, ValueType]:
    import onnx

    model = onnx.load_from_string(content)
    graph, versions = model.graph, {each.domain: each.version for each in model.opset_import}
    types = {each.name: each.type for each in (*graph.value_info, *graph.output, *graph.input)}
    types |= {each.name: onnx.helper.make_tensor_type_proto(each.data_type, each.dims) for each in graph.initializer}
    values = {each.name: each for each in graph.initializer if each.raw_data}
    for node in graph.node:
        # What follows from a node that fails stays unknown.
        with contextlib.suppress(Exception):
            if node.domain == "com.microsoft" and node.op_type in _STANDARD:
                types |= _as_standard(node, types)
                continue
            # ONNX Runtime has put this norm among the standard ops.
            is_runtimes = node.domain == "com.microsoft" or node.op_type == "SimplifiedLayerNormalization"
            if is_runtimes and (made := _made_by_runtime(node, types)):
                types[node.output[0]] = made
                # Its fourth output is the sum that it normalizes.
                if node.op_type.startswith("Skip"):
                    types |= dict.fromkeys(node.output[3:], made)
                continue
            schema = onnx.defs.get_schema(node.op_type, versions[node.domain], node.domain)
            given = {name: types[name] for name in node.input if name}
            known = {name: values[name] for name in given if name in values}
            types |= onnx.shape_inference.infer_node_outputs(schema, node, given, known, None, [*model.opset_import])
            values |= _computed(node, versions, types, known)
    return {name: own for name, each in types.items() if (own := read_type(each))}


def _as_standard(node: Any, types: dict[str, Any]) -> dict[str, Any]:
    import onnx

    op, slots = _STANDARD[node.op_type]
    if _stated(node, "channels_last"):
        return {}
    schema, inputs = onnx.defs.get_schema(op), [name for slot, name in enumerate(node.input) if slot in slots]
    standard = onnx.helper.make_node(op, inputs, node.output)
    standard.attribute.extend(attribute for attribute in node.attribute if attribute.name in schema.attributes)
    given = {name: onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, _sizes(types[name])) for name in inputs}
    made = onnx.shape_inference.infer_node_outputs(schema, standard, given)
    # Without a scale for its output, a QGemm gives floats.
    if node.op_type != "QGemm" or any(node.input[7:]):
        for value_type in made.values():
            value_type.tensor_type.elem_type = types[inputs[0]].tensor_type.elem_type
    return made


def _stated(node: Any, name: str) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), 0)


def _made_by_runtime(node: Any, types: dict[str, Any]) -> Any:
    """The first output of those of ONNX Runtime's commonest ops that no standard op stands for."""
    from onnx import helper

    first = types[node.input[0]]
    if node.op_type == "FusedMatMul" and not (_stated(node, "transBatchA") or _stated(node, "transBatchB")):
        import numpy as np

        left, right = _sizes(first), _sizes(types[node.input[1]])
        rows, columns = left[-1 if _stated(node, "transA") else -2], right[-2 if _stated(node, "transB") else -1]
        batch = np.broadcast_shapes(tuple(left[:-2]), tuple(right[:-2]))
        return helper.make_tensor_type_proto(first.tensor_type.elem_type, [*batch, rows, columns])
    if node.op_type == "QAttention":
        return helper.make_tensor_type_proto(types[node.input[3]].tensor_type.elem_type, _sizes(first))
    if node.op_type == "GroupQueryAttention" and node.input[1]:
        return first
    if node.op_type in ("MatMulNBits", "MatMulBnb4", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"):
        columns = _stated(node, "N") or _sizes(types[node.input[1]])[-1]
        dtype = types[node.input[2]].tensor_type.elem_type
        return helper.make_tensor_type_proto(dtype, [*_sizes(first)[:-1], columns])
    if node.op_type == "EmbedLayerNormalization":
        table = types[node.input[2]]
        return helper.make_tensor_type_proto(table.tensor_type.elem_type, [*_sizes(first), _sizes(table)[-1]])
    return first if node.op_type in _KEEPING_TYPE else None


def _computed(node: Any, versions: dict[str, int], types: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    import numpy as np
    from onnx import helper, numpy_helper
    from onnx.reference import ReferenceEvaluator

    arrays = {name: numpy_helper.to_array(each) for name, each in known.items()}
    if node.op_type in ("Shape", "Size"):
        arrays[node.input[0]] = np.broadcast_to(0, _sizes(types[node.input[0]]))
    if not arrays.keys() >= {*filter(None, node.input)} or math.prod(_sizes(types[node.output[0]])) > SMALL_COUNT:
        return {}
    # Only for a graph does the evaluator go by the opset.
    inputs, outputs = ([helper.make_empty_tensor_value_info(name) for name in names] for names in (arrays, node.output))
    results = ReferenceEvaluator(helper.make_graph([node], "", inputs, outputs), opsets=versions).run(None, arrays)
    return {
        name: numpy_helper.from_array(np.asarray(each), name) for name, each in zip(node.output, results, strict=False)
    }


def _sizes(value_type: Any) -> list[int]:
    shape = value_type.tensor_type.shape
    if not (value_type.tensor_type.HasField("shape") and all(each.HasField("dim_value") for each in shape.dim)):
        raise ValueError("the shape is not known")
    return [each.dim_value for each in shape.dim]
