"""The GitHub Action, on checkouts as actions/checkout makes them, and against a local stand-in for GitHub's API."""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pytest
import yaml

from benchmarks.inputs import ROOT
from tests.support.repositories import EDIT, git, put
from tests.support.running import AFTER, BEFORE, need, run, strict_json

pytestmark = pytest.mark.external
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def commit(source=None, path="m.onnx"):
    if source:
        put(source, path)
    else:
        Path("README.md").write_text(git("rev-parse", "HEAD"))
    git("add", "-A")
    git("commit", "-qm", "Change")
    return git("rev-parse", "HEAD").strip()


@pytest.fixture
def act(repo, tmp_path):
    """Fetches `checked_out` into a new clone, and runs the action's step there."""
    git("config", "uploadpack.allowAnySHA1InWant", "true")

    def call(name, event, checked_out="HEAD", depth=None, env=None, **inputs):
        commit_id, work = git("rev-parse", checked_out).strip(), tmp_path / "runner"
        shutil.rmtree(work, ignore_errors=True)
        git("init", "-q", work)
        git("remote", "add", "origin", repo.as_uri(), cwd=work)
        branches = [f"--depth={depth}"] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
        git("fetch", "-q", "origin", commit_id, *branches, cwd=work)
        git("checkout", "-q", commit_id, cwd=work)
        (tmp_path / "event").write_text(json.dumps(event | {"repository": {"default_branch": "main"}}))
        given = {key: each["default"] for key, each in ACTION["inputs"].items()} | {"token": "secret"} | inputs
        step = ACTION["runs"]["steps"][1]
        names = {key: re.search(r"inputs\.([\w-]+)", each) for key, each in step["env"].items()}
        variables = {key: given[found[1]] for key, found in names.items() if found}
        for key, file in (("OUTPUT", "outputs"), ("STEP_SUMMARY", "summary"), ("EVENT_PATH", "event")):
            variables[f"GITHUB_{key}"] = str(tmp_path / file)
        variables |= {"GITHUB_EVENT_NAME": name, "GITHUB_ACTION_PATH": str(ROOT), "RUNNER_TEMP": str(tmp_path)}
        (tmp_path / "outputs").write_text("")
        done = run("bash", "-c", step["run"], cwd=work, env=variables | (env or {}))
        assert "Traceback" not in done.err and "internal error" not in done.err, done.err
        done.outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
        return done

    return call


def pull_request(on_branch, on_main=None):
    """Leaves GitHub's merge commit checked out."""
    base = commit(BEFORE)
    git("checkout", "-qb", "topic")
    head = commit(on_branch)
    git("checkout", "-q", "main")
    if on_main:
        commit(on_main)
    git("checkout", "-q", "--detach")
    git("merge", "-q", "--no-ff", "topic", "-m", "Merge")
    return {"pull_request": {"number": 7, "base": {"sha": base, "ref": "main"}, "head": {"sha": head}}}


@pytest.mark.parametrize("depth", [None, 1])
def test_a_changed_model_gives_every_report(act, tmp_path, depth):
    event = pull_request(AFTER)
    done = act("pull_request", event, depth=depth)
    (annotation,) = [line for line in done.out.splitlines() if line.startswith("::")]
    assert done.returncode == 1 and annotation.startswith("::error file=m.onnx,") and EDIT in annotation
    assert done.outputs.keys() == ACTION["outputs"].keys() and done.outputs["verdict"] == "different"
    texts = {name: Path(done.outputs[name]).read_text() for name in ("json", "markdown", "junit", "html")}
    assert all("strides" in text for text in (*texts.values(), (tmp_path / "summary").read_text()))
    assert strict_json(texts["json"])["models"][0]["path"] == "m.onnx"
    lenient = act("pull_request", event, **{"fail-on": "breaking", "paths": "m.onnx\r\n"})
    assert lenient.returncode == 0 and lenient.out.startswith("::notice")


def test_a_pull_request_is_not_blamed_for_what_main_gained(act):
    event = pull_request(None, on_main=AFTER)
    for checked_out in ("HEAD", "topic"):
        done = act("pull_request", event, checked_out)
        assert (done.returncode, done.outputs["verdict"]) == (0, "same")
    assert ElementTree.parse(done.outputs["junit"]).find("*/testcase") is not None


def test_pull_request_target_is_refused_on_the_base(act):
    event = pull_request(AFTER)
    done = act("pull_request_target", event, "main")
    assert (done.returncode, done.outputs["verdict"]) == (2, "error") and "on: pull_request" in done.err
    assert act("pull_request_target", event, "topic").returncode == 1
    assert "checkout is the base" in act("pull_request", event, "main").err
    assert "nothing was compared" in act("workflow_dispatch", {}, "main").out


def test_a_change_that_mends_the_policy_file_can_pass(act):
    Path("protodump.toml").write_text("fail_on = 1")
    before = commit(BEFORE)
    for text, code in (("fail_on = 2", 2), ('fail-on = "all"', 0)):
        Path("protodump.toml").write_text(text)
        commit()
        assert act("push", {"ref": "refs/heads/main", "before": before}).returncode == code


