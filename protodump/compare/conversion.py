"""The comparison of two formats, step by step. docs/conversions.md gives the rules."""

from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import is_named_number
from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.form import Form
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.compare.changes.difference import Difference, Subject
from protodump.compare.changes.not_compared import Lost, NotCompared, Unpaired
from protodump.compare.describing import described
from protodump.compare.diff import Across, Checked, Diff
from protodump.compare.differences.converted import compare_converted
from protodump.compare.differences.findings import Findings
from protodump.compare.differences.left_over import Left, missing_partners
from protodump.compare.differences.merges import judge_merges
from protodump.compare.differences.prescribed import checked_by, compare_prescribed, compared_settings, with_own_reasons
from protodump.compare.grouping.edits import Gathered
from protodump.compare.judging import judge
from protodump.compare.nodes.paired_nodes import Sides
from protodump.compare.policy.names import layer_names
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.across_formats.as_stored import WeightPair, pairs_as_stored
from protodump.compare.weights.across_formats.by_recipe import ByRecipe, by_recipe
from protodump.compare.weights.across_formats.format_search import FormatSearch, namesakes
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.across_formats.settled import Doubt
from protodump.compare.weights.links import Link
from protodump.compare.weights.pairing import Pairing, User
from protodump.model import dtypes
from protodump.model.categories import Category
from protodump.model.graph import Model


class _Partners(NamedTuple):
    links: list[Link[Form]]
    as_stored: list[WeightPair]  # those that have no forms to link
    misfits: list[WeightPair]  # those whose shapes rule a comparison out
    taken: set[Weight]
    excused: dict[Weight, str]  # why one may have no partner
    doubts: list[Doubt]


def compare_across(old: Model, new: Model, policy: Policy) -> Diff:
    models = Sides(Analysis(old), Analysis(new))
    weights = [_weights(models.old), _weights(models.new)]
    _refuse_nothing(old, new, weights)
    progress.begin("Pairing weights")
    is_ignored = Category.WEIGHTS in policy.ignore and not policy.has_bounds
    olds, news = ([], []) if is_ignored else _with_numbers(models, *weights)
    sides = Inventory("old", models.old, olds, models.new), Inventory("new", models.new, news, models.old)
    recipe = by_recipe(*sides)
    partners = _by_recipe(recipe) if recipe else _by_search(*sides)
    left = [Left(models, policy, side, partners.taken) for side in sides]
    pairs = [*((link.old.weight, link.new.weight) for link in partners.links), *partners.as_stored, *partners.misfits]
    pairing = Pairing(
        models.old,
        models.new,
        weights={pair: _users(*pair) for pair in pairs},
        removed_weights=left[0].weights,
        added_weights=left[1].weights,
    )

    findings, agreeing = compare_converted(pairing, policy, partners.links, partners.as_stored)
    if recipe:
        findings += compare_prescribed(pairing, recipe)
    findings = judge_merges(pairing, policy, findings)
    findings.unexamined += len(weights[0]) if is_ignored else sum(len(own.skipped) for own in left)
    found = Across(agreeing, [part for own in left for part in own.judged(partners.excused)])
    checked = [Checked.WEIGHTS, *_checked_in_folders(old, new)]
    if recipe:
        checked, found.left_over = checked_by(recipe), with_own_reasons(recipe, found.left_over)
        found.settings = compared_settings(recipe)
        if recipe.found.tokenizers:
            found.tokenizers = recipe.in_order(*recipe.found.tokenizers)
    found.checked = [part for part in checked if part is not Checked.WEIGHTS or not is_ignored]
    findings += missing_partners(*sides, found.left_over) + _unseen(pairing, policy, partners.doubts, found.checked)

    def fails(difference: Difference) -> bool:
        """A weight that is missing fails as a changed one does."""
        has_gate = Category.WEIGHTS in policy.fail_on or policy.has_bounds
        is_missing = difference.subject == Subject.TENSOR and difference.is_added_or_removed
        return policy.fails(difference) or (is_missing and has_gate)

    gathered = [Gathered([difference]) for difference in findings.differences]
    edits = described(pairing, policy, findings.differences, gathered, fails)
    return replace(judge(pairing, policy, findings, edits, []), across=found)


