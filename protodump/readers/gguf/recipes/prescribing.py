"""Choose the recipe for a GGUF file, and follow it from a source. Importing this module imports NumPy."""

from collections.abc import Sequence

from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.prescription import Prescription, SourceWeight
from protodump.model.graph import Model
from protodump.readers.gguf.recipes import names
from protodump.readers.gguf.recipes.placing import Placing
from protodump.readers.gguf.recipes.table import JOINS, RECIPES

_ARCHITECTURE = "general.architecture"
_ROPE_TENSORS = ("rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight")


def prescribe(source: Model, sources: Sequence[SourceWeight], file: Model, weights: Sequence[Weight]) -> Prescription:
    architecture = file.remainder.get(_ARCHITECTURE)
    if not isinstance(architecture, str):
        return Prescription(unknown=f"{file.label} has no {_ARCHITECTURE}, which says how it was converted")
    if architecture not in RECIPES:
        return Prescription(unknown=f"there is no recipe for the architecture {architecture!r}")
    prefix = f"{architecture}."
    settings = {key.removeprefix(prefix): value for key, value in file.remainder.items() if key.startswith(prefix)}
    settings.setdefault("attention.head_count_kv", settings.get("attention.head_count"))
    placing = Placing(architecture, settings, weights, None)
    placing.place(sources)
    found = placing.found
    found.placed.update(weight for weight in weights if weight.name in _ROPE_TENSORS)
    if name := _sign_of_variant(architecture, placing, sources, weights):
        return Prescription(unknown=f"the recipe for {architecture} does not know {name}")
    return found


def _sign_of_variant(
    architecture: str, placing: Placing, sources: Sequence[SourceWeight], weights: Sequence[Weight]
) -> str:
    """The name of a weight which the recipe does not know, where the other side has one left that it may stand for."""
    found = placing.found
    known = {rule.target for rules in RECIPES[architecture].rules.values() for rule in rules} | JOINS.keys()
    left = [weight.name for weight in weights if weight not in found.placed]
    if left and placing.without_rule:
        return placing.without_rule[0].name
    is_source_left = any(source.weight not in found.placed and source.weight not in found.excused for source in sources)
    strange = (name for name in left if names.target_stem(name) not in known)
    # A scale changes what its weight means.
    return next((name for name in strange if is_source_left or name.endswith("scale")), "")
