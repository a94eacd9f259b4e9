"""A call with no option skips Typer, and must do just what Typer would have had it do."""

import inspect

import pytest

from protodump.cli import app, plain_calls
from protodump.cli.commands.registry import COMMANDS


@pytest.mark.parametrize("arguments", [["diff", "a b.onnx", "HEAD:é.onnx"], ["dump", "@1"], ["info", ""]])
def test_the_command_gets_what_typer_would_give_it(monkeypatch, arguments):
    calls, name = [], arguments[0]

    def spy(**given):
        calls.append(given)
        return 1

    spy.__signature__ = inspect.signature(COMMANDS[name])
    for module in (app, plain_calls):
        monkeypatch.setattr(module, "COMMANDS", {name: spy})
    pagers = []
    monkeypatch.setattr("protodump.cli.terminal.allow_pager", lambda: pagers.append(True))
    assert plain_calls.is_plain_call(arguments)
    assert plain_calls.run_plain_call(arguments) == app.run_app(arguments) == 1
    assert calls[0] == calls[1] and len(pagers) == 2


@pytest.mark.parametrize("line", ["", "diff", "diff a", "diff a b c", "diff a -h", "dump --help", "dump -", "view a"])
def test_any_other_call_is_left_to_typer(line):
    assert not plain_calls.is_plain_call(line.split())
