"""Find the models that differ between two revisions, those whose side files alone changed included."""

import os
import re
from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.batch.discovery import Job
from protodump.batch.models import Models, model_paths
from protodump.git.renames import with_hidden_renames
from protodump.git.side_file_owners import find_owners
from protodump.git.sides import TreePair, empty_tree, own_files, path_in, tracked_by_dvc
from protodump.readers import registry
from protodump.sources import git
from protodump.sources.dvc.pointers import CachedFile, Closed
from protodump.sources.revisions import GitTree
from protodump.sources.source import Tree


class ChangedFiles(NamedTuple):
    paths: set[str]
    added: set[str]
    renamed: dict[str, str]  # new to old
    conflicted: set[str]


def changed_files(sides: TreePair) -> ChangedFiles:
    listing = [
        "diff",
        "--name-status",
        "-z",
        "-M",
        "--no-relative",
        "--ignore-submodules=untracked",
        *sides.arguments,
        "--",
    ]
    words, changed = iter(git.records(*listing, cwd=sides.old.root)), ChangedFiles(set(), set(), {}, set())
    for status in words:
        paths = [next(words) for _ in range(2 if status[0] in "RC" else 1)]
        changed.paths.update(paths)
        if status[0] == "R":
            changed.renamed[paths[1]] = paths[0]
        if status[0] in "AR":
            changed.added.add(paths[-1])
    # A link changes with the file that it leads to.
    for tree in map(own_files, (sides.old, sides.new)):
        if isinstance(tree, GitTree):
            changed.paths.update([link for link, end in tree.links.items() if end in changed.paths])
    if len(sides.trees) < 2:
        unmerged = git.records("ls-files", "--unmerged", "-z", cwd=sides.old.root)
        changed.conflicted.update(row.partition("\t")[2] for row in unmerged)
    _add_dvc_changes(sides, changed)
    changed.paths.update(changed.conflicted)
    return changed


def _add_dvc_changes(sides: TreePair, changed: ChangedFiles) -> None:
    old, new = tracked_by_dvc(sides.old), tracked_by_dvc(sides.new)
    identities = [{(path, each.identity) for path, each in side.items()} for side in (old, new)]
    changed.paths.update(path for path, _ in identities[0] ^ identities[1])
    gone = {each.identity: path for path, each in old.items() if path not in new}
    for path in sorted(new.keys() - old.keys()):
        if new[path].identity in gone:
            changed.renamed[path] = gone.pop(new[path].identity)
    # A file that moves from git to DVC, or back, is still one model.
    changed.added.difference_update(old)
    changed.conflicted.update(path for path, each in (old | new).items() if each.pointer in changed.conflicted)


def changed_jobs(
    changed: ChangedFiles, old: Models, new: Models, selected: set[str] | None, named: set[str]
) -> list[Job]:
    """With `selected`, only the models that one of those files belongs to.

    The `named` files get a job even if they look like no model.
    """
    # `git add -N` leaves an empty file in the index.
    old_paths = model_paths([path for path in old.files if path not in changed.added])
    old_paths |= {path: path for path in old.tree.closed_folders()}
    belongings = [*old_paths.items(), *new.paths.items()]  # a file, and its model
    # Any other file may be part of the model's folder that it lies in.
    for side in (old, new):
        loose = [
            path for path in changed.paths if side.paths.get(path) == path and not registry.is_named_as_model(path)
        ]
        belongings += [(path, side.folders[path] or ".") for path in loose if path in side.folders]
    touched = {model for path, model in belongings if path in changed.paths}
    on_their_own = {path for path, model in belongings if path == model and path in changed.paths}
    owners = find_owners(new, on_their_own, set(new.paths.values()) - touched)
    belongings += [(path, owner) for owner, side_files in owners.items() for path in side_files]
    jobs = with_hidden_renames(_jobs(touched | owners.keys(), old_paths, new.paths, changed.renamed), old, new)
    conflicted = {model for path, model in belongings if path in changed.conflicted}
    jobs = [
        job._replace(has_changed_side_file=job.new in owners, has_conflict=(job.new or job.old) in conflicted)
        for job in jobs
    ]
    if selected is None:
        return jobs
    wanted = {model for path, model in belongings if path in selected}
    jobs = [job._replace(is_named=not named.isdisjoint(job)) for job in jobs if job.old in wanted or job.new in wanted]
    others = sorted((named & changed.paths).intersection([*old.files, *new.files]).difference(dict(belongings)))
    return jobs + [
        Job(path if path in old.files else None, path if path in new.files else None, True) for path in others
    ]


def _jobs(
    touched: set[str], old_paths: dict[str, str], new_paths: dict[str, str], renamed: dict[str, str]
) -> list[Job]:
    olds, news = set(old_paths.values()), set(new_paths.values())
    # A model has moved if one of its files has, and neither of its two paths is in use on the other side.
    moves = {
        new_paths[new]: old_paths[old] for new, old in sorted(renamed.items()) if new in new_paths and old in old_paths
    }
    moved_from = {new: old for new, old in moves.items() if new not in olds and old not in news}
    return [
        Job(path if path in olds else moved_from.get(path), path if path in news else None)
        for path in sorted(touched - set(moved_from.values()))
    ]


def selected_files(sides: TreePair, pathspecs: list[str]) -> set[str] | None:
    """The files of either side that the paths select, by git's own rules. None for no paths, which select all."""
    if not pathspecs:
        return None
    nothing, by_dvc = empty_tree(), tracked_by_dvc(sides.old) | tracked_by_dvc(sides.new)
    listings = [["diff", "--name-only", "-z", "--no-relative", nothing, tree] for tree in sides.trees]
    if len(sides.trees) < 2:
        listings.append(["ls-files", "-z", "--full-name"])

    def matching(*wanted: str) -> set[str]:
        found = {path for listing in listings for path in git.records(*listing, "--", *wanted)}
        return found | _selected_in_dvc(sides.old, by_dvc, list(wanted)) if by_dvc else found

    # A check on a mistyped path must not pass for good.
    selected = matching(*pathspecs)
    for pathspec in pathspecs:
        if not selected or not (os.path.lexists(pathspec) or pathspec.startswith(":") or matching(pathspec)):
            raise ProtodumpError(f"{pathspec} matches no file that git tracks on either side; check the path")
    return selected


def _selected_in_dvc(tree: Tree, tracked: dict[str, CachedFile | Closed], pathspecs: list[str]) -> set[str]:
    plain = [each.removeprefix(":(literal)") for each in pathspecs]
    named = {path_in(tree, each) for each in plain if not each.startswith(":")}
    # A folder that cannot be listed may hold whatever a pattern asks for.
    is_open = any(each.startswith(":") for each in plain)
    starts = [re.split(r"[*?\[]", each)[0] for each in named if re.search(r"[*?\[]", each)]

    def may_hold_some(folder: str) -> bool:
        is_above = any(each.startswith(f"{folder}/") for each in (*named, *starts))
        return is_open or is_above or any(folder.startswith(each) for each in starts)

    found = {path for path, each in tracked.items() if each.pointer in named}
    found |= {path for path, each in tracked.items() if isinstance(each, Closed) and may_hold_some(path)}
    return found.union(git.matching(list(tracked), pathspecs, tree.root))
