"""The two sides that `protodump git diff` compares, from arguments as `git diff` takes them."""

import os
from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.compare.policy.file import relative_path
from protodump.sources import git
from protodump.sources.revisions import SHALLOW_FIX, GitTree, find_tree, is_shallow, resolve_tree
from protodump.sources.source import Tree
from protodump.sources.work_tree import WorkTree


class Sides(NamedTuple):
    old: Tree
    new: Tree
    arguments: list[str]  # the same two sides, as `git diff` takes them
    trees: list[str]


def empty_tree() -> str:
    return git.output("hash-object", "-t", "tree", "--stdin")


def split_arguments(words: list[str]) -> tuple[list[str], list[str]]:
    """Without `--`, paths begin at the first word that is a file and no revision."""
    for at, word in enumerate(words):
        if os.path.lexists(word) and find_tree(word) is None:
            return words[:at], words[at:]
    return words, []


def sides_of(revisions: list[str], staged: bool) -> Sides:
    """As `git diff` reads its arguments."""
    root = git.repository_root()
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
    trees = [empty_tree() if each == "HEAD" and find_tree(each) is None else resolve_tree(each) for each in revisions]
    sides: list[Tree] = [GitTree(root, tree, name) for tree, name in zip(trees, revisions, strict=True)]
    if staged or not sides:
        sides.append(GitTree(root, None, ""))
    if len(sides) < 2:
        sides.append(WorkTree(root))
    return Sides(sides[0], sides[1], [*(["--cached"] if staged else []), *trees], trees)


def _merge_base(left: str, right: str) -> str:
    for each in (left, right):
        resolve_tree(each)
    base = git.attempt("merge-base", "--end-of-options", left, right)
    if base is None:
        raise ProtodumpError(
            f"{left} and {right} have no common commit: {SHALLOW_FIX if is_shallow() else 'compare them with two dots'}"
        )
    return git.output("rev-parse", "--short", base)


def path_in(tree: Tree, path: str) -> str:
    """A path on disk, as the repository has it."""
    folder, name = os.path.split(path)
    return relative_path(os.path.join(os.path.realpath(folder), name), tree.root).replace(os.sep, "/")
