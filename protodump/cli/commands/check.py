"""`protodump check`."""

from typing import Annotated

from protodump.batch.checking import check_all
from protodump.cli.options import as_argument
from protodump.cli.policy import RULES, PolicyChoice
from protodump.cli.reading import READING, Reading
from protodump.cli.reporting import REPORTING_FINDINGS, Reporter
from protodump.readers.load import find_source_or_revision

_FILES = as_argument(metavar="FILE", help="Files, folders, REV:path, or a revision such as HEAD.", show_default=False)


def check(
    files: Annotated[list[str], _FILES],
    reporter: Annotated[Reporter, REPORTING_FINDINGS],
    policy: Annotated[PolicyChoice, RULES],
    reading: Annotated[Reading, READING],
) -> int:
    """Check that a model is whole, has finite weights, and fits your budgets.

    Exits with 0 if all pass, 1 if one breaks a rule, and 2 if one could not be checked.
    """
    config = policy.config()
    result = check_all([find_source_or_revision(each) for each in files], reading.choices, config)
    return reporter.deliver(result.report(reporter.options), config, [*result.files, *reading.files])
