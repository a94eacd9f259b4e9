"""Choose what the checkout is compared with, so that a change is judged by what it changed itself."""

import re
from typing import Any, NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.git.sides import empty_tree, merge_base, parents_of
from protodump.sources import git
from protodump.sources.revisions import find_tree, is_shallow


class Base(NamedTuple):
    revision: str
    note: str = ""


def choose_base(event_name: str, event: dict[str, Any], chosen: str) -> Base:
    base = _base(event_name, event, re.sub("^refs/(heads|remotes)/", "", chosen))
    if git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base.revision}^{{commit}}") != git.output(
        "rev-parse", "HEAD"
    ):
        return base
    if event.get("pull_request") and not _is_checked_out(event["pull_request"]["head"]["sha"]):
        raise ProtodumpError("the checkout is the base, so every change would pass; check out the pull request")
    return base._replace(note="The checkout is its own base, so nothing was compared. The input `base` sets another.")


def _base(event_name: str, event: dict[str, Any], chosen: str) -> Base:
    pull, default = event.get("pull_request"), (event.get("repository") or {}).get("default_branch") or "HEAD"
    if event_name == "pull_request_target" and not (pull and _is_checked_out(pull["head"]["sha"])):
        raise ProtodumpError(
            "on pull_request_target the checkout is the base, so every change would pass; use `on: pull_request`"
        )
    if chosen:
        fork = merge_base(_fetched(_revision(chosen)), "HEAD")
        # A push to that very branch would be compared with itself.
        is_own_branch = event_name == "push" and event.get("ref") == f"refs/heads/{chosen.removeprefix('origin/')}"
        return _before_push(event, default, is_trunk=True) if is_own_branch else Base(fork)
    if pull:
        return Base(_base_of_pull(pull))
    if group := event.get("merge_group"):
        return Base(_fetched(group["base_sha"]))
    if event_name == "push":
        return _before_push(event, default, is_trunk=event.get("ref") == f"refs/heads/{default}")
    return Base(merge_base(_revision(default), "HEAD"))


def _base_of_pull(pull: dict[str, Any]) -> str:
    """GitHub merges the branch into the base as it is now, which may be newer than the event says."""
    parents = parents_of("HEAD")
    if len(parents) == 2 and parents[1] == pull["head"]["sha"]:
        return _fetched(parents[0])
    branch = f"origin/{pull['base'].get('ref')}"
    # Once it is merged, the base branch holds the whole change.
    is_usable = find_tree(branch) and not _is_ancestor("HEAD", branch)
    return merge_base(branch if is_usable else _fetched(pull["base"]["sha"]), "HEAD")


def _before_push(event: dict[str, Any], default: str, is_trunk: bool) -> Base:
    # The first push of a branch has no commit before it, which GitHub writes as zeros.
    before, trunk = event.get("before") or "", _revision(default)
    if not before.strip("0"):
        return Base(empty_tree() if is_trunk else merge_base(trunk, "HEAD"))
    is_here = find_tree(_fetched(before)) is not None
    # A shallow clone cannot tell.
    is_forced = bool(event.get("forced")) or not is_here or not (is_shallow() or _is_ancestor(before, "HEAD"))
    if is_forced and not is_trunk and find_tree(trunk) and not _is_ancestor("HEAD", trunk):
        # After a rebase, the commit before lacks all that the default branch has gained.
        return Base(merge_base(trunk, "HEAD"), f"This push was forced, so the whole branch is compared with {default}.")
    if not is_here:
        raise ProtodumpError(
            f"the commit before this push, {before[:12]}, is not here and cannot be fetched, as after a forced push;"
            " set the input `base` to a tag or commit"
        )
    return Base(before)


def _revision(name: str) -> str:
    """A checkout has other branches only under origin/."""
    return f"origin/{name}" if name == "HEAD" or _is_branch(name) else name


def _is_branch(name: str) -> bool:
    return git.attempt("show-ref", "--verify", "--quiet", f"refs/remotes/origin/{name}") is not None


def _fetched(commit: str) -> str:
    if find_tree(commit) is None:
        depth = ["--depth=1"] if is_shallow() else []
        git.attempt("fetch", "--quiet", "--no-tags", *depth, "--end-of-options", "origin", commit)
    return commit


def _is_ancestor(commit: str, other: str) -> bool:
    return git.attempt("merge-base", "--is-ancestor", "--end-of-options", commit, other) is not None


def _is_checked_out(commit: str) -> bool:
    return commit in parents_of("HEAD") or _is_ancestor(commit, "HEAD")
