"""In a file of weights, the names are the interface, since loaders go by them."""

from dataclasses import replace

from protodump.compare.changes.difference import Difference, Kind, Subject
from protodump.compare.differences.findings import Findings
from protodump.model.categories import Category


def as_interface(findings: Findings) -> Findings:
    return replace(findings, differences=list(map(_as_interface, findings.differences)))


def _as_interface(difference: Difference) -> Difference:
    if difference.subject != Subject.TENSOR:
        return difference
    if difference.kind != Kind.CHANGED:
        return replace(difference, category=Category.INTERFACE, breaking=difference.kind != Kind.ADDED)
    return replace(difference, breaking=True) if difference.category == Category.SHAPE else difference
