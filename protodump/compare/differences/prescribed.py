"""What a recipe finds beside the values of the weights that it links."""

from protodump.compare.changes.difference import Aspect, Kind, Unquoted
from protodump.compare.changes.not_compared import Lost, Needed
from protodump.compare.differences.findings import Findings, weight_target
from protodump.compare.weights.across_formats.by_recipe import ByRecipe
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.types import shape_text


def compare_prescribed(pairing: Pairing, recipe: ByRecipe) -> Findings:
    findings, found = Findings(), recipe.found
    if found.unknown:
        reason = f"{found.unknown}; --run compares what the two compute"
        findings.not_compared.append(Lost(recipe.converted.word, "the conversion", reason))
    for weight, reason in found.unseen.items():
        side = recipe.source if weight in recipe.source.forms else recipe.converted
        findings.not_compared.append(Needed(side.word, weight.name, reason))
    for misfit, (old, new) in zip(found.misfits, recipe.misfits, strict=True):
        shapes = {misfit.source: shape_text(misfit.shape), misfit.converted: shape_text(misfit.converted.real_shape)}
        target = weight_target(old, new, pairing.weights[old, new])
        findings.add(Category.SHAPE, Kind.CHANGED, target, Aspect.SHAPE, Unquoted(shapes[old]), Unquoted(shapes[new]))
        reason = "it has another shape than its source gives"
        findings.not_compared.append(Needed(recipe.converted.word, misfit.converted.name, reason))
    return findings
