"""The reference corpus's right answers."""

import re

import pytest

import protodump
from tests.support.answers import TOPICS
from tests.support.running import cli, rows, strict_json
from tests.support.schemas import SCHEMAS


def name_of(row):
    return f"{row['old']}-{row['new']} {row['flags']}".strip()


def diff(shared, row, *options, columns=200):
    return cli(
        "diff", row["old"], row["new"], *row["flags"].split(), *options, cwd=shared, env={"COLUMNS": str(columns)}
    )


@pytest.mark.parametrize("row", rows("answers.tsv", name_of, lambda row: row["topic"] in TOPICS))
def test_answer(shared, row, request):
    if row["topic"] == "language":
        for needed in ("llama_cpp", "torch"):
            request.getfixturevalue(needed)
    done = diff(shared, row)
    assert str(done.returncode) in row["exit"].split("|"), done.out + done.err
    below_title = done.out.partition("\n")[2]
    for pattern in filter(None, row["says"].split(" & ")):
        assert re.search(pattern, below_title, re.IGNORECASE), below_title
    assert not (row["never"] and re.search(row["never"], below_title, re.IGNORECASE)), below_title
    if done.returncode == 2 and not done.out:
        assert row["new"] in done.err and "internal error" not in done.err
        return
    report = strict_json(diff(shared, row, "--format", "json").out)
    SCHEMAS["report"].validate(report)
    if row["weights"]:
        assert sum(change["category"] == "weights" for change in report["changes"]) == int(row["weights"])


@pytest.mark.parametrize("row", rows("answers.tsv", name_of, lambda row: row["topic"] == "rewrite"))
def test_a_rewrite_fits_one_screen(shared, row):
    lines = diff(shared, row, columns=120).out.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 120


def test_no_two_twins_read_alike(shared):
    """Against each original, the first screens of all the models that were made from it."""
    for original in ("bert", "bert_op14", "llama", "resnet", "resnet_bn", "forest"):
        old, screens = shared / f"rewrites/{original}.onnx", {}
        for new in sorted(shared.glob(f"rewrites/{original.partition('_')[0]}*.onnx")):
            screen = "\n".join(protodump.diff(old, new).report(width=120).splitlines()[1:30])
            assert screens.setdefault(screen, new.name) == new.name, f"{old.name} against {new.name}"
