"""The reference corpus's right answers for gates and for rewrites."""

import re

import pytest

from tests.running import cli, rows, strict_json
from tests.test_corpus import SCHEMAS

TOPICS = ("gate", "rewrite")


def name_of(row):
    return f"{row['old']}-{row['new']} {row['flags']}".strip()


def diff(shared, row, *options, columns=200):
    return cli(
        "diff", row["old"], row["new"], *row["flags"].split(), *options, cwd=shared, env={"COLUMNS": str(columns)}
    )


@pytest.mark.parametrize("row", rows("answers.tsv", name_of, lambda row: row["topic"] in TOPICS))
def test_answer(shared, row):
    done = diff(shared, row)
    assert str(done.returncode) in row["exit"].split("|"), done.out + done.err
    below_title = done.out.partition("\n")[2]
    for pattern in filter(None, row["says"].split(" & ")):
        assert re.search(pattern, below_title, re.IGNORECASE), below_title
    assert not (row["never"] and re.search(row["never"], below_title, re.IGNORECASE)), below_title
    report = strict_json(diff(shared, row, "--format", "json").out)
    SCHEMAS["report"].validate(report)
    if row["weights"]:
        assert sum(change["category"] == "weights" for change in report["changes"]) == int(row["weights"])
