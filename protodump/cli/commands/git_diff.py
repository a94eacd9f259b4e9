"""`protodump git diff`."""

import os
from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Context

from protodump.cli.commands.diff import diff
from protodump.cli.options import as_argument, switch
from protodump.cli.policy import POLICY, PolicyChoice
from protodump.cli.reading import READING_REVISIONS, Reading
from protodump.cli.reporting import REPORTING, Reporter
from protodump.compare.policy.file import Config
from protodump.git.comparison import Revisions
from protodump.git.policy import config_of
from protodump.git.sides import are_two_files, empty_tree, sides_of, split_arguments, take_dvc_edits

_WORDS = as_argument(metavar="[REV [REV]] [-- PATH...]", help="As git diff takes them; A...B too.", show_default=False)
_OLD_POLICY = switch("--old-policy", help="Read the policy file as the old side has it.", rich_help_panel="Policy")


def git_diff(
    *,
    context: Context,
    words: Annotated[list[str] | None, _WORDS] = None,
    staged: Annotated[bool, switch("--staged", "--cached", help="Compare the index with HEAD, or with REV.")] = False,
    reporter: Annotated[Reporter, REPORTING],
    policy: Annotated[PolicyChoice, POLICY],
    old_policy: Annotated[bool, _OLD_POLICY] = False,
    merge_base: Annotated[bool, switch("--merge-base", help="Start from where REV and the other side parted.")] = False,
    only_models: Annotated[bool, switch("--only-models", help="Pass over a named file that is no model.")] = False,
    pre_commit: Annotated[bool, switch("--pre-commit", hidden=True)] = False,
    reading: Annotated[Reading, READING_REVISIONS],
) -> int:
    """Compare the models that changed between revisions, with their side files, LFS and DVC.

    Exits with 0 if nothing fails, 1 if something does, and 2 if something could not be compared.
    """
    names, paths = ([_hook_range()], list(words or ())) if pre_commit else split_arguments(list(words or ()))
    paths += context.obj
    if are_two_files(names) and not paths:
        return diff(names[0], names[1], reporter, policy, [reading, reading])
    sides = sides_of(names, staged, merge_base)
    # A commit holds DVC's pointers, whatever is checked out.
    if not pre_commit:
        take_dvc_edits(sides)
    config = policy.config(partial(config_of, sides.old)) if old_policy else policy.config()
    revisions = Revisions(sides, reading.choices)
    notes = revisions.policy_notes(policy.file, old_policy) if policy.reads_file else []
    if pre_commit:
        return _hook(revisions, paths, replace(config, flags_are_stored=True), reporter, notes)
    return reporter.deliver_batch(revisions.batch(config, reporter.options), revisions.jobs(paths, only_models), notes)


def _hook(revisions: Revisions, files: list[str], config: Config, reporter: Reporter, notes: list[str]) -> int:
    jobs = revisions.jobs_for_hook(files)
    batch = revisions.batch(config, reporter.options)
    result = batch.run(jobs)
    entries = [*result.report.entries, *revisions.check_unchanged(files, jobs, config)]
    # The hook runs for every commit, and most have no model in them.
    if not entries:
        return 0
    report = result.report._replace(entries=entries, notes=notes)
    return reporter.deliver_result(batch, result._replace(report=report))


def _hook_range() -> str:
    """pre-commit sets unstaged changes aside, so the work tree is what is being committed."""
    start, end = (os.environ.get(f"PRE_COMMIT_{word}_REF") for word in ("FROM", "TO"))
    # A push to an empty remote has no start.
    if not start and (pushed := os.environ.get("PRE_COMMIT_LOCAL_BRANCH")):
        return f"{empty_tree()}..{pushed}"
    return f"{start}...{end}" if start and end else "HEAD"
