"""The sentence that says whether an adapter was merged right."""

from protodump.compare.diff import Diff
from protodump.compare.differences.merges import role_of
from protodump.model import places
from protodump.model.categories import Category
from protodump.model.text import count_of, first_few
from protodump.reports.values import listed

_MOST_NAMED = 3


def merge_sentence(diff: Diff) -> str:
    """The adapter was not applied to v_proj."""
    if diff.policy.adapter is None:
        return ""
    adapted = [weight.name for weight in diff.pairing.old.weights if weight.tensor.merged]
    by_mistake: dict[str, set[str]] = {}
    for change in diff.changes:
        old = change.weights[0]
        if old and old.tensor.merged and change.category not in (Category.NAME, Category.METADATA):
            by_mistake.setdefault(change.mismerged, set()).add(old.name)
    others = by_mistake.pop("", set())
    said = [_where(mistake, names, adapted) for mistake, names in by_mistake.items()]
    if len(said) > _MOST_NAMED:
        others, said = others.union(*by_mistake.values()), []
    sentences = [f"The adapter was {', and '.join(said)}."] if said else []
    if others:
        differ = "differs" if len(others) == 1 else "differ"
        way = " in another way" if said else ""
        sentences.append(f"{len(others):,} of the adapter's {len(adapted):,} weights {differ} from a right merge{way}.")
    if sentences:
        return " ".join(sentences)
    paired = {old.name for old, _ in diff.pairing.weights}
    is_all_seen = paired.issuperset(adapted) and not (diff.not_compared or diff.unexamined or diff.ignored)
    are_within_rounding = len(diff.within_bounds) == diff.tolerated and all(
        passed.delta and passed.delta.get("rounding")
        for passed in diff.within_bounds
        if passed.weights[0] and passed.weights[0].tensor.merged
    )
    if is_all_seen and are_within_rounding:
        return f"The adapter was merged right, into {count_of(len(adapted), 'weight')}."
    return ""


def _where(mistake: str, names: set[str], adapted: list[str]) -> str:
    if names.issuperset(adapted):
        return mistake
    spared = {role_of(name) for name in adapted if name not in names}
    whole = dict.fromkeys(role_of(name) for name in adapted if role_of(name) not in spared)
    rest = places.fold([name.removesuffix(".weight") for name in adapted if name in names and role_of(name) in spared])
    named = [*whole, *rest]
    return f"{mistake} to {listed(named) if len(named) <= _MOST_NAMED else first_few(named, _MOST_NAMED)}"
