"""The types of a graph whose inputs have fixed sizes, node by node.

onnx's inference gives up where a model works out a shape from another, as transformers do in every layer. Here those
few integers are computed, by onnx's reference ops.
"""

import contextlib
import math
from typing import Any

from protodump.analysis.flow import Flow
from protodump.base.guards import Failure
from protodump.base.isolation import Isolated
from protodump.model.graph import Model
from protodump.model.tensor import SMALL_COUNT
from protodump.model.types import ValueType
from protodump.readers.onnx.inference import fresh_model
from protodump.readers.onnx.types import read_type

_FUSED = {"FusedConv": "Conv", "FusedGemm": "Gemm"}
_KEEPING_TYPE = {"Attention", "BiasGelu", "FastGelu", "Gelu", "QLinearAdd", "QuickGelu", "RotaryEmbedding"}
_KEEPING_TYPE |= {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}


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
            if node.domain == "com.microsoft" and (made := _made_by_runtime(node, types)):
                types[node.output[0]] = made
                continue
            schema = onnx.defs.get_schema(node.op_type, versions[node.domain], node.domain)
            given = {name: types[name] for name in node.input if name}
            known = {name: values[name] for name in given if name in values}
            types |= onnx.shape_inference.infer_node_outputs(schema, node, given, known, None, [*model.opset_import])
            values |= _computed(node, versions, types, known)
    return {name: own for name, each in types.items() if (own := read_type(each))}


def _made_by_runtime(node: Any, types: dict[str, Any]) -> Any:
    """The first output of ONNX Runtime's commonest ops. The others become the standard ops that they fuse."""
    from onnx import helper

    first = types[node.input[0]]
    if node.op_type in _FUSED:
        kept = [each for each in node.attribute if not each.name.startswith("activation")]
        node.domain, node.op_type = "", _FUSED[node.op_type]
        node.ClearField("attribute")
        node.attribute.extend(kept)
        del node.input[3:]
    elif node.op_type in ("MatMulNBits", "MatMulBnb4", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"):
        columns = next((each.i for each in node.attribute if each.name == "N"), 0) or _sizes(types[node.input[1]])[-1]
        dtype = types[node.input[2]].tensor_type.elem_type
        return helper.make_tensor_type_proto(dtype, [*_sizes(first)[:-1], columns])
    elif node.op_type == "EmbedLayerNormalization":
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
