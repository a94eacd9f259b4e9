"""The commits that changed one model, through its renames and its side files."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.batch.discovery import Job
from protodump.batch.models import Models, Opened, have_equal_bytes
from protodump.git.changed import changed_files, changed_jobs
from protodump.git.sides import empty_tree, own_files, sides_of, tracked_by_dvc
from protodump.readers.request import Choices
from protodump.sources import git
from protodump.sources.revisions import GitTree
from protodump.sources.source import is_outside


class Commit(NamedTuple):
    id: str
    short_id: str
    parents: str
    date: str
    author: str
    subject: str


class ModelCommit(NamedTuple):
    """A commit, and the model before and after it."""

    commit: Commit
    job: Job
    old: Opened | None
    new: Opened | None


def history(revision: str, path: str, choices: Choices) -> Iterator[ModelCommit]:
    """Newest first. A merge counts only if the model differs from that of each parent, as in `git log`."""
    root, seen = git.repository_root(), set[str]()
    tip = _tip(revision)
    at_tip = Models(sides_of([tip, tip]).new, choices)
    # One of a model's files stands for the model.
    path = at_tip.paths.get(path, path)
    for folder in at_tip.tree.closed_folders():
        if path.startswith(f"{folder}/"):
            at_tip.tree.source(folder)  # This says why it cannot be listed.
    files = _files_at(at_tip, path)
    earlier_paths: list[tuple[Commit, str]] = []  # each commit that renamed it, and the path before that
    while True:
        known = len(files)
        for commit in _commits(revision, files, root):
            if commit.id in seen:
                continue
            seen.add(commit.id)
            passed = sum(_is_before(commit, each) for each, _ in earlier_paths)
            # A branch that began before a rename has the earlier path, whenever it was merged.
            paths = [path, *(each for _, each in earlier_paths)][passed:]
            if found := _step(commit, paths, choices):
                step, its_files = found
                if step.job.old and step.job.new and step.job.old != step.job.new:
                    earlier_paths.append((commit, step.job.old))
                if not _only_merges(step, paths, choices):
                    yield step
                files |= its_files
                if len(files) > known:
                    break
        else:
            return


def _tip(revision: str) -> str:
    ends = (git.attempt("rev-parse", "--revs-only", revision) or "").split() if not revision.startswith("-") else []
    return next((each for each in ends if not each.startswith("^")), revision)


def _commits(revision: str, files: set[str], root: str) -> list[Commit]:
    form = "--format=%H%x1f%h%x1f%P%x1f%as%x1f%an%x1f%s"
    # Both would follow the user's configuration, and --follow loses side files.
    options = ["-z", "--date-order", "--no-follow", "--no-show-signature", form, "--end-of-options"]
    rows = git.records("log", *options, revision, "--", *(f":(literal){each}" for each in sorted(files)), cwd=root)
    return [Commit(*row.split("\x1f", 5)) for row in rows]


def _is_before(commit: Commit, other: Commit) -> bool:
    return git.attempt("merge-base", "--is-ancestor", commit.id, other.id) is not None


def _only_merges(step: ModelCommit, paths: list[str], choices: Choices) -> bool:
    """One branch renamed it, and the other edited it. Git then takes the merge for a change of its own."""
    parent_count = len(step.commit.parents.split())
    if parent_count < 2:
        return False
    names = [*paths, *filter(None, [step.job.old])]
    for parent in range(1, parent_count + 1):
        found = _step(step.commit, names, choices, parent)
        old, new = (found[0].old, found[0].new) if found else (None, None)
        if old and new and old.model and not old.model.side_files and have_equal_bytes(old, new):
            return True
    return False


def _step(commit: Commit, paths: list[str], choices: Choices, parent: int = 1) -> tuple[ModelCommit, set[str]] | None:
    to_parent = f"^{parent}" if parent > 1 else "^"
    before = commit.short_id + to_parent if commit.parents else empty_tree()
    sides = sides_of([before, commit.short_id])
    old, new = Models(sides.old, choices), Models(sides.new, choices)
    path = next((each for each in paths if each in old.paths.values() or each in new.paths.values()), None)
    jobs = changed_jobs(changed_files(sides), old, new, None, set()) if path else []
    job = next((each for each in jobs if path in (each.old, each.new)), None)
    if job is None:
        return None
    files = {file for side, own in ((old, job.old), (new, job.new)) if own for file in _files_at(side, own)}
    return ModelCommit(
        commit, job, old.take(job.old) if job.old else None, new.take(job.new) if job.new else None
    ), files


def _files_at(models: Models, path: str) -> set[str]:
    """Those whose history is the model's, as git knows them."""
    is_there = path in models.paths.values()
    if not is_there and (inside := [each for each in models.paths if path == "." or each.startswith(f"{path}/")]):
        raise ProtodumpError(f"{path} is a folder, and not one model; name a file in it, such as {inside[0]}")
    files = {path, *(models.look_at(path).side_paths(path) if is_there else ())}
    if isinstance(tree := own_files(models.tree), GitTree):
        files |= {end for link, end in tree.links.items() if link in files and not is_outside(end)}
    inside_own = tuple(posixpath.join(each, "") for each in files)
    tracked = tracked_by_dvc(models.tree).items()
    return files | {f"{path}.dvc"} | {each.pointer for name, each in tracked if f"{name}/".startswith(inside_own)}
