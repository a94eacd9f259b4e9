"""`protodump git log`."""

import itertools
from collections.abc import Iterator
from typing import Annotated

from typer import Context

from protodump.base.errors import ProtodumpError
from protodump.base.json_text import json_text, portable
from protodump.cli import terminal
from protodump.cli.options import Color, Colour, as_argument, as_option, switch
from protodump.cli.reading import READING_REVISIONS, Reading
from protodump.git.history import history
from protodump.git.log import Log, LogEntry, log_data, log_lines
from protodump.git.sides import path_in
from protodump.reports.lines import render
from protodump.sources import git
from protodump.sources.revisions import SHALLOW_FIX, is_shallow
from protodump.sources.work_tree import WorkTree

_WORDS = as_argument(metavar="[REV] -- PATH", help="A revision or a range, and one model.", show_default=False)
_TENSOR = as_option("--tensor", metavar="PATTERN", help="Only the commits that changed this tensor or layer.")
_MOST = as_option("--max-count", "-n", metavar="N", min=1, help="Stop after this many commits.")


def git_log(
    *,
    context: Context,
    words: Annotated[list[str] | None, _WORDS] = None,
    tensor: Annotated[str | None, _TENSOR] = None,
    most: Annotated[int | None, _MOST] = None,
    as_json: Annotated[bool, switch("--json", help="Print JSON.")] = False,
    color: Color = Colour.auto,
    reading: Annotated[Reading, READING_REVISIONS],
) -> int:
    """List the commits that changed a model, with what each changed."""
    *revisions, name = [*(words or ()), *context.obj] or [""]
    if not name or len(revisions) > 1:
        raise ProtodumpError("give one model, after at most one revision: `protodump git log [REV] -- PATH`")
    path = path_in(WorkTree(git.repository_root()), name.rstrip("/")).removesuffix(".dvc")
    log, shown = Log(tensor), list[LogEntry]()
    steps = history(revisions[0] if revisions else "HEAD", path, reading.choices)
    first = next(steps, None)
    if first is None and not any(".." in each for each in revisions):
        raise ProtodumpError(f"no commit has a model at {name}; check the path")

    def entries() -> Iterator[LogEntry]:
        for entry in itertools.islice(log.entries(itertools.chain([first] if first else [], steps)), most):
            shown.append(entry)
            yield entry

    if as_json:
        terminal.show([json_text(portable({"commits": [log_data(each) for each in entries()]}))], for_people=False)
    else:
        colour = terminal.wants_colour(color)
        terminal.show(render(log_lines(each, terminal.width()), colour) for each in entries())
    problems = [f"{each.commit.short_id}: {each.problem}" for each in shown if each.problem]
    if first and not (log.has_matched or problems):
        raise ProtodumpError(f"no version of {name} has a tensor or layer {tensor!r}; `protodump tensor` lists them")
    terminal.warn([f"earlier commits are left out: {SHALLOW_FIX}"] if is_shallow() else [])
    if problems:
        terminal.complain(problems[0])
    return 2 if problems else 0
