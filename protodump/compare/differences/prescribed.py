"""What a recipe finds beside the values of the weights that it links."""

import math
from dataclasses import replace
from typing import Any

from protodump.analysis.weights.prescription import SettingPair
from protodump.compare.changes.difference import Aspect, Kind, Unquoted
from protodump.compare.changes.not_compared import Needed, NoRecipe, NotCompared
from protodump.compare.deltas import KeysDiffer
from protodump.compare.diff import Checked, ComparedSetting, LeftOver
from protodump.compare.differences.findings import Findings, model_target, weight_target
from protodump.compare.differences.tokenizers import compare_tokenizers
from protodump.compare.weights.across_formats.by_recipe import ByRecipe
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.types import shape_text

# A file keeps its settings in float32, and a converter works the lists among them out in float32 too.
_ROUNDING, _ROUNDING_IN_LISTS = 1e-6, 1e-4


def checked_by(recipe: ByRecipe) -> list[Checked]:
    found = recipe.found
    parts = {Checked.WEIGHTS: not found.unknown, Checked.SETTINGS: found.settings, Checked.TOKENIZER: found.tokenizers}
    return [part for part, is_checked in parts.items() if is_checked]


def with_own_reasons(recipe: ByRecipe, left_over: list[LeftOver]) -> list[LeftOver]:
    """A loader wants just the tensors that the recipe names. Only a graph's constants may pass for other reasons."""
    excused = recipe.found.excused
    return [part if part.weight.constant else part._replace(reason=excused.get(part.weight, "")) for part in left_over]


def compare_prescribed(pairing: Pairing, recipe: ByRecipe) -> Findings:
    return _of_weights(pairing, recipe) + _of_settings(recipe) + _of_tokenizers(pairing, recipe)


def compared_settings(recipe: ByRecipe) -> list[ComparedSetting]:
    return [_in_order(recipe, pair) for pair in recipe.found.settings]


def _in_order(recipe: ByRecipe, pair: SettingPair) -> ComparedSetting:
    keys, values = recipe.in_order(pair.source_key, pair.key), recipe.in_order(pair.source_value, pair.value)
    return ComparedSetting(pair.label, keys, values, None if pair.is_stated else pair.key)


def _of_settings(recipe: ByRecipe) -> Findings:
    findings = Findings(not_compared=_unseen(recipe, recipe.found.unseen_settings, Category.OTHER))
    for pair in recipe.found.settings:
        if not _agree(pair.source_value, pair.value, _ROUNDING):
            label, keys, values, omitted = _in_order(recipe, pair)
            delta = KeysDiffer(names=list(keys), omitted=omitted)
            # Patterns go by the field, so it is a key that one side has.
            field = pair.key if pair.key in recipe.converted.analysis.model.remainder else _field_of(pair)
            findings.add(
                Category.OTHER, Kind.CHANGED, model_target()._replace(label=label), field, *values, delta=delta
            )
    return findings


def _field_of(pair: SettingPair) -> str:
    return f"config.{pair.source_key}" if pair.source_key.isidentifier() else pair.key


def _agree(one: Any, other: Any, rounding: float) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(
            _agree(*items, _ROUNDING_IN_LISTS) for items in zip(one, other, strict=True)
        )
    if {type(one), type(other)} in ({float}, {float, int}):
        return math.isclose(one, other, rel_tol=rounding)
    return bool(one == other)


def _of_tokenizers(pairing: Pairing, recipe: ByRecipe) -> Findings:
    if recipe.found.tokenizers is None:
        return Findings()
    sides = zip((pairing.old, pairing.new), recipe.in_order(*recipe.found.tokenizers), strict=True)
    old, new = (replace(side.model, tokenizers={"": tokenizer} if tokenizer else {}) for side, tokenizer in sides)
    unseen = _unseen(recipe, recipe.found.unseen_of_tokenizer, Category.TOKENIZER)
    return compare_tokenizers(old, new) + Findings(not_compared=unseen)


def _unseen(recipe: ByRecipe, reasons: dict[str, str], category: Category) -> list[NotCompared]:
    return [NotCompared(recipe.converted.word, name, reason, category) for name, reason in reasons.items()]


def _of_weights(pairing: Pairing, recipe: ByRecipe) -> Findings:
    findings, found = Findings(), recipe.found
    if found.unknown:
        reason = f"{found.unknown}; --run compares what the two compute"
        category = Category.WEIGHTS if recipe.source.weights else Category.OTHER
        findings.not_compared.append(NoRecipe(recipe.converted.word, "the conversion", reason, category))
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
