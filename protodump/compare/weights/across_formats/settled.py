"""What a check of the links returns."""

from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.form import Form
from protodump.compare.weights.lining_up import in_order, order_of
from protodump.compare.weights.links import Link


class Doubt(NamedTuple):
    """A weight that was found in a place, or lying in a way, for which no reason is known."""

    side: str
    weight: Weight
    reason: str
    other: Weight | None = None  # that it may have traded places with


class Settled(NamedTuple):
    links: list[Link[Form]]  # as they should be, which may not be as their values agree
    doubts: list[Doubt]


def with_form(link: Link[Form], is_old: bool, form: Form, mistake: str = "") -> Link[Form]:
    """With another form of the same shape on one side."""
    old, new = (form, link.new) if is_old else (link.old, form)
    relinked = in_order(old, new, order_of(link))
    assert relinked is not None
    return replace(relinked, mistake=mistake or link.mistake)
