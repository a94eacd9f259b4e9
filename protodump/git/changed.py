"""Find the models that differ between two revisions, those whose side files alone changed included."""

import os
import posixpath
from typing import NamedTuple

from protodump.errors import ProtodumpError
from protodump.folders import DiskTree, Job, Tree, is_named_as_model, model_paths, side_paths
from protodump.git import command
from protodump.git.revisions import SHALLOW_FIX, GitTree, find_tree, is_shallow, resolve_tree
from protodump.readers.load import load
from protodump.readers.sources import Source, from_path


class WorkTree(DiskTree):
    def files(self) -> list[str]:
        tracked = dict.fromkeys(command.records("ls-files", "-z", cwd=self.root))
        return [
            path
            for path in tracked
            if os.path.isfile(full := os.path.join(self.root, path)) and not os.path.islink(full)
        ]

    def source(self, path: str) -> Source:
        return from_path(os.path.join(self.root, path), path)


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


def _changed_files(span: Span) -> tuple[set[str], dict[str, str]]:
    """Every path that differs, and the old name of each renamed file."""
    words = iter(
        command.records("diff", "--name-status", "-z", "-M", "--no-relative", *span.arguments, "--", cwd=span.old.root)
    )
    changed, renamed = set(), {}
    for status in words:
        paths = [next(words) for _ in range(2 if status[0] in "RC" else 1)]
        changed.update(paths)
        if status[0] == "R":
            renamed[paths[1]] = paths[0]
    return changed, renamed


def _selected(span: Span, pathspecs: list[str]) -> set[str]:
    """The files of either side that the paths select, by git's own rules."""
    empty = _empty_tree()
    listings = [["diff", "--name-only", "-z", "--no-relative", empty, tree] for tree in span.trees]
    listings += [["ls-files", "-z", "--full-name"]] if len(span.trees) < 2 else []
    selected = {path for listing in listings for path in command.records(*listing, "--", *pathspecs)}
    # A check on a mistyped path must not pass for good.
    if not selected:
        raise ProtodumpError(f"{pathspecs[0]} matches no file that git tracks on either side; check the path")
    return selected


def changed_jobs(span: Span, pathspecs: list[str]) -> list[Job]:
    changed, renamed = _changed_files(span)
    olds, news = model_paths(span.old.files()), model_paths(span.new.files())
    members: dict[str, set[str]] = {}
    for models in (olds, news):
        for path, model in models.items():
            members.setdefault(model, set()).add(path)
    touched = {models[path] for models in (olds, news) for path in changed if path in models}
    for owner, sides in _owners(span.new, changed & (olds.keys() | news.keys()), set(news.values()) - touched).items():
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
    found = {}
    for path in sorted(unchanged):
        near = below.get(posixpath.dirname(path), set())
        if near and (is_named_as_model(path) or any(each.startswith(path) for each in near)):
            try:
                sides = side_paths(load(tree.source(path)), path) & near
            except ProtodumpError:
                # An unreadable model may still own a file that is named after it.
                sides = frozenset(each for each in near if each.startswith(path))
            if sides:
                found[path] = set(sides)
    return found
