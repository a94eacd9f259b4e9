"""One comparison, and all that the action makes of it: annotations, a summary, report files, outputs and a comment."""

import json
import os
import tempfile
from dataclasses import replace
from typing import Any

from protodump.action.base import choose_base
from protodump.action.comments import PullRequest
from protodump.base.errors import ProtodumpError
from protodump.base.saving import save
from protodump.batch.mistyped import refuse_mistyped
from protodump.cli import terminal
from protodump.cli.reporting import Reporter
from protodump.compare.diff import Verdict
from protodump.compare.policy.file import Config
from protodump.compare.policy.rules import parse_settings
from protodump.git.comparison import Revisions
from protodump.git.policy import config_of
from protodump.git.sides import path_in, sides_of
from protodump.model.text import encode
from protodump.reports.entries import Report, ReportOptions
from protodump.reports.formats import REPORT_FORMATS, in_format, written
from protodump.reports.github import workflow_command
from protodump.reports.markdown import code

_FILES = {"json": "report.json", "markdown": "report.md", "junit": "report.xml", "html": "report.html"}


def _input(name: str) -> str:
    return os.environ.get(f"PROTODUMP_{name}", "").strip()


def run(arguments: list[str]) -> int:
    event = _event()
    try:
        report, config = _compared(event)
    except ProtodumpError as error:
        _set_outputs({"verdict": Verdict.ERROR})
        terminal.show([workflow_command("error", str(error))], for_people=False)
        _comment(event, f"### ❌ Error: the models were not compared.\n\n{code(str(error), 400)}\n", only_update=False)
        raise
    folder = tempfile.mkdtemp(prefix="protodump-", dir=os.environ.get("RUNNER_TEMP"))
    paths = {name: path for name in _FILES if (path := _saved(report, name, folder))}
    _set_outputs({"verdict": report.verdict, "models": str(len(report.entries)), **paths})
    _comment(event, REPORT_FORMATS["markdown"].write(report), only_update=not (report.entries or report.notes))
    return Reporter(report.options, None, False).deliver(report, config, [])


def _event() -> dict[str, Any]:
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return {}
    with open(path, "rb") as file:
        return dict(json.load(file))


def _compared(event: dict[str, Any]) -> tuple[Report, Config]:
    base = choose_base(os.environ.get("GITHUB_EVENT_NAME", ""), event, _input("BASE"))
    sides, policy_file = sides_of([base.revision, "HEAD"]), _input("CONFIG") or None
    if policy_file and not any(path_in(tree, policy_file) in tree.files() for tree in (sides.old, sides.new)):
        raise ProtodumpError(f"the policy file {policy_file} is on neither side; check the input `config`")
    flags = parse_settings({"fail_on": _input("FAIL_ON") or None, "ignore": _input("IGNORE") or None})
    # A change must not get to choose the rules that it is judged by.
    notes = [base.note] if base.note else []
    try:
        config = config_of(sides.old, policy_file)
    except ProtodumpError as error:
        # The change that mends the file has to be able to pass. If it is still broken, this says so.
        config_of(sides.new, policy_file)
        config = Config()
        notes.append(f"The base's policy cannot be read, so any change to a model fails: {error}")
    config = replace(config, flags=flags)
    revisions = Revisions(sides)
    jobs = revisions.jobs([line.strip() for line in _input("PATHS").splitlines() if line.strip()])
    report = revisions.batch(config, ReportOptions("github", keeps_diff=True)).run(jobs).report
    refuse_mistyped(report, config)
    return report._replace(notes=[*notes, *revisions.policy_notes(policy_file, True)]), config


def _saved(report: Report, name: str, folder: str) -> str | None:
    """A page that cannot be drawn changes no verdict."""
    path = os.path.join(folder, _FILES[name])
    try:
        save(path, [encode(written(in_format(report, ReportOptions(name))))])
    except ProtodumpError as error:
        terminal.warn([f"there is no {name} report: {error}"])
        return None
    return path


def _set_outputs(outputs: dict[str, str]) -> None:
    if path := os.environ.get("GITHUB_OUTPUT"):
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(f"{name}={value}\n" for name, value in outputs.items())


def _comment(event: dict[str, Any], text: str, only_update: bool) -> None:
    if _input("COMMENT").lower() != "true" or not (pull := event.get("pull_request")):
        return
    api = f"{os.environ.get('GITHUB_API_URL')}/repos/{os.environ.get('GITHUB_REPOSITORY')}"
    key = " ".join([os.environ.get("GITHUB_WORKFLOW", ""), os.environ.get("GITHUB_JOB", ""), _input("PATHS")])
    try:
        PullRequest(api, int(pull["number"]), _input("TOKEN")).comment(key, text, only_update)
    except (OSError, ValueError) as error:
        advice = "it needs `pull-requests: write`, which a pull request from a fork never gets"
        terminal.show([workflow_command("warning", f"The comment was not posted ({error}); {advice}.")], False)
