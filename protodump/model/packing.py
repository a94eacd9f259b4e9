"""What all of protodump knows of packed checkpoints, in which several stored tensors make one weight."""

from dataclasses import replace

from protodump.model.graph import Model
from protodump.model.tensor import Tensor

# Starts the dtype of a weight whose real values and shape cannot be had. The method's name follows.
NOT_READ = "packed by "

# Where quantizers describe their work: keys of config.json, and files beside it.
CONFIG_KEYS = ("quantization_config", "compression_config", "quantization")
CONFIG_FILES = ("quantize_config.json", "quant_config.json", "quantization_config.json", "hf_quant_config.json")

_ACTIVATION_SCALES = (
    *("input_scale", "input_zero_point", "input_global_scale", "input_scale_ub", "activation_scale", "scale_input"),
    *("output_scale", "output_zero_point", "qscale_act", "q_scale", "k_scale", "v_scale", "kv_scale"),
    *("q_zero_point", "k_zero_point", "v_zero_point"),
)


def is_packed(model: Model) -> bool:
    return any(tensor.parts for tensor in model.variables)


def is_not_read(tensor: Tensor) -> bool:
    return tensor.dtype.startswith(NOT_READ)


def activation_scales(model: Model) -> set[Tensor]:
    """A quantizer measured these on sample inputs. They are no parameters, and the source has none."""
    if not is_packed(model):
        return set()
    return {tensor for tensor in model.variables if tensor.name.rpartition(".")[2] in _ACTIVATION_SCALES}


def with_parts_of(model: Model, name: str | None) -> Model:
    """With the parts of the weight that has one of this name in that weight's place."""
    variables: list[Tensor] = []
    for tensor in model.variables:
        variables += tensor.parts if any(part.name == name for part in tensor.parts) else [tensor]
    return replace(model, variables=variables)
