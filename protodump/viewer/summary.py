"""The list of changes beside the drawing, in the terminal's words, and the steps that `n` and `p` go through."""

from collections.abc import Iterable, Sequence
from typing import Any

from protodump.base.json_text import Json
from protodump.compare.changes.change import Change, Group
from protodump.compare.changes.difference import Subject
from protodump.compare.changes.run_results import Cause, Run
from protodump.compare.diff import Diff, Verdict
from protodump.model import places
from protodump.model.categories import COSMETIC, Category
from protodump.model.text import escape, first_few
from protodump.reports import across, causes, findings, run_lines, weights, wording
from protodump.reports.body import by_risk, effects_mark, mark, title_of
from protodump.reports.footnotes import footnotes
from protodump.viewer.language_view import differences_of
from protodump.viewer.marks import Marks
from protodump.viewer.page_data import given
from protodump.viewer.panels import words
from protodump.viewer.run_view import notes_of_cause, source_data
from protodump.viewer.scenes import Drawing, Spot
from protodump.viewer.weight_rows import WeightRow, heat_of, worst_first

_MOST_PLACES, _FEW_CAUSES = 4, 4


class Summary:
    def __init__(self, diff: Diff, drawing: Drawing, marks: Marks, table: list[WeightRow]) -> None:
        self._diff, self._marks, self._table = diff, marks, table
        self._row_numbers = {change: at for at, row in enumerate(table) for change in row.changes}
        self._ranks = {change: at for at, row in enumerate(worst_first(table)) for change in row.changes}
        pairs = [(each.old.path, each.new.path) for each in drawing.scenes if each.old and each.new]
        self._new_paths = {old: new for old, new in pairs if old != new}
        self.entries: list[Json] = []
        self.steps: list[Json] = []
        self.steps_of_causes: dict[Cause, list[int]] = {}

    def fill(self, notes: Sequence[str]) -> None:
        """The sections, in their order on the page."""
        diff = self._diff
        self._add_remarks("Note", notes)
        self._add_remarks("Rules (fails)", findings.texts(diff.findings))
        if diff.run:
            if diff.run.language:
                self._add_remarks("Tokens", differences_of(diff.run.language))
            self._add_causes(diff.run)
            self._add_remarks("Run", run_lines.notes(diff, full=False))
        order = by_risk(diff)
        groups = [each for each in diff.groups if each.category != Category.OUTPUTS]
        for group in sorted(groups, key=lambda each: (order.index(each.category), each.minor or "")):
            self._add_group(group)
        for fails, title in ((True, "Not compared (fails)"), (False, "Not compared (allowed)")):
            parts = [each for each in diff.not_compared if diff.policy.is_stopped_by(each) == fails]
            self._add_remarks(title, dict.fromkeys(each.reason for each in parts))
        if diff.across:
            self._add_remarks(
                words(across.left_over_title(diff, diff.across)), across.left_over_texts(diff, diff.across, False)
            )
        self._add_remarks("Note", footnotes(diff))

    def _add_remarks(self, section: str, texts: Iterable[str]) -> None:
        """A titled list of plain lines, which lead to no box."""
        self.entries += [{"section": section, "text": escape(each), "notes": [], "steps": []} for each in texts]

    def _add_step(self, label: str, boxes: list[Spot], **more: Any) -> list[int]:
        """Returns its number, if there is anything to step to."""
        if not boxes:
            return []
        self.steps.append({"label": escape(self._in_new_names(label)), "boxes": boxes, **more})
        return [len(self.steps) - 1]

    def _in_new_names(self, place: str) -> str:
        """A renamed function goes by its new name all over the page."""
        graph, separator, rest = place.rpartition(" > ")
        return self._new_paths.get(place) or self._new_paths.get(graph, graph) + separator + rest

    def _add_causes(self, found: Run) -> None:
        """A few get an entry each, and many share one."""
        section = "Causes" + words(mark([each for each in self._diff.groups if each.category == Category.OUTPUTS]))
        entries: list[Json] = []
        for cause in found.causes:
            figure, label = causes.figure(cause.error), causes.place(cause)
            notes, steps = notes_of_cause(self._diff, cause), self._cause_steps(cause, label, figure)
            self.steps_of_causes[cause] = steps
            entry = {"section": section, "text": f"{figure} at {escape(label)}", "notes": notes, "steps": steps}
            entries.append(entry | given(source=source_data(cause)))
        if len(entries) > _FEW_CAUSES:
            steps = [step for entry in entries for step in entry["steps"]]
            entries = [{"section": section, "text": "the error that each adds itself", "notes": [], "steps": steps}]
        self.entries += entries

    def _cause_steps(self, cause: Cause, label: str, figure: str) -> list[int]:
        """Where no graph is drawn, a cause leads to the weight that changed in it."""
        more = {"figure": figure, "isCause": True} | given(source=source_data(cause))
        boxes = self._marks.places_of_cause(cause)
        rows = [self._row_numbers[change] for change in cause.changes if change in self._row_numbers]
        if rows and not boxes:
            return self._add_step(label, self._table[rows[0]].places, row=rows[0], **more)
        return self._add_step(label, boxes, **more)

    def _add_group(self, group: Group) -> None:
        said = wording.describe(group, full=False)
        section = title_of(group.category) + (f": {group.minor}" if group.minor else "")
        if self._diff.verdict != Verdict.SAME:
            section += words(mark([group]))
        count = f"{len(group.edits):,} × " if len(group.edits) > 1 and not said.has_count else ""
        notes = [escape(each) for each in said.detail_texts]
        if effects := wording.effects(group):
            notes.append("↳ " + words(effects + effects_mark(group)))
        are_weights = (group.category, group.first.subject) == (Category.WEIGHTS, Subject.TENSOR)
        if said.places and not are_weights:
            folded = places.fold([self._in_new_names(each) for each in said.places])
            notes.insert(0, escape(f"at {first_few(folded, _MOST_PLACES)}"))
        steps = self._weight_steps(group) if are_weights else self._edit_steps(group, said.places)
        entry = {"section": section, "text": count + words(said.title), "notes": notes, "steps": steps}
        self.entries.append(entry | {"areWeights": are_weights})

    def _weight_steps(self, group: Group) -> list[int]:
        edits = {edit.first: edit for edit in group.edits}
        steps = []
        # In the table's order, so that both name the same weight as the worst.
        for change in sorted(weights.ranked(list(edits)), key=self._order_in_table):
            heat, boxes = heat_of(change), self._marks.places_of_edit(edits[change])
            figure = heat.figure if heat else ""
            steps += self._add_step(weights.name_of(change), boxes, figure=figure, row=self._row_numbers.get(change))
        return steps

    def _order_in_table(self, change: Change) -> int:
        return self._ranks.get(change, len(self._ranks))

    def _edit_steps(self, group: Group, labels: list[str]) -> list[int]:
        steps = []
        for at, edit in enumerate(group.edits if group.category not in COSMETIC else ()):
            label = labels[at] if len(labels) == len(group.edits) else edit.first.name
            row = None if edit.is_rewrite else self._row_numbers.get(edit.first)
            steps += self._add_step(label, self._marks.places_of_edit(edit), row=row)
        return steps