def _checked_in_folders(old: Model, new: Model) -> list[Checked]:
    """What two folders hold beside their weights is compared after these."""
    if old.files is None or new.files is None:
        return []
    parts = {
        Checked.SETTINGS: "config.json" in old.files | new.files,
        Checked.TOKENIZER: old.tokenizers | new.tokenizers,
    }
    return [part for part, is_there in parts.items() if is_there]


def _by_recipe(recipe: ByRecipe) -> _Partners:
    found = recipe.found
    return _Partners(recipe.links(), recipe.as_stored, recipe.misfits, found.placed, found.excused, [])


def _by_search(old: Inventory, new: Inventory) -> _Partners:
    by_name = namesakes(old, new)
    links, doubts = FormatSearch(old, new, by_name).run()
    linked = {weight for link in links for form in (link.old, link.new) for weight in form.weights}
    as_stored = pairs_as_stored(old, new, by_name, linked)
    return _Partners(links, as_stored, [], linked.union(*as_stored), {}, doubts)


def _users(old: Weight, new: Weight) -> list[User]:
    return [*((user, None, slot) for user, slot in old.uses), *((None, user, slot) for user, slot in new.uses)]


def _weights(side: Analysis) -> list[Weight]:
    """An exporter may leave constants behind that nothing reads."""
    has_users = any(weight.uses for weight in side.constants.values())
    weights = (weight for weight in side.weights if side.is_parameter(weight) or is_named_number(weight))
    return [weight for weight in weights if weight.uses or not (has_users and weight.constant)]


def _with_numbers(models: Sides, olds: list[Weight], news: list[Weight]) -> tuple[list[Weight], list[Weight]]:
    """Where one side has learned a single number, any of the other graph's may be its partner."""

    def numbers(side: Analysis, own: list[Weight], others: list[Weight]) -> list[Weight]:
        if not any(map(_is_number, others)):
            return []
        listed = set(own)
        settings = (weight for weight in side.weights if weight.is_setting and weight.uses and weight not in listed)
        return list(filter(_is_number, settings))

    return olds + numbers(models.old, olds, news), news + numbers(models.new, news, olds)


def _is_number(weight: Weight) -> bool:
    return weight.tensor.count == 1 and dtypes.facts(weight.tensor.dtype).kind == "float"


def _refuse_nothing(old: Model, new: Model, weights: list[list[Weight]]) -> None:
    for model, own in zip((old, new), weights, strict=True):
        if not (own or model.unread):
            raise ProtodumpError(
                f"{old.label} is from {old.dialect.name} and {new.label} from {new.dialect.name}, so only their weights"
                f" can be compared, and {model.label} has none; compare their `protodump info`"
            )


def _unseen(pairing: Pairing, policy: Policy, doubts: list[Doubt], checked: list[Checked]) -> Findings:
    parts: list[NotCompared] = []
    for doubt in doubts:
        sides = ((pairing.side_of(weight.flow), weight) for weight in (doubt.weight, doubt.other) if weight)
        names = [name for side, weight in sides for name in (weight.name, *layer_names(side.layers.of_weight(weight)))]
        if not policy.skips_tensor(names, []):
            parts.append(Unpaired(doubt.side, doubt.weight.name, doubt.reason))
    for word, side in (("old", pairing.old), ("new", pairing.new)):
        parts += [Lost(word, name, reason) for name, reason in side.model.unread.items()]
    gates = policy.fail_on - policy.ignore
    are_all_checked = gates <= {Category.OTHER if part is Checked.SETTINGS else part for part in checked}
    has_limits = policy.has_bounds or policy.max_kl is not None
    if policy.can_fail and not (
        has_limits or gates & {Category.WEIGHTS, Category.OUTPUTS} or (gates and are_all_checked)
    ):
        reason = "nothing in --fail-on can be compared between two formats; add weights to it"
        parts.append(Lost("new", "all but the weights", reason, Category.STRUCTURE))
    return Findings(not_compared=parts)
