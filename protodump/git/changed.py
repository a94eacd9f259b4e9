"""Find the models that differ between two revisions, those whose side files alone changed included."""

import os
import posixpath
from functools import cached_property
from typing import NamedTuple

from protodump.base.errors import NotAModel, ProtodumpError, Unreadable
from protodump.folders import (
    DiskTree,
    Job,
    Tree,
    is_named_as_model,
    is_unknown_binary,
    model_paths,
    side_paths,
    try_load,
)
from protodump.git import command
from protodump.git.revisions import SHALLOW_FIX, GitTree, find_tree, is_shallow, resolve_tree
from protodump.model.graph import Model
from protodump.readers.load import is_side_file
from protodump.readers.sources import Source, from_path


class WorkTree(DiskTree):
    @cached_property
    def _tracked(self) -> dict[str, bool]:
        """For each path, whether a sparse checkout has left it out."""
        rows = command.records("ls-files", "-t", "-z", cwd=self.root)
        return {row[2:]: row[0] == "S" and not os.path.lexists(os.path.join(self.root, row[2:])) for row in rows}

    def files(self) -> list[str]:
        return [
            path for path, is_away in self._tracked.items() if is_away or os.path.isfile(os.path.join(self.root, path))
        ]

    def source(self, path: str) -> Source:
        full = os.path.join(self.root, path)
        if not os.path.lexists(full) and any(self._tracked.values()):
            return GitTree(self.root, None, "").source(path)
        return from_path(full, path)


class Span(NamedTuple):
    old: Tree
    new: Tree
    arguments: list[str]  # the same two sides, as `git diff` takes them
    trees: list[str]


def _empty_tree() -> str:
    return command.output("hash-object", "-t", "tree", "--stdin")


def split_arguments(words: list[str]) -> tuple[list[str], list[str]]:
    """Without `--`, paths begin at the first word that is a file and no revision."""
    for at, word in enumerate(words):
        if os.path.lexists(word) and find_tree(word) is None:
            return words[:at], words[at:]
    return words, []


def span_of(revisions: list[str], staged: bool) -> Span:
    """As `git diff` reads its arguments."""
    root = command.repository_root()
    if len(revisions) == 1 and ".." in revisions[0] and find_tree(revisions[0]) is None:
        dots = "..." if "..." in revisions[0] else ".."
        revisions = [each or "HEAD" for each in revisions[0].split(dots, 1)]
        if dots == "...":
            revisions[0] = _merge_base(*revisions)
    if len(revisions) > (1 if staged else 2):
        raise ProtodumpError(
            f"give at most {'one revision with --staged' if staged else 'two revisions'}; paths go after --"
        )
    revisions = revisions or (["HEAD"] if staged else [])
    # Before the first commit, everything is new.
    trees = [_empty_tree() if each == "HEAD" and find_tree(each) is None else resolve_tree(each) for each in revisions]
    sides: list[Tree] = [GitTree(root, tree, name) for tree, name in zip(trees, revisions, strict=True)]
    if staged or not sides:
        sides.append(GitTree(root, None, ""))
    if len(sides) < 2:
        sides.append(WorkTree(root))
    return Span(sides[0], sides[1], [*(["--cached"] if staged else []), *trees], trees)


def _merge_base(left: str, right: str) -> str:
    for each in (left, right):
        resolve_tree(each)
    base = command.attempt("merge-base", "--end-of-options", left, right)
    if base is None:
        raise ProtodumpError(
            f"{left} and {right} have no common commit: {SHALLOW_FIX if is_shallow() else 'compare them with two dots'}"
        )
    return command.output("rev-parse", "--short", base)


class _Changes(NamedTuple):
    paths: set[str]
    added: set[str]
    renamed: dict[str, str]  # new to old