def test_pushes(act):
    first = commit(BEFORE)
    git("checkout", "-qb", "topic")
    pushed = commit()
    git("checkout", "-q", "main")
    edited = commit(AFTER)
    topic, main = {"ref": "refs/heads/topic", "before": first}, {"ref": "refs/heads/main", "before": first}
    assert act("push", topic, "topic", base="main").returncode == 0
    assert act("push", topic | {"before": "0" * 40}, "topic").returncode == 0
    assert [act("push", main, **inputs).returncode for inputs in ({}, {"base": "refs/heads/main"}, {"depth": 1})] == [
        1,
        1,
        1,
    ]
    git("rebase", "-q", "main", "topic")
    assert act("push", topic | {"before": pushed, "forced": True}).returncode == 0
    commit(BEFORE)
    gone = act("push", topic | {"before": "1" * 40, "forced": True})
    assert gone.returncode == 1 and "forced" in gone.out
    git("checkout", "-qB", "main", first)
    git("branch", "-qD", "topic")
    assert act("push", main | {"before": edited, "forced": True}).returncode == 1
    assert act("push", main | {"before": "1" * 40, "forced": True}).returncode == 2


def test_the_policy_file_is_the_bases(act):
    Path("ci.toml").write_text('fail-on = "breaking"')
    event = pull_request(AFTER)
    assert [act("pull_request", event, config=each).returncode for each in ("", "ci.toml", "typo.toml")] == [1, 0, 2]


@pytest.fixture
def github():
    comments = [{"id": at, "body": "Looks good."} for at in range(130)]

    class Api(BaseHTTPRequestHandler):
        def answer(self, data):
            is_allowed = self.headers["Authorization"] == "Bearer secret"
            self.send_response(200 if is_allowed else 403)
            self.end_headers()
            self.wfile.write(json.dumps(data() if is_allowed else {}).encode())

        def sent(self):
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def do_GET(self):
            address = urlsplit(self.path)
            assert address.path == "/repos/team/models/issues/7/comments"
            size, page = (int(parse_qs(address.query)[name][0]) for name in ("per_page", "page"))
            self.answer(lambda: comments[(page - 1) * size : page * size])

        def do_POST(self):
            assert self.path == "/repos/team/models/issues/7/comments"
            self.answer(lambda: comments.append({"id": len(comments)} | self.sent()))

        def do_PATCH(self):
            number = int(self.path.removeprefix("/repos/team/models/issues/comments/"))
            self.answer(lambda: comments[number].update(self.sent()))

    with HTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield comments, {"GITHUB_API_URL": address, "GITHUB_REPOSITORY": "team/models", "no_proxy": "127.0.0.1"}
        server.shutdown()


def test_the_comment_is_updated_in_place(act, github):
    (comments, env), event = github, pull_request(AFTER)
    act("pull_request", event, env=env)
    act("pull_request", event, env=env, comment="true", base="HEAD^2")
    assert len(comments) == 130
    act("pull_request", event, env=env, comment="true")
    assert len(comments) == 131 and EDIT in comments[-1]["body"]
    act("pull_request", event, env=env, comment="true", base="HEAD^2")
    assert len(comments) == 131 and "no model changed" in comments[-1]["body"]
    refused = act("pull_request", event, env=env, comment="true", token="read-only", **{"fail-on": "breaking"})
    assert refused.returncode == 0 and "pull-requests: write" in refused.out


@pytest.mark.parametrize(("system", "place"), [("Windows", "Scripts/python.exe"), ("Linux", "bin/python")])
def test_the_environment_is_found_where_each_system_puts_it(tmp_path, system, place):
    (tmp_path / "bin").mkdir()
    for name in ("python", "python3"):
        # It stands in for both venv and pip, and notes what it is asked.
        script = f'echo "$@" >>{tmp_path}/asked\n[ "$3" = pip ] || install -D "$0" "$4/{place}"\n'
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "bin" / name).chmod(0o755)
    env = {"RUNNER_OS": system, "RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "outputs", "GITHUB_ACTION_PATH": "here"}
    env |= {"PROTODUMP_EXTRAS": "run, gguf", "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
    assert run("bash", ROOT / "action/install.sh", env=env).returncode == 0
    assert Path("outputs").read_text() == f"python={tmp_path}/protodump/{place}\n"
    assert Path("asked").read_text().endswith(" here[run,gguf]\n")


def test_actionlint_accepts_the_action_and_the_documented_workflow(repo):
    (workflow,) = re.findall(r"```yaml\n(name:.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    shutil.copyfile(ROOT / "action.yml", "action.yml")
    Path(".github/workflows").mkdir(parents=True)
    Path(".github/workflows/models.yml").write_text(re.sub(r"uses: OWNER/protodump@\w+", "uses: ./", workflow))
    # actionlint does not look inside an action's steps, so they are also checked as a workflow's.
    call = {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    Path(".github/workflows/steps.yml").write_text(
        yaml.safe_dump({"on": {"workflow_call": call}, "jobs": {"steps": job}})
    )
    done = run(need("actionlint"))
    assert done.returncode == 0, done.out
