"""`protodump git diff`."""

from typing import Annotated

from typer import Argument, Context, Option

from protodump.batch.models import Models
from protodump.batch.run import Batch
from protodump.cli import terminal
from protodump.cli.policy import POLICY
from protodump.cli.reading import READING_REVISIONS, Reading
from protodump.cli.reporting import REPORTING, Reporter
from protodump.compare.policy.file import Config
from protodump.git.changed import changed_files, changed_jobs, changed_submodules, selected_files
from protodump.git.sides import sides_of, split_arguments

_WORDS = Argument(metavar="[REV [REV]] [-- PATH...]", help="As git diff takes them; A...B too.", show_default=False)


def git_diff(
    *,
    context: Context,
    words: Annotated[list[str] | None, _WORDS] = None,
    staged: Annotated[bool, Option("--staged", "--cached", help="Compare the index with HEAD, or with REV.")] = False,
    reporter: Annotated[Reporter, REPORTING],
    config: Annotated[Config, POLICY],
    reading: Annotated[Reading, READING_REVISIONS],
) -> int:
    """Compare the models that changed between revisions, side files and LFS included."""
    revisions, paths = split_arguments(list(words or ()))
    sides = sides_of(revisions, staged)
    old, new, changed = Models(sides.old, reading.choices), Models(sides.new, reading.choices), changed_files(sides)
    jobs = changed_jobs(changed, old, new, selected_files(sides, [*paths, *context.obj]))
    code = reporter.deliver_batch(Batch(old, new, config, reporter.options), jobs)
    terminal.warn(
        f"the submodule {path} changed and was not entered; run protodump there"
        for path in changed_submodules(sides, changed)
    )
    return code
