"""Whether an op exists in the opset that its model imports, by onnx's own schemas."""

from functools import cache
from typing import Any

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.ops import OpFault
from protodump.model.graph import Model
from protodump.readers.onnx import library, opsets

# ONNX Runtime has kernels for these in the standard domain, and its optimizers write them at any opset.
_RUNTIME_OPS = ("SimplifiedLayerNormalization", "MemcpyFromHost", "MemcpyToHost")
# It also has kernels for these before the opsets that made them standard.
_EARLY_OPS = ("LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu")


def fault(model: Model, vertex: Vertex) -> OpFault | None:
    node = vertex.node
    assert node is not None
    domain = opsets.canonical(node.domain)
    newest = library.native().defs.schema_version_map().get(domain, (0, 0))[1]
    imports = opsets.imports(model, vertex.flow.function)
    if domain not in imports and (model.snapshot_of or model.format) == "onnx":
        # Runtimes add their own domains by themselves.
        return OpFault(f"{vertex.op} needs an opset of {domain or 'ai.onnx'}, and none is imported") if newest else None
    if not newest:
        return None
    if not domain and (node.op in _RUNTIME_OPS or (node.op in _EARLY_OPS and _is_for_onnx_runtime(model))):
        return None
    # A lone graph names no opset, so any will do.
    versions = [min(imports[domain], newest)] if domain in imports else range(1, newest + 1)
    if any(_exists(node.op, version, domain) for version in versions):
        return None
    own = imports.get(domain, newest)
    if own > newest:
        return OpFault(f"the installed onnx knows opsets up to {newest}, and this is {own}; upgrade it", is_sure=False)
    others = [version for version in range(1, newest + 1) if _exists(node.op, version, domain)]
    if not others:
        return OpFault(f"{vertex.op} is not an op of {domain or 'ai.onnx'}")
    later = next((each for each in others if each > own), None)
    when = f"it came with opset {later}" if later else f"it was dropped after opset {others[-1]}"
    return OpFault(f"{vertex.op} does not exist at opset {own}; {when}")


def _is_for_onnx_runtime(model: Model) -> bool:
    """Its tools import its own domain or sign the model. In any other, such an op is an exporter's mistake."""
    is_signed = str(model.notes.get("producer_name", "")).startswith(("onnxruntime", "onnx.quantize"))
    return is_signed or "com.microsoft" in opsets.imports(model, None)


def standard_ops() -> set[str]:
    """At any opset, and with their domains."""
    schemas = library.native().defs.get_all_schemas_with_history()
    return {f"{schema.domain}::{schema.name}".removeprefix("::") for schema in schemas}.union(_RUNTIME_OPS)


def _exists(op: str, version: int, domain: str) -> bool:
    definitions: Any = library.native().defs
    try:
        return not definitions.get_schema(op, version, domain).deprecated
    except (definitions.SchemaError, TypeError, ValueError):
        return False


def missing_inputs(model: Model, vertex: Vertex) -> list[str]:
    assert vertex.node is not None
    domain = opsets.canonical(vertex.node.domain)
    version = opsets.imports(model, vertex.flow.function).get(domain)
    required = _required_inputs(vertex.node.op, version, domain) if version else []
    return [name for slot, name in required if vertex.operand(slot) is None]


@cache
def _required_inputs(op: str, version: int, domain: str) -> list[tuple[int, str]]:
    if not _exists(op, version, domain):
        return []
    inputs = library.native().defs.get_schema(op, version, domain).inputs
    return [(slot, each.name) for slot, each in enumerate(inputs) if each.option.name == "Single"]
