"""`protodump info`."""

from collections import Counter
from typing import Annotated

from protodump.analysis.analysis import Analysis
from protodump.base import limits
from protodump.base.errors import ProtodumpError
from protodump.base.json_text import json_text, portable
from protodump.cli import terminal
from protodump.cli.highlighting import highlighted
from protodump.cli.options import Color, Colour, File, Full, as_option, switch
from protodump.cli.reading import READING, Reading
from protodump.compare.checking import check
from protodump.compare.policy.file_lookup import find_config
from protodump.compare.policy.options import parse_sizes
from protodump.compare.policy.rules import Policy
from protodump.model.text import count_of, defuse
from protodump.printers.info import info_data, info_lines
from protodump.readers.load import find_source, load
from protodump.reports.findings import finding_data, texts

_DIM = as_option("--dim", metavar="NAME=N", help="The size of a named dimension, for multiply-adds. The default is 1.")


def info(
    *,
    file: File,
    as_json: Annotated[bool, switch("--json", help="Print JSON.")] = False,
    dim: Annotated[list[str] | None, _DIM] = None,
    full: Full = False,
    color: Color = Colour.auto,
    reading: Annotated[Reading, READING],
) -> None:
    """Say what is in a model: its inputs, outputs, ops, and parameters by layer.

    It also warns of what `check` would find.
    """
    model, dims = load(find_source(file), reading.choices), dict(parse_sizes(dim or [], "--dim"))
    side, warnings = Analysis(model), list(model.warnings)
    try:
        policy = find_config().policy(model.source.path)
    except ProtodumpError as error:
        policy, warnings = Policy(), [*warnings, f"the policy is not applied: {error}"]
    data, checked = info_data(side, dims, full), check(side, policy, limits.MAX_SCANNED_BYTES)
    if as_json:
        findings = {"findings": [finding_data(each) for each in checked.findings]}
        terminal.show([json_text(portable(data | findings))], for_people=False)
    else:
        lines = info_lines(model, data, terminal.width(), full)
        terminal.show(highlighted(map(defuse, lines), terminal.wants_colour(color)))
    unchecked = Counter(each.reason for each in checked.not_checked if not model.snapshot_of)
    warnings += [f"{file}: {text}" for text in texts(checked.findings)]
    warnings += [f"{file}: {count_of(count, 'part')} not checked: {reason}" for reason, count in unchecked.items()]
    terminal.warn(
        warnings + [f"--dim {name} names no dimension that was needed" for name in dims.keys() - data["dims"]]
    )
