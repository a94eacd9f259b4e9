"""The suffix of `-o` chooses the format, unless an option does."""

from pathlib import Path

import pytest

from tests.support.running import AFTER, BEFORE, cli


@pytest.mark.parametrize(
    ("command", "name", "option"),
    [
        (["diff", BEFORE, AFTER], "out.HTML", "--format=html"),
        (["diff", BEFORE, AFTER], "out.json", "--format=json"),
        (["diff", BEFORE, AFTER], "out.md", "--format=markdown"),
        (["diff", BEFORE, AFTER], "out.log", "--format=text"),
        (["check", BEFORE], "out.xml", "--format=junit"),
        (["dump", BEFORE], "m.snapshot.json", "--style=json"),
        (["dump", BEFORE], "m.pbtxt", "--style=pbtxt"),
        (["dump", BEFORE], "m.txt", "--style=cpp"),
    ],
)
def test_the_suffix_chooses(command, name, option):
    by_suffix, by_option = cli(*command, "-o", name), cli(*command, option, "-o", "plain")
    assert (by_suffix.returncode, by_suffix.err) == (by_option.returncode, "")
    assert Path(name).read_bytes() == Path("plain").read_bytes()


@pytest.mark.parametrize("command", [["diff", BEFORE, AFTER, "--format=text"], ["dump", BEFORE, "--style=cpp"]])
def test_an_option_outranks_the_suffix(command):
    assert cli(*command, "-o", "out.json").err == ""
    assert Path("out.json").read_text() == cli(*command).out
