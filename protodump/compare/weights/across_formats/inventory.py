"""A side's weights, in each form in which another format may have them. Importing this module imports NumPy."""

from collections.abc import Callable, Iterator
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import is_generated
from protodump.analysis.graph.step import NORM_FOLDED
from protodump.analysis.graph.usage import Purpose
from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.constant_values import ConstantValues
from protodump.analysis.weights.folding import folded_forms
from protodump.analysis.weights.form import Form
from protodump.analysis.weights.steps.registry import forms_after_steps
from protodump.analysis.weights.steps.stock import Stock
from protodump.base.errors import Unreadable


class Inventory:
    def __init__(self, word: str, analysis: Analysis, weights: list[Weight], other: Analysis) -> None:
        self.word, self.analysis, self.weights, self._other = word, analysis, weights, other
        self.unreadable: dict[Weight, str] = {}
        self._stored = [Form.of(weight) for weight in weights if self._has_numbers(weight)]
        # One that has no numbers has no forms.
        self.forms: dict[Weight, list[Form]] = {weight: [] for weight in weights}
        for form in self._stored:
            undone = analysis.ops.undone(form.weight.name, form.weight.constant, form.values, other.model)
            self.forms[form.weight] = [form.after(step, values) if step else form for values, step in undone]

    def _has_numbers(self, weight: Weight) -> bool:
        try:
            return weight.has_numbers() and weight.tensor.count > 0
        except Unreadable as error:
            self.unreadable[weight] = str(error)
            return False

    def worked_out(self, is_free: Callable[[Weight], bool]) -> Iterator[Form]:
        """The forms that an exporter makes by arithmetic. They cost more, and most comparisons need none."""
        for form in folded_forms(self.analysis, ConstantValues(self.analysis), lambda _: True):
            weights = tuple(weight for weight in form.weights if weight in self.forms)
            if form.has_numbers and form.values.is_computed and weights and is_free(weights[0]):
                yield Form(values=form.values, weights=weights, step=NORM_FOLDED)
        yield from forms_after_steps(Stock(self._stored, lambda form: is_free(form.weight), self._other.ops))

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

    def leaving_axis(self, form: Form) -> int | None:
        """Of a matrix in a graph: the axis that runs over the channels which leave its node."""
        if not (form.is_as_stored and len(form.weight.real_shape) == len(form.squeezed.shape) == 2):
            return None
        axes = {self.analysis.ops.usage(user, slot or 0, 2).out_axis for user, slot in form.weight.uses}
        return axes.pop() if len(axes) == 1 else None