def _changed_files(span: Span) -> _Changes:
    listing = ["diff", "--name-status", "-z", "-M", "--no-relative", *span.arguments, "--"]
    words, changes = iter(command.records(*listing, cwd=span.old.root)), _Changes(set(), set(), {})
    for status in words:
        paths = [next(words) for _ in range(2 if status[0] in "RC" else 1)]
        changes.paths.update(paths)
        if status[0] == "R":
            changes.renamed[paths[1]] = paths[0]
        if status[0] in "AR":
            changes.added.add(paths[-1])
    for tree in (span.old, span.new):
        if isinstance(tree, GitTree):
            changes.paths.update([link for link, end in tree.links.items() if end in changes.paths])
    return changes


def _selected(span: Span, pathspecs: list[str]) -> set[str]:
    """The files of either side that the paths select, by git's own rules."""
    empty = _empty_tree()
    listings = [["diff", "--name-only", "-z", "--no-relative", empty, tree] for tree in span.trees]
    listings += [["ls-files", "-z", "--full-name"]] if len(span.trees) < 2 else []

    def matching(*wanted: str) -> set[str]:
        return {path for listing in listings for path in command.records(*listing, "--", *wanted)}

    # A check on a mistyped path must not pass for good.
    selected = matching(*pathspecs)
    for each in pathspecs:
        if not selected or not (os.path.lexists(each) or each.startswith(":") or matching(each)):
            raise ProtodumpError(f"{each} matches no file that git tracks on either side; check the path")
    return selected


def changed_jobs(span: Span, pathspecs: list[str], warnings: list[str]) -> list[Job]:
    changed, added, renamed = _changed_files(span)
    # `git add -N` leaves an empty file in the index.
    olds, news = model_paths(path for path in span.old.files() if path not in added), model_paths(span.new.files())
    if isinstance(span.old, GitTree):
        moved_on = changed.intersection(span.old.submodules())
        warnings += [
            f"the submodule {path} changed and was not entered; run protodump there" for path in sorted(moved_on)
        ]
    members: dict[str, set[str]] = {}
    for models in (olds, news):
        for path, model in models.items():
            members.setdefault(model, set()).add(path)
    touched = {models[path] for models in (olds, news) for path in changed if path in models}
    for owner, sides in _owners(
        span.new,
        {path for path in changed if olds.get(path) == path or news.get(path) == path},
        set(news.values()) - touched,
    ).items():
        touched.add(owner)
        members[owner] |= sides
    ours, theirs = set(olds.values()), set(news.values())
    moved = {news[new]: olds[old] for new, old in sorted(renamed.items()) if new in news and old in olds}
    moved = {new: old for new, old in moved.items() if new not in ours and old not in theirs}
    jobs = [
        Job(moved.get(path, path if path in ours else None), path if path in theirs else None)
        for path in sorted(touched - set(moved.values()))
    ]
    if pathspecs:
        selected = _selected(span, pathspecs)
        jobs = [job for job in jobs if any(members[path] & selected for path in job if path)]
    return jobs


def _owners(tree: Tree, changed: set[str], unchanged: set[str]) -> dict[str, set[str]]:
    """Unchanged models that name a changed file. Only a model at or above a file's folder can."""
    below: dict[str, set[str]] = {}
    for path in changed:
        if not path.endswith(".onnx"):
            steps = path.split("/")
            for depth in range(len(steps)):
                below.setdefault("/".join(steps[:depth]), set()).add(path)
    found: dict[str, set[str]] = {}
    # Models of any name come second, and only for a binary file that nothing has claimed: each costs a read.
    for is_likely in (True, False):
        for path in sorted(unchanged):
            near = below.get(posixpath.dirname(path), set())
            if near and is_likely == is_named_as_model(path):
                model = try_load(tree, path)
                if isinstance(model, Model):
                    found[path] = near & side_paths(model, path)
                elif is_likely and not isinstance(model, NotAModel):
                    # It cannot say which files are its own, so it must be reported.
                    found[path] = {each for each in near if isinstance(model, Unreadable) or each.startswith(path)}
        if is_likely:
            present, claimed = set(tree.files()), set().union(*found.values())
            strays = {
                path for path in changed & present - claimed if is_side_file(path) or is_unknown_binary(tree, path)
            }
            below = {folder: near & strays for folder, near in below.items()}
    return {path: sides for path, sides in found.items() if sides}
