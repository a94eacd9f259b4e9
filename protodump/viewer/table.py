"""What the table of weights says of each."""

import math

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import is_generated
from protodump.analysis.summary.totals import parameters_in
from protodump.base.json_text import Json
from protodump.base.progress import progress
from protodump.compare.changes.difference import Subject
from protodump.compare.diff import Diff
from protodump.compare.grouping.naming import label_of
from protodump.compare.judging import broken_bounds
from protodump.model.categories import Category
from protodump.model.text import escape
from protodump.reports import findings, weights
from protodump.reports.body import change_spans
from protodump.viewer.page_data import given, heat_data
from protodump.viewer.panels import Panels, fact, words
from protodump.viewer.tensors import TensorSampler
from protodump.viewer.weight_rows import WeightRow, worst_first, written_side


class WeightTable:
    def __init__(self, model: Analysis, diff: Diff | None, panels: Panels, sampler: TensorSampler) -> None:
        self._model, self._diff, self._panels, self._sampler = model, diff, panels, sampler

    def data(self, rows: list[WeightRow]) -> list[Json]:
        # The worst first, since plots stop when enough has been read.
        described = {row: self._row(row) | {"rank": rank} for rank, row in enumerate(worst_first(rows))}
        return [described[row] for row in rows]

    def _row(self, row: WeightRow) -> Json:
        old, new, weight = row.old, row.new, row.weight
        side = self._diff.pairing.old if self._diff and not new else self._model
        types, stored = self._panels.tensor_facts(old.tensor if old else None, new.tensor if new else None)
        before, after = (self._sampler.describe_real(own).text or None if own else None for own in (old, new))
        has_codes = any(own and own.quantizations for own in (old, new))
        deviation = self._sampler.describe_real(weight).deviation
        plots = next(filter(None, map(self._sampler.plots, row.changes + row.unreported)), {})
        label, alias = self._names(row)
        progress.advance()
        return {
            "label": escape(label),
            "name": fact(old.name if old else None, new.name if new else None),
            "type": types,
            "values": fact(before, after, bool(row.changes)) if has_codes else stored,
            "parameters": parameters_in(side, weight),
            "deviation": float(f"{deviation:.3g}") if deviation is not None and math.isfinite(deviation) else None,
            "boxes": row.places,
        } | given(
            alias=escape(alias),
            codes=has_codes and stored,
            mark=row.mark,
            outcome=row.outcome,
            step=row.step,
            breaks=row.breaks,
            isRounding=row.is_rounding,
            heat=heat_data(row.movement),
            notes=_notes(row),
            **plots,
        )

    def _names(self, row: WeightRow) -> tuple[str, str]:
        """All rows go by one side's names, as the report does. The second is what the other side calls it."""
        diff = self._diff
        if diff is None:
            return row.weight.name, ""
        side, weight = written_side(diff, row)
        label = label_of(side, weight)
        moved = [change for change in row.changes if change.category == Category.WEIGHTS]
        if moved and not diff.across:
            label = weights.name_of(moved[0])
        if not (row.old and row.new) or row.old.name == row.new.name:
            return label, ""
        is_new_named = label == row.new.name or (weight is row.new and label != row.old.name)
        word, other = ("was", row.old) if is_new_named else ("now", row.new)
        is_news = diff.across or (side.dialect.is_weight_file and not is_generated(other.name))
        return label, f"{word} {other.name}" if is_news else ""


def _notes(row: WeightRow) -> list[str]:
    notes = [escape(text) for text in findings.texts(broken_bounds(row.past_bounds))]
    changes = row.changes + row.unreported
    moved = [change for change in changes if (change.category, change.subject) == (Category.WEIGHTS, Subject.TENSOR)]
    notes += [words(weights.movement(change)) for change in moved if change not in row.within_tolerance]
    others = [change for change in changes if change not in moved and not change.is_added_or_removed]
    return notes + [words(change_spans(change, full=False)) for change in others]
