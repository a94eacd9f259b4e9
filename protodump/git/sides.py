"""The two sides that `protodump git diff` compares, from arguments as `git diff` takes them."""

import os
import posixpath
import re
from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.batch.models import model_paths
from protodump.compare.policy.file import relative_path
from protodump.readers import registry
from protodump.readers.detection import file_names
from protodump.sources import git
from protodump.sources.dvc.following import with_dvc
from protodump.sources.dvc.pointers import CachedFile, Closed
from protodump.sources.dvc.tree import DvcTree
from protodump.sources.revisions import SHALLOW_FIX, GitTree, find_tree, is_shallow, resolve_tree
from protodump.sources.source import Tree
from protodump.sources.work_tree import WorkTree


class TreePair(NamedTuple):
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


def sides_of(revisions: list[str], staged: bool = False, from_merge_base: bool = False) -> TreePair:
    """As `git diff` reads its arguments."""
    root, revisions = git.repository_root(), _old_then_new(revisions)
    if len(revisions) > (1 if staged else 2):
        raise ProtodumpError(
            f"give at most {'one revision with --staged' if staged else 'two revisions'}; paths go after --"
        )
    revisions = revisions or (["HEAD"] if staged else [])
    if from_merge_base:
        if not revisions:
            raise ProtodumpError("--merge-base needs a revision, such as main")
        revisions[0] = merge_base(*[*revisions, "HEAD"][:2])
    # Before the first commit, everything is new.
    trees = [empty_tree() if each == "HEAD" and find_tree(each) is None else resolve_tree(each) for each in revisions]
    sides: list[Tree] = [GitTree(root, tree, name) for tree, name in zip(trees, revisions, strict=True)]
    if staged or not sides:
        sides.append(GitTree(root, None, ""))
    if len(sides) < 2:
        sides.append(WorkTree(root))
    return TreePair(with_dvc(sides[0]), with_dvc(sides[1]), [*(["--cached"] if staged else []), *trees], trees)


def take_dvc_edits(sides: TreePair) -> None:
    """Where the new side is the work tree, a checked-out model that was edited stands in place of its pointer."""
    if isinstance(sides.new, DvcTree) and isinstance(sides.new.inner, WorkTree):
        sides.new.take_edits(_files_of_models(sides.new.files()))


def _files_of_models(files: list[str]) -> set[str]:
    """As far as their names tell. A side file beside a model may have any."""
    tests = (registry.is_named_as_model, registry.is_named_as_side_file, file_names.suggests_model)
    models = model_paths(files)
    named = {path for path, model in models.items() if model != path or any(test(path) for test in tests)}
    folders = {posixpath.dirname(path) for path in named}
    return {path for path in models if posixpath.dirname(path) in folders}


def _old_then_new(words: list[str]) -> list[str]:
    revisions = [each for word in words for each in _expanded(word)]
    if len(revisions) == 2 and revisions[1].startswith("^") and not revisions[0].startswith("^"):
        revisions.reverse()
    # A merge and all its parents. Git combines their diffs; here it is the first parent that counts.
    if len(revisions) > 2 and [_commit(each) for each in revisions[1:]] == parents_of(revisions[0]):
        return [revisions[1].removeprefix("^"), revisions[0]]
    return [each.removeprefix("^") for each in revisions]


def _expanded(word: str) -> list[str]:
    revision, _, shorthand = word.rpartition("^")
    if revision and shorthand.startswith(("!", "@", "-")):
        return _with_parents(revision, shorthand)
    if ".." in word and find_tree(word) is None:
        dots = "..." if "..." in word else ".."
        left, right = (each or "HEAD" for each in word.split(dots, 1))
        return [merge_base(left, right) if dots == "..." else left, right]
    return [word]


def _with_parents(revision: str, shorthand: str) -> list[str]:
    """Such as `HEAD^!`. Git names no parent for a first commit, nor for one whose parent a shallow clone lacks."""
    resolve_tree(revision)
    commit = _commit(revision) if revision.startswith(":/") else revision
    words = git.output("rev-parse", "--symbolic", "--revs-only", f"{commit}^{shorthand}").splitlines()
    parents = [word.removeprefix("^") for word in words if word != commit]
    if shorthand in ("!", "-", "@") and parents_of(revision):
        # A shallow clone then gets the error that says how to fetch it.
        parents[:1] = [f"{commit}^"]
    if shorthand == "@":
        return parents
    if parents or shorthand in ("!", "-"):
        return [parents[0] if parents else empty_tree(), revision]
    return [f"{revision}^{shorthand}"]


def _commit(revision: str) -> str:
    return git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", revision.removeprefix("^")) or revision


def parents_of(revision: str) -> list[str]:
    """As the commit names them, which a shallow clone does not hide."""
    header = (git.attempt("cat-file", "commit", "--", _commit(revision)) or "").partition("\n\n")[0]
    return re.findall(r"(?m)^parent (\w+)$", header)


def merge_base(left: str, right: str) -> str:
    for revision in (left, right):
        resolve_tree(revision)
    base = git.attempt("merge-base", "--end-of-options", left, right)
    if base is None:
        raise ProtodumpError(
            f"{left} and {right} have no common commit: {SHALLOW_FIX if is_shallow() else 'compare them with two dots'}"
        )
    return git.output("rev-parse", "--short", base)


def tracked_by_dvc(tree: Tree) -> dict[str, CachedFile | Closed]:
    return tree.tracked if isinstance(tree, DvcTree) else {}


def are_two_files(words: list[str]) -> bool:
    """`git diff REV:a.onnx REV:b.onnx` compares those."""
    return len(words) == 2 and all(":" in each and not each.startswith(":/") and not find_tree(each) for each in words)


def own_files(tree: Tree) -> Tree:
    """With DVC's pointers as the files that they are to git."""
    return tree.inner if isinstance(tree, DvcTree) else tree


def path_in(tree: Tree, path: str) -> str:
    """A path on disk, as the repository has it."""
    folder, name = os.path.split(path)
    return relative_path(os.path.join(os.path.realpath(folder), name), tree.root).replace(os.sep, "/")
