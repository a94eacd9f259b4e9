"""Core ML passes operands by name, and a node takes them by place. This gives each name its place."""

from protodump.analysis.graph.flow import Vertex
from protodump.readers.coreml.formats import OPERAND_NAMES

_BY_OPS = {
    # ML Programs
    "batch_norm": "x gamma beta mean variance",
    "concat stack": "values",
    "cond": "pred",
    "conv conv_transpose linear": "x weight bias",
    "gather gather_along_axis gather_nd": "x indices",
    "gru rnn": "x initial_h weight_ih weight_hh bias",
    "instance_norm layer_norm": "x gamma beta",
    "lstm": "x initial_h initial_c weight_ih weight_hh bias peephole weight_ih_back weight_hh_back bias_back",
    "quantize dequantize": "input scale zero_point",
    "read_state write_state": "input data",
    "reshape": "x shape",
    "scaled_dot_product_attention": "query key value attn_mask",
    "select": "cond a b",
    "while_loop": "loop_vars",
    # Neural networks
    "batchedMatmul convolution convolution3d embedding embeddingND innerProduct": "x weights bias",
    "batchnorm": "x gamma beta mean variance",
    "layerNormalization": "x gamma beta",
    "scale": "x scale bias",
}
_NAMES = {op: names.split() for ops, names in _BY_OPS.items() for op in ops.split()}
_USUAL = ["x", "y"]


def arranged(op: str, operands: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """The node's inputs. With them their names, unless each is in the place that its op has for it."""
    places = _NAMES.get(op, _USUAL)
    takes_many = places[-1:] if len(places) == 1 else []
    if all(name in places and (len(each) == 1 or name in takes_many) for name, each in operands.items()):
        inputs = [value for name in places for value in operands.get(name, [""])]
        while inputs and not inputs[-1]:
            inputs.pop()
        return inputs, []
    names = sorted(operands, key=lambda name: (places.index(name) if name in places else len(places), name))
    return [each for name in names for each in operands[name]], [name for name in names for _ in operands[name]]


def name_at(vertex: Vertex, slot: int) -> str:
    named = (attribute.value for attribute in vertex.attributes if attribute.name == OPERAND_NAMES)
    stated = next((value for value in named if isinstance(value, list)), None)
    names = stated or _NAMES.get(vertex.op, _USUAL)
    return str(names[slot]) if 0 <= slot < len(names) else ""
