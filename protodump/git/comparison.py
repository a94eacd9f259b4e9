"""The comparison of two revisions, which `protodump git diff` and the GitHub Action share."""

import os

from protodump.batch.discovery import Job
from protodump.batch.models import Models
from protodump.batch.run import Batch
from protodump.compare.policy.file import Config
from protodump.git.changed import changed_files, changed_jobs, selected_files
from protodump.git.policy import changed_policy_files
from protodump.git.sides import Sides, path_in, tracked_by_dvc
from protodump.readers.request import Choices
from protodump.reports.entries import ReportOptions
from protodump.reports.values import listed


class Revisions:
    def __init__(self, sides: Sides, choices: Choices | None = None) -> None:
        self._sides, self._changed = sides, changed_files(sides)
        self._old, self._new = Models(sides.old, choices), Models(sides.new, choices)

    def jobs(self, paths: list[str], only_models: bool = False) -> list[Job]:
        named = set() if only_models else {path_in(self._sides.old, path) for path in paths}
        return changed_jobs(self._changed, self._old, self._new, selected_files(self._sides, paths), named)

    def jobs_for_hook(self, files: list[str]) -> list[Job]:
        """pre-commit passes the files that its filters chose, and never one that is not on disk."""
        root, sides = self._sides.old.root, (self._sides.old, self._sides.new)
        gone = {path for path in self._changed.paths if not os.path.lexists(os.path.join(root, path))}
        given = {path_in(self._sides.old, each) for each in files}
        by_dvc = {path for tree in sides for path, each in tracked_by_dvc(tree).items() if each.pointer in given}
        selected = gone | given | by_dvc
        return changed_jobs(self._changed, self._old, self._new, selected, set()) if selected else []

    def batch(self, config: Config, options: ReportOptions) -> Batch:
        return Batch(self._old, self._new, config, options)

    def policy_notes(self, policy_file: str | None, is_old_policy: bool) -> list[str]:
        files = changed_policy_files(self._sides, self._changed.paths, policy_file)
        judge = "the old side's policy" if is_old_policy else "the policy in the work tree"
        return [f"The policy changed too, in {listed(files)}. This report goes by {judge}."] if files else []
