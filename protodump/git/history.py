"""The commits that changed one model, through its renames and its side files."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.batch.discovery import Job
from protodump.batch.models import Models, Opened
from protodump.git.changed import changed_files, changed_jobs
from protodump.git.sides import empty_tree, sides_of, tracked_by_dvc
from protodump.readers.request import Choices
from protodump.sources import git


class Commit(NamedTuple):
    id: str
    short_id: str
    parents: str
    date: str
    author: str
    subject: str


class Step(NamedTuple):
    """A commit, and the model before and after it."""

    commit: Commit
    job: Job
    old: Opened | None
    new: Opened | None


def history(revision: str, path: str, choices: Choices) -> Iterator[Step]:
    """Newest first. A merge counts only if the model differs from that of each parent, as in `git log`."""
    root, seen = git.repository_root(), set[str]()
    tip = _tip(revision)
    files = _files_at(Models(sides_of([tip, tip]).new, choices), path)
    earlier_paths: list[tuple[Commit, str]] = []  # each commit that renamed it, and the path before that
    while True:
        known = len(files)
        for commit in (each for each in _commits(revision, files, root) if each.id not in seen):
            seen.add(commit.id)
            passed = sum(_is_before(commit, each) for each, _ in earlier_paths)
            # A branch that began before a rename has the earlier path, whenever it was merged.
            paths = [path, *(each for _, each in earlier_paths)][passed:]
            if found := _step(commit, paths, choices):
                step, its_files = found
                if step.job.old and step.job.new and step.job.old != step.job.new:
                    earlier_paths.append((commit, step.job.old))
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


def _step(commit: Commit, paths: list[str], choices: Choices) -> tuple[Step, set[str]] | None:
    sides = sides_of([f"{commit.short_id}^" if commit.parents else empty_tree(), commit.short_id])
    old, new = Models(sides.old, choices), Models(sides.new, choices)
    path = next((each for each in paths if each in old.paths.values() or each in new.paths.values()), None)
    jobs = changed_jobs(changed_files(sides), old, new, None, set()) if path else []
    job = next((each for each in jobs if path in (each.old, each.new)), None)
    if job is None:
        return None
    files = {file for side, own in ((old, job.old), (new, job.new)) if own for file in _files_at(side, own)}
    return Step(commit, job, old.take(job.old) if job.old else None, new.take(job.new) if job.new else None), files


def _files_at(models: Models, path: str) -> set[str]:
    """Those whose history is the model's, as git knows them."""
    is_there = path in models.paths.values()
    if not is_there and (inside := [each for each in models.paths if path == "." or each.startswith(f"{path}/")]):
        raise ProtodumpError(f"{path} is a folder, and not one model; name a file in it, such as {inside[0]}")
    files = {path, *(models.look_at(path).side_paths(path) if is_there else ())}
    inside_own = tuple(posixpath.join(each, "") for each in files)
    tracked = tracked_by_dvc(models.tree).items()
    return files | {f"{path}.dvc"} | {each.pointer for name, each in tracked if f"{name}/".startswith(inside_own)}
