"""What llama.cpp's converter does to a checkpoint: it renames every tensor, and rearranges a few."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from protodump.analysis.graph.flow import Constant
from protodump.analysis.graph.ops import Ops, Undone
from protodump.analysis.graph.step import COMPUTED, RELAID, Step
from protodump.base import extras
from protodump.model.graph import Model

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_MOST_BLOCKS = 1000
_SHIFTED = Step(COMPUTED.kind, "shifted by 1")
_PERMUTED = Step(RELAID.kind, "with rows permuted in each head")
_ROTATED = re.compile(r"\.attn_(q|k)\.(weight|bias)\Z")


class GgufOps(Ops):
    def _setting(self, key: str) -> object:
        return self.model.remainder.get(f"{self.model.remainder.get('general.architecture')}.{key}")

    def own_names(self, names: Iterable[str]) -> dict[str, str]:
        if not extras.GGUF.is_installed:
            return {}
        import gguf

        count = self._setting("block_count")
        stated = self.model.remainder.get("general.architecture")
        known = [each for each, name in gguf.MODEL_ARCH_NAMES.items() if name == stated]
        if not known or not isinstance(count, int) or not 0 <= count <= _MOST_BLOCKS:
            return {}
        table = gguf.get_tensor_name_map(known[0], count)
        # The checkpoint may keep the model under a name of its own, or may lack the usual one.
        tries = ((name, each) for name in names for each in (f"model.{name}", name.partition(".")[2], name))
        return {name: own for name, each in tries if (own := table.get_name(each, (".weight", ".bias")))}

    def undone(self, name: str, constant: Constant | None, values: "Values", other: Model) -> list[Undone]:
        import numpy as np

        from protodump.analysis.values.derived_views import Computed, Taken

        plain = [Undone(values)]
        if "norm" in name and str(self.model.remainder.get("general.architecture")).startswith("gemma"):
            return [*plain, Undone(Computed(lambda stored: stored - 1, values), _SHIFTED)]
        which = _ROTATED.search(name)
        heads = self._setting("attention.head_count_kv") if which and which[1] == "k" else None
        heads = heads or self._setting("attention.head_count")
        if not (which and values.shape and isinstance(heads, int) and heads > 0) or values.shape[0] % (2 * heads):
            return plain
        # Within a head, llama.cpp keeps the two halves of each rotated pair side by side.
        places = np.arange(values.shape[0]).reshape(heads, -1, 2).swapaxes(1, 2).ravel()
        permuted = [Undone(Taken(values, 0, places), _PERMUTED)]
        is_llama = self.model.remainder.get("general.architecture") == "llama"
        is_from_transformers = any(each.name.endswith("q_proj.weight") for each in other.variables)
        return permuted if is_llama and is_from_transformers else plain + permuted
