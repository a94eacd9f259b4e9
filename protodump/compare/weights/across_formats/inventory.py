"""A side's weights, in each form in which another format may have them. Importing this module imports NumPy."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import is_generated
from protodump.analysis.graph.step import NORM_FOLDED
from protodump.analysis.graph.usage import Purpose
from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.constant_values import ConstantValues
from protodump.analysis.weights.folding import folded_forms
from protodump.analysis.weights.form import Form
from protodump.analysis.weights.node_forms import NodeForm, plain_forms
from protodump.analysis.weights.steps.registry import forms_after_steps
from protodump.analysis.weights.steps.stock import Stock
from protodump.base.errors import Unreadable
from protodump.compare.weights.across_formats.axes import Axes, axes_at_node, stored_axes


class Inventory:
    def __init__(self, word: str, analysis: Analysis, weights: list[Weight], other: Analysis) -> None:
        self.word, self.analysis, self.weights, self._other = word, analysis, weights, other
        self.unreadable: dict[Weight, str] = {}
        self._stored = [Form.of(weight) for weight in weights if self._has_numbers(weight)]
        # One that has no numbers has no forms.
        self.forms: dict[Weight, list[Form]] = {weight: [] for weight in weights}
        self.mistakes: dict[Form, tuple[Form, str]] = {}  # for a form that shows one: the right form, and the words
        for form in self._stored:
            self._add_forms(form)
        self._usages: dict[Form, NodeForm] = {}

    def _add_forms(self, stored: Form) -> None:
        weight, forms = stored.weight, self.forms[stored.weight]
        for values, step, mistake in self.analysis.ops.undone(
            weight.name, weight.constant, stored.values, self._other.model
        ):
            forms.append(replace(stored, values=values, step=step))
            if mistake:
                self.mistakes[forms[-1]] = forms[0], mistake

    def _has_numbers(self, weight: Weight) -> bool:
        try:
            return weight.has_numbers() and weight.tensor.count > 0
        except Unreadable as error:
            self.unreadable[weight] = str(error)
            return False

    def worked_out(self, is_free: Callable[[Weight], bool]) -> Iterator[Form]:
        """The forms that an exporter makes by arithmetic. They cost more, and most comparisons need none."""
        for form in folded_forms(self.analysis, self._constants, lambda _: True):
            weights = tuple(weight for weight in form.weights if weight in self.forms)
            if form.has_numbers and form.values.is_computed and weights and is_free(weights[0]):
                folded = Form(values=form.values, weights=weights, step=NORM_FOLDED)
                self._usages[folded] = form
                yield folded
        stock = Stock(self.analysis.model, self._stored, lambda form: is_free(form.weight), self._other.ops)
        yield from forms_after_steps(stock)

    @cached_property
    def names(self) -> dict[Weight, str]:
        """As a checkpoint would have them: a weight's own, or one made from its user's layer."""
        return {weight: name for weight in self.weights if (name := self._name(weight))}

    def _name(self, weight: Weight) -> str:
        layers, users = self.analysis.layers, [use for use in weight.uses if use[0].node]
        if (written := self.analysis.ops.written_name(weight.name)) is not None:
            return written
        if weight.constant is None or not is_generated(weight.name):
            return weight.name
        if len(users) != 1 or not (layers.is_stated(users[0][0]) and (path := layers.of_node(users[0][0]))):
            return ""
        purpose = self.analysis.ops.usage(users[0][0], users[0][1] or 0, len(weight.real_shape)).purpose
        is_matrix = purpose is Purpose.FACTOR and len(weight.real_shape) > 1
        return ".".join((*path, "weight")) if is_matrix else ""

    @cached_property
    def _constants(self) -> ConstantValues:
        return ConstantValues(self.analysis)

    @cached_property
    def _at_nodes(self) -> dict[Weight, list[NodeForm]]:
        found: dict[Weight, list[NodeForm]] = {}
        for form in plain_forms(self.analysis, self._constants):
            found.setdefault(form.weight, []).append(form)
        return found

    def at_nodes(self, form: Form) -> list[NodeForm]:
        """It as it reaches each node that computes with it, past those that only cast or rearrange it."""
        whole = form.whole or form
        return [self._usages[whole]] if whole in self._usages else self._at_nodes.get(form.weight, [])

    def only_user(self, form: Form) -> NodeForm | None:
        at_nodes = self.at_nodes(form)
        return at_nodes[0] if len(at_nodes) == 1 else None

    def axes_of(self, form: Form) -> Axes | None:
        """Of a graph's weight, if all its nodes agree on what its axes are."""
        whole = form.whole or form
        if whole in self._usages:
            return axes_at_node(self._usages[whole])
        if whole.values.shape[1:] != form.weight.real_shape[1:]:
            return None
        found = {stored_axes(at_node) for at_node in self.at_nodes(form)}
        return found.pop() if len(found) == 1 else None
