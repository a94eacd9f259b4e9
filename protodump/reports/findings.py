"""The words for broken rules and bounds."""

import math
import re
from typing import Any

from protodump.analysis.graph.layers import is_generated
from protodump.analysis.rules.findings import Finding, Rule
from protodump.model import places
from protodump.model.text import and_more, count_of
from protodump.reports.lines import Line, Span, wrap
from protodump.reports.values import listed, percent

_MOST_NAMED, _MOST_PLACES, _MOST_GROUPS = 4, 6, 12
_ORDER = list(Rule)
_ABOUT_OPS = (Rule.KNOWN_OPS, Rule.ALLOW_OPS, Rule.DENY_OPS)


def rules_broken(findings: list[Finding]) -> str:
    """the rules finite and max-size"""
    rules = [str(rule) for rule in Rule if any(each.rule == rule for each in findings)]
    return f"the {'rule' if len(rules) == 1 else 'rules'} {listed(rules)}"


def _place(finding: Finding) -> str:
    """Its name, and its layer where the name does not say that."""
    steps = set(re.split("[./]", finding.name))
    if not finding.layer or steps.issuperset(re.split("[./]", finding.layer)):
        return finding.name
    return f"{finding.layer} ({finding.name})"


def _particulars(finding: Finding) -> str:
    moved = finding.relative_l2
    if finding.detail or moved is None:
        return finding.detail
    amount = percent(moved, digits=3)
    return f"it moved by {amount}" if math.isfinite(moved) else f"it moved {amount}"


def _alone(finding: Finding) -> list[Span]:
    place, particulars = Span(_place(finding), "cyan"), _particulars(finding)
    if not finding.name:
        return [Span(finding.message), Span(f"; {particulars}" if particulars else "", "dim")]
    if finding.rule in _ABOUT_OPS:
        return [Span(f"{finding.message}, at "), place]
    return [place, Span(f" {finding.message}: {particulars}" if particulars else f" {finding.message}")]


def _together(findings: list[Finding]) -> list[Span]:
    """Many that are alike. Generated names do not fold, and their layers do."""
    folded = places.fold([each.layer if each.layer and is_generated(each.name) else each.name for each in findings])
    more = Span(f" {and_more(len(folded) - _MOST_PLACES)}" if len(folded) > _MOST_PLACES else "", "dim")
    where, first = Span(", ".join(folded[:_MOST_PLACES]), "cyan"), findings[0]
    if first.rule in _ABOUT_OPS:
        return [Span(f"{first.message}, at {count_of(len(findings), 'node')}: "), where, more]
    return [Span(f"{and_more(len(findings))} like it: ", "dim"), where, more]


def sentences(findings: list[Finding], full: bool = False) -> list[list[Span]]:
    groups: dict[tuple[Rule, str], list[Finding]] = {}
    for finding in sorted(findings, key=lambda one: (_ORDER.index(one.rule), not one.detail, -(one.relative_l2 or 0))):
        groups.setdefault((finding.rule, finding.message), []).append(finding)
    said: list[list[Span]] = []
    shown = list(groups.values())[: None if full else _MOST_GROUPS]
    for group in shown:
        is_about_ops = group[0].rule in _ABOUT_OPS
        if full or len(group) == 1 or (not is_about_ops and len(group) <= _MOST_NAMED + 1):
            said += map(_alone, group)
        elif is_about_ops:
            said.append(_together(group))
        else:
            said += [*map(_alone, group[:_MOST_NAMED]), _together(group[_MOST_NAMED:])]
    if left := len(findings) - sum(map(len, shown)):
        said.append([Span(f"{and_more(left, 'finding')}; --full lists them", "dim")])
    return said


def texts(findings: list[Finding]) -> list[str]:
    return ["".join(span.text for span in each) for each in sentences(findings)]


def finding_lines(findings: list[Finding], width: int, full: bool) -> list[Line]:
    lines = [line for each in sentences(findings, full) for line in wrap(each, width, "  ", "    ")]
    return [[Span("Rules", "bold"), Span(" (fails)", "red")], *lines] if lines else []


def finding_data(finding: Finding) -> dict[str, Any]:
    summary = "".join(span.text for span in _alone(finding))
    data: dict[str, Any] = {"rule": finding.rule, "name": finding.name, "layer": finding.layer, "summary": summary}
    return data if finding.relative_l2 is None else data | {"relative_l2": finding.relative_l2}
