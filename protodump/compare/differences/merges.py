"""Judge the weights that an adapter changes: do the new ones have its update, once and whole?"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.changes.difference import Difference
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.deltas import NumbersMoved
from protodump.compare.differences.bounds import bound_of
from protodump.compare.differences.findings import Findings
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category

if TYPE_CHECKING:
    from protodump.compare.weights.adapter_shares import Slope

NOT_APPLIED = "not applied"
_UNSEEN = "the adapter changes it by less than its quantization does; compare the merged model before it is quantized"


class _Measured(NamedTuple):
    slope: Slope
    is_reliable: bool
    is_quantized: bool


def role_of(name: str) -> str:
    """v_proj, for model.layers.0.self_attn.v_proj.weight"""
    return next((step for step in reversed(name.split(".")[:-1]) if not step.isdecimal()), name)


def judge_merges(pairing: Pairing, policy: Policy, findings: Findings) -> Findings:
    """A wrong merge is a change even where each value is within its rounding, or within a bound."""
    if policy.adapter is None:
        return findings
    moved = [difference for difference in (*findings.differences, *findings.within_bounds) if _is_merged(difference)]
    progress.begin("Checking the merge", len(moved))
    measured = {difference: found for difference in moved if (found := _measured(difference))}
    slopes = _most_telling(measured)
    wrong = [difference for difference, slope in slopes.items() if slope.is_wrong]
    failing = set(findings.differences)
    suspects = [difference for difference in measured if difference in failing or difference in wrong]
    mistakes = _mistakes({difference: slopes.get(difference, measured[difference].slope) for difference in suspects})
    judged = {
        difference: _as_wrong(pairing, policy, difference, mistakes.get(difference, ""))
        for difference in suspects
        if difference in mistakes or difference in wrong
    }
    caught = [difference for difference in judged if difference not in failing]
    unseen = [
        NotCompared("new", difference.name, _UNSEEN)
        for difference, own in measured.items()
        if own.is_quantized and difference in slopes and not (slopes[difference].is_telling or difference in failing)
    ]
    return replace(
        findings,
        differences=[judged.get(difference, difference) for difference in (*findings.differences, *caught)],
        within_bounds=[difference for difference in findings.within_bounds if difference not in judged],
        tolerated=findings.tolerated - len(caught),
        not_compared=[*findings.not_compared, *unseen],
    )


def _is_merged(difference: Difference) -> bool:
    if not (difference.values and isinstance(difference.delta, NumbersMoved)):
        return False
    from protodump.analysis.values.merging import merges_in

    is_misconverted = bool(difference.link and difference.link.mistake)
    return not is_misconverted and any(merged.updates for merged in merges_in(difference.values[0]))


def _measured(difference: Difference) -> _Measured | None:
    import numpy as np

    from protodump.compare.weights.adapter_shares import MergeSample

    assert difference.values is not None
    progress.advance()
    try:
        with np.errstate(all="ignore"):
            sample = MergeSample(*difference.values)
            if not sample.has_update:
                return None
            return _Measured(sample.slope, sample.has_enough_values, difference.values[1].is_dequantized)
    except Unreadable:
        return None


def _most_telling(measured: dict[Difference, _Measured]) -> dict[Difference, Slope]:
    """Each weight's own slope or, where quantization drowns that, the slope of its like or of all such."""
    from protodump.compare.weights.adapter_shares import pooled

    slopes = {difference: own.slope for difference, own in measured.items() if own.is_reliable}
    unclear = [
        difference for difference in slopes if measured[difference].is_quantized and not slopes[difference].is_telling
    ]
    by_role: dict[str, list[Difference]] = {}
    for difference in unclear:
        by_role.setdefault(role_of(_old_name(difference)), []).append(difference)
    quantized = [difference for difference in slopes if measured[difference].is_quantized]
    for role, differences in by_role.items():
        alike = [difference for difference in quantized if role_of(_old_name(difference)) == role]
        for group in (differences, alike, unclear):
            together = pooled([measured[difference].slope for difference in group])
            if together.is_telling:
                slopes |= dict.fromkeys(differences, together)
                break
    return slopes


def _old_name(difference: Difference) -> str:
    return str((difference.old or difference.thing)["name"])


def _mistakes(slopes: dict[Difference, Slope]) -> dict[Difference, str]:
    """The surest first, so that weights with one mistake get the same words."""
    import numpy as np

    from protodump.compare.weights.adapter_shares import MergeSample

    shares, found = [0.0, 2.0], {}
    for difference, slope in sorted(slopes.items(), key=lambda item: item[1].error):
        assert difference.values is not None
        with np.errstate(all="ignore"):
            sample = MergeSample(*difference.values)
            if (exact := sample.exact_share()) is not None:
                found[difference] = _words_for(exact)
                continue
            if not slope.is_wrong:
                if sample.lacks_magnitudes():
                    found[difference] = "applied without its DoRA magnitudes"
                continue
            if slope == sample.slope:
                share = sample.share(shares)
            else:
                share = next(filter(slope.is_near, shares), slope.found / slope.most)
            if share not in shares:
                shares.append(share := float(f"{share:.2g}"))
            if share != 1 and sample.is_explained_by(share):
                found[difference] = _words_for(share)
    return found


def _words_for(share: float) -> str:
    if share == 0:
        return NOT_APPLIED
    if share == 2:
        return "applied twice"
    return f"applied at {share:g} of its scale" if share < 1 else f"applied at {share:g} times its scale"


def _as_wrong(pairing: Pairing, policy: Policy, difference: Difference, mistake: str) -> Difference:
    assert isinstance(difference.delta, NumbersMoved)
    bound = bound_of(pairing, policy, difference.weights, difference.sites)
    # Its dtype is beside the point.
    wrong = replace(difference, field=None, before=None, after=None, mismerged=mistake)
    wrong = replace(wrong, delta=replace(difference.delta, rounding=False))
    if not (bound and bound.allows_rounding):
        return wrong
    # Where it fails anyway, the words for the mistake say more than a broken bound would.
    is_said = mistake and Category.WEIGHTS in policy.fail_on - policy.ignore
    return replace(wrong, broken_bound=None if is_said else bound)
