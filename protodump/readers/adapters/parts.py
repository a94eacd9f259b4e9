"""Sort an adapter's tensors by the weight that each is for.

base_model.model.layers.0.q_proj.lora_A.weight    a factor, for layers.0.q_proj.weight
base_model.model.layers.0.q_proj.base_layer.bias  takes the place of layers.0.q_proj.bias
base_model.model.classifier.weight                takes the place of classifier.weight, or is new
"""

import re
from dataclasses import dataclass

from protodump.base.errors import Malformed
from protodump.model.tensor import Tensor

_PREFIX = "base_model.model."
# A state dict that peft did not save itself still has the adapter's name in it.
_PART = re.compile(r"(?P<module>.+)\.(?P<part>lora_\w+|trainable_tokens_delta)(?:\.default)?(?P<end>\.weight|\.bias)?")
_WRAPPERS = re.compile(r"\.(token_adapter\.)?(base_layer|modules_to_save(\.default)?)(?=\.)")
_FIELDS = {
    "lora_A": "down",
    "lora_B": "up",
    "lora_embedding_A": "down",
    "lora_embedding_B": "up",
    "lora_magnitude_vector": "magnitudes",
    "trainable_tokens_delta": "tokens",
}


@dataclass
class AdapterParts:
    """For one weight."""

    name: str  # as the model that was trained has it
    down: Tensor | None = None  # A
    up: Tensor | None = None  # B
    is_embedding: bool = False
    magnitudes: Tensor | None = None
    shift: Tensor | None = None  # the bias of B, which is scaled and added
    tokens: Tensor | None = None  # new rows for some tokens
    saved: Tensor | None = None

    @property
    def module(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for tensor in vars(self).values() if isinstance(tensor, Tensor)]


def sorted_parts(tensors: list[Tensor]) -> list[AdapterParts]:
    """Raises Malformed with the rest of a sentence about the adapter."""
    found: dict[str, AdapterParts] = {}
    for tensor in tensors:
        own_name = tensor.name.removeprefix(_PREFIX)
        name, field = _place_of(own_name)
        if ".original_module." in name:
            continue
        parts = found.setdefault(name, AdapterParts(name))
        setattr(parts, field, tensor)
        parts.is_embedding |= ".lora_embedding_" in own_name
    for parts in found.values():
        if (parts.down is None) != (parts.up is None) or (parts.magnitudes and not parts.down):
            raise Malformed(f"lacks lora_{'B' if parts.down else 'A'} for {parts.module}; save it again")
    if not any(parts.down for parts in found.values()):
        raise Malformed("has no lora_A and lora_B tensors; save it again")
    return list(found.values())


def _place_of(name: str) -> tuple[str, str]:
    """The weight's name, and the field."""
    part = _PART.fullmatch(name)
    if part is None and ".lora_" not in name:
        return _WRAPPERS.sub("", name), "saved"
    if part is None or part["part"] not in _FIELDS:
        raise Malformed(f"has the tensor {name}, which is no part of a LoRA adapter that can be applied")
    module = part["module"].removesuffix(".token_adapter")
    if part["end"] == ".bias":
        return f"{module}.bias", "shift"
    return f"{module}.weight", _FIELDS[part["part"]]
