"""The comparison of two revisions, which `protodump git diff` and the GitHub Action share."""

import os

from protodump.batch.checking import check_within
from protodump.batch.comparing import Batch
from protodump.batch.discovery import Job
from protodump.batch.models import Models
from protodump.compare.diff import Verdict
from protodump.compare.policy.file import Config
from protodump.git.changed import changed_files, changed_jobs, selected_files
from protodump.git.policy import changed_policy_files
from protodump.git.side_file_owners import find_owners
from protodump.git.sides import TreePair, path_in, tracked_by_dvc
from protodump.readers.request import Choices
from protodump.reports.entries import Entry, ReportOptions
from protodump.reports.values import listed


class Revisions:
    def __init__(self, sides: TreePair, choices: Choices | None = None) -> None:
        self._sides, self._changed = sides, changed_files(sides)
        self._old, self._new = Models(sides.old, choices), Models(sides.new, choices)

    def jobs(self, paths: list[str], only_models: bool = False) -> list[Job]:
        named = set() if only_models else {path_in(self._sides.old, path) for path in paths}
        return changed_jobs(self._changed, self._old, self._new, selected_files(self._sides, paths), named)

    def jobs_for_hook(self, files: list[str]) -> list[Job]:
        """pre-commit passes the files that its filters chose, and never one that is not on disk."""
        root = self._sides.old.root
        gone = {path for path in self._changed.paths if not os.path.lexists(os.path.join(root, path))}
        selected = gone | self._meant_by(files)
        return changed_jobs(self._changed, self._old, self._new, selected, set()) if selected else []

    def check_unchanged(self, files: list[str], jobs: list[Job], config: Config) -> list[Entry]:
        """`pre-commit run --all-files` passes models with no change to judge, so the rules judge them."""
        unchanged = self._meant_by(files) - self._changed.paths
        paths = {self._new.paths[path] for path in unchanged if path in self._new.paths} - {job.new for job in jobs}
        gated = [path for path in sorted(paths) if config.policy(os.path.join(self._new.tree.root, path)).can_fail]
        entries = check_within(self._new, gated, config)
        # A side file may have come without its model.
        unread = {path for path, entry in entries.items() if entry.verdict == Verdict.INCOMPLETE}
        owners = find_owners(self._new, unread, set(self._new.paths.values()) - unread) if unread else {}
        side_files = {path for owned in owners.values() for path in owned}
        return [entry for path, entry in entries.items() if path not in side_files]

    def _meant_by(self, files: list[str]) -> set[str]:
        """The files themselves, and what DVC's pointers among them stand for."""
        given = {path_in(self._sides.old, file) for file in files}
        tracked = [*tracked_by_dvc(self._sides.old).items(), *tracked_by_dvc(self._sides.new).items()]
        return given | {path for path, stored in tracked if stored.pointer in given}

    def batch(self, config: Config, options: ReportOptions) -> Batch:
        return Batch(self._old, self._new, config, options)

    def policy_notes(self, policy_file: str | None, is_old_policy: bool) -> list[str]:
        files = changed_policy_files(self._sides, self._changed.paths, policy_file)
        judge = "the old side's policy" if is_old_policy else "the policy in the work tree"
        return [f"The policy changed too, in {listed(files)}. This report goes by {judge}."] if files else []
