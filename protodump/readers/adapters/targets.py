"""Which of a base's tensors an adapter means. It names them as a loaded model does, which a file may not."""

import re
from functools import cached_property

from protodump.model.graph import Model
from protodump.model.tensor import Tensor

HEAD = "lm_head.weight"
_HEADS = re.compile(
    r"(.+\.)?(lm_head|embed_out|proj_out|vocab_projector|predictions\.decoder|lm_head\.decoder)\.weight"
)
_EMBEDDINGS = re.compile(r"(.+\.)?(embed_tokens|embed_in|wte|word_embeddings|shared)\.weight")
_OLD_SPELLINGS = {"gamma": "weight", "beta": "bias"}


def _steps(name: str) -> tuple[str, ...]:
    """transformers moves `model` about, as from language_model.model.layers to model.language_model.layers."""
    return tuple(_OLD_SPELLINGS.get(step, step) for step in name.split(".") if step != "model")


class Targets:
    def __init__(self, base: Model, names: list[str]) -> None:
        """`names` are those of the weights that the adapter has factors for."""
        self._by_name = {tensor.name: tensor for tensor in base.variables}
        by_steps: dict[tuple[str, ...], list[Tensor]] = {}
        for tensor in base.variables:
            by_steps.setdefault(_steps(tensor.name), []).append(tensor)
        self._by_steps = {steps: tensors[0] for steps, tensors in by_steps.items() if len(tensors) == 1}
        self.config = base.config
        # A model with a head has its body under a prefix, such as `transformer`. One of the two may have no head.
        self._own_prefix, self.lacking_prefix = "", ""
        first = next((name for name in names if not _HEADS.fullmatch(name)), names[0])
        if first not in self._by_name and _steps(first) not in self._by_steps:
            prefixes = dict.fromkeys(name.partition(".")[0] + "." for name in self._by_name)
            self._own_prefix = next((prefix for prefix in prefixes if prefix + first in self._by_name), "")
        if first not in self._by_name and first.partition(".")[2] in self._by_name:
            self.lacking_prefix = first.partition(".")[0] + "."

    def find(self, name: str) -> Tensor | None:
        for spelled in (name, self._own_prefix + name, name.removeprefix(self.lacking_prefix)):
            if found := self._by_name.get(spelled) or self._by_steps.get(_steps(spelled)):
                return found
        return None

    @cached_property
    def embedding(self) -> Tensor | None:
        """The table of tokens."""
        found = [tensor for name, tensor in self._by_name.items() if _EMBEDDINGS.fullmatch(name)]
        return min(found, key=lambda tensor: len(tensor.name), default=None)

    def is_tied_head(self, name: str) -> bool:
        """Whether it is the table of tokens under another name, which a file may leave out."""
        if not (_HEADS.fullmatch(name) and self.embedding):
            return False
        is_tied = self.config.get("tie_word_embeddings")
        return is_tied is not False if self.find(name) is None else is_tied is True

    @property
    def writes_text(self) -> bool:
        return re.search("ForCausalLM|LMHeadModel", str(self.config.get("architectures"))) is not None
