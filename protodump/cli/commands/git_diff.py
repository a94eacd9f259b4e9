"""`protodump git diff`."""

from functools import partial
from typing import Annotated

from typer import Argument, Context, Option

from protodump.batch.models import Models
from protodump.batch.run import Batch
from protodump.cli.policy import POLICY, PolicyChoice
from protodump.cli.reading import READING_REVISIONS, Reading
from protodump.cli.reporting import REPORTING, Reporter
from protodump.git.changed import changed_files, changed_jobs, selected_files
from protodump.git.policy import changed_policy_files, config_of
from protodump.git.sides import path_in, sides_of, split_arguments
from protodump.reports.values import listed

_WORDS = Argument(metavar="[REV [REV]] [-- PATH...]", help="As git diff takes them; A...B too.", show_default=False)
_OLD_POLICY = Option("--old-policy", help="Read the policy file as the old side has it.", rich_help_panel="Policy")


def git_diff(
    *,
    context: Context,
    words: Annotated[list[str] | None, _WORDS] = None,
    staged: Annotated[bool, Option("--staged", "--cached", help="Compare the index with HEAD, or with REV.")] = False,
    reporter: Annotated[Reporter, REPORTING],
    policy: Annotated[PolicyChoice, POLICY],
    old_policy: Annotated[bool, _OLD_POLICY] = False,
    only_models: Annotated[bool, Option("--only-models", help="Pass over a named file that is no model.")] = False,
    reading: Annotated[Reading, READING_REVISIONS],
) -> int:
    """Compare the models that changed between revisions, side files and LFS included."""
    revisions, paths = split_arguments(list(words or ()))
    sides, paths = sides_of(revisions, staged), [*paths, *context.obj]
    config = policy.config(partial(config_of, sides.old)) if old_policy else policy.config()
    old, new, changed = Models(sides.old, reading.choices), Models(sides.new, reading.choices), changed_files(sides)
    named = set() if only_models else {path_in(sides.old, path) for path in paths}
    jobs = changed_jobs(changed, old, new, selected_files(sides, paths), named)
    notes = []
    if policy.reads_file and (files := changed_policy_files(sides, changed.paths, policy.file)):
        judge = "the old side's policy" if old_policy else "the policy in the work tree"
        notes.append(f"The policy changed too, in {listed(files)}. This report goes by {judge}.")
    return reporter.deliver_batch(Batch(old, new, config, reporter.options), jobs, notes)
