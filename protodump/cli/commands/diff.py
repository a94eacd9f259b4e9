"""`protodump diff`."""

from dataclasses import replace
from typing import Annotated

from protodump.base import process
from protodump.base.errors import ProtodumpError
from protodump.cli.options import as_argument
from protodump.cli.policy import POLICY, PolicyChoice
from protodump.cli.reading import READING_TWO_SIDES, Reading
from protodump.cli.reporting import REPORTING, Reporter
from protodump.readers.load import files_of, find_source, introduce, load
from protodump.reports.entries import Report
from protodump.reports.formats import entry_of
from protodump.run.modules import module_side
from protodump.run.running import compare_and_run


def diff(
    old: Annotated[
        str,
        as_argument(
            metavar="OLD", help="A file, a folder, REV:path, hf://ORG/NAME, FILE.py:FUNCTION, or -.", show_default=False
        ),
    ],
    new: Annotated[str, as_argument(metavar="NEW", help="The same, for the newer side.", show_default=False)],
    reporter: Annotated[Reporter, REPORTING],
    policy: Annotated[PolicyChoice, POLICY],
    readings: Annotated[list[Reading], READING_TWO_SIDES],
) -> int:
    """Say what changed between two models or two folders, and whether the new one is still right.

    Exits with 0 if nothing fails, 1 if something does, and 2 if something could not be compared.
    """
    if old == new == "-":
        raise ProtodumpError("only one side can be standard input; name a file for the other")
    config = policy.config()
    modules = [module_side(name) for name in (old, new)]
    if any(modules):
        config = replace(config, flags=config.flags | {"run": True})
    named = zip((old, new), readings, modules, strict=True)
    sides = [(find_source(name), reading.choices) for name, reading, module in named if module is None]
    if not any(modules):
        introduce(sides[0][0], sides[1][0])
    if not any(modules) and all(source.blob is None for source, _ in sides):
        from protodump.batch.comparing import of_folders

        if folders := of_folders(sides, config, reporter.options):
            return reporter.deliver_batch(*folders)
    loaded = (load(source, choices) for source, choices in sides)
    old_model, new_model = (module or next(loaded) for module in modules)
    found = compare_and_run(old_model, new_model, config.policy(new_model.source.path if new_model.source else ""))
    process.leave_to_exit(found)
    inputs = [*readings[0].files, *readings[1].files, *files_of(old_model), *files_of(new_model)]
    return reporter.deliver(Report([entry_of(found, reporter.options)], reporter.options), config, inputs)
