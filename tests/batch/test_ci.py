"""Policy files, snapshots, folders, and the reports that CI reads."""

import json
import shutil
from xml.etree import ElementTree

import onnx
import pytest
from markdown_it import MarkdownIt

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import model, node, noise, only, save_with_side_file, verdict, weighted
from tests.support.running import AFTER, BEFORE, RENAMED, cli, refusal, strict_json
from tests.support.schemas import SCHEMAS

HOSTILE = [
    "::error::x",
    "</details><img src=x>",
    "```",
    "[a](b) @team **b** | c",
    "[red]x[/red]",
    "a\nb\x1b[2J\u202e",
    "]]>&",
    "##[error]x",
]


def code(*options, new=AFTER):
    return cli("diff", BEFORE, new, *options).returncode


@pytest.mark.parametrize(("name", "header"), [("protodump.toml", ""), ("pyproject.toml", "[tool.protodump]\n")])
def test_a_policy_file_from_a_subfolder_and_flags_win(tmp_path, monkeypatch, name, header):
    (tmp_path / name).write_text(f'{header}fail-on = ["breaking"]\n', encoding="utf-8-sig")
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir(tmp_path / "deep")
    assert (code(), code("--fail-on", "weights"), code("--no-config")) == (0, 1, 1)


def test_overrides_by_path(tmp_path):
    (tmp_path / "protodump.toml").write_text(
        'fail-on = "weights"\n[[overrides]]\npath = "tuned/**/*.onnx"\natol = 0.6\n'
    )
    for path in ("tuned/a/m.onnx", "frozen/m.onnx"):
        (tmp_path / path).parent.mkdir(parents=True)
        shutil.copyfile(AFTER, path)
    assert (code(new="tuned/a/m.onnx"), code(new="frozen/m.onnx"), code("--atol", 0, new="tuned/a/m.onnx")) == (0, 1, 1)


def test_a_lenient_policy_does_not_reach_too_far(tmp_path):
    (tmp_path / "protodump.toml").write_text(
        'ignore = ["weights"]\n[[overrides]]\npath = ["*.onnx", "!prod/"]\nfail-on = "none"\n'
    )
    (tmp_path / "prod").mkdir()
    for source, path in ((BEFORE, "old.onnx"), (AFTER, "m.onnx"), (AFTER, "prod/m.onnx")):
        shutil.copyfile(source, path)
    assert [cli("diff", "old.onnx", new).returncode for new in ("m.onnx", "prod/m.onnx")] == [0, 1]
    assert code("--fail-on", "weights") == 1
    assert "is an input" in refusal("diff", BEFORE, AFTER, "-o", "protodump.toml")


def test_ignoring_by_pattern(tmp_path):
    lines = ['ignore-nodes = ["act*"]', 'ignore-tensors = ["head.*"]', 'ignore-attributes = ["Conv.strides"]']
    for left_out in (0, 1, 2, None):
        (tmp_path / "protodump.toml").write_text("\n".join(line for at, line in enumerate(lines) if at != left_out))
        report = strict_json(cli("diff", BEFORE, AFTER, "--format", "json").out)
        expected = {0: {"structure"}, 1: {"weights"}, 2: {"attribute"}, None: set()}[left_out]
        assert {change["category"] for change in report["changes"]} - {"shape"} == expected
    assert report["verdict"] == "allowed"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('fail_on = "all"', "did you mean 'fail-on'"),
        ('[[overrides]]\npath = "x"\nrtoll = 1', "did you mean 'rtol'"),
        ("[[overrides]]\natol = 1", "no path"),
        ('atol = "1"', "give a number"),
        ("atol = 1" + "0" * 400, "finite"),
        ('ignore = ["weight"]', "did you mean 'weights'"),
        ("ignore = [", "protodump.toml: "),
    ],
)
def test_a_bad_policy_file(tmp_path, text, says):
    (tmp_path / "protodump.toml").write_text(text)
    assert says in refusal("diff", BEFORE, AFTER)


def snapshot(message):
    return protodump.dump(message, "json").encode()


def test_a_snapshot_is_small_and_knows_what_it_lacks():
    old = noise(500, 500)
    assert len(snapshot(weighted(old))) < 1000
    assert only(snapshot(weighted(old)), weighted(old + 1e-4))["category"] == "weights"
    assert verdict(snapshot(weighted(old)), weighted(old), atol=1) == "same"
    result = protodump.diff(snapshot(weighted(old)), weighted(old + 1e-4), atol=1)
    assert result.verdict == "incomplete" and "snapshot" in result.not_compared[0].reason
    assert verdict(snapshot(weighted(old[0, :9])), weighted(old[0, :9] + 1e-4), atol=1) == "allowed"


def test_a_stored_snapshot_of_version_1_still_opens():
    stored = ROOT / "fixtures/before.v1.json"
    assert protodump.diff(stored, BEFORE, fail_on="all").changes == []
    assert verdict(stored, AFTER) == "different"


@pytest.mark.parametrize(
    ("edit", "says"),
    [({"protodump_snapshot": 2}, "upgrade"), ({"grahp": {}}, "unknown key"), ({"graph": []}, "not a proper")],
)
def test_a_snapshot_that_cannot_be_read_whole_is_refused(edit, says):
    with pytest.raises(protodump.ProtodumpError, match=says):
        protodump.load(json.dumps(json.loads(snapshot(BEFORE)) | edit).encode())


@pytest.fixture
def folders(tmp_path):
    files = {
        "same.onnx": (BEFORE, RENAMED),
        "sub dir/-größe.onnx": (BEFORE, AFTER),
        "gone.onnx": (BEFORE, None),
        "new.bin": (None, AFTER),
    }
    for side, name in enumerate(("old", "new")):
        (tmp_path / name / "sub dir").mkdir(parents=True)
        (tmp_path / name / "notes.txt").write_text(name)
        save_with_side_file(weighted(noise(9, seed=side)), tmp_path / name / "side.onnx")
        for path, sources in files.items():
            if sources[side]:
                shutil.copyfile(sources[side], tmp_path / name / path)
    return tmp_path / "old", tmp_path / "new"


def test_folders(folders):
    done = cli("diff", *folders, "--format", "json")
    SCHEMAS["report"].validate(report := strict_json(done.out))
    assert (done.returncode, report["verdict"]) == (1, "different")
    assert [(each["path"], each["status"], each["verdict"]) for each in report["models"]] == [
        ("gone.onnx", "removed", "different"),
        ("new.bin", "added", "different"),
        ("same.onnx", "compared", "same"),
        ("side.onnx", "compared", "different"),
        ("sub dir/-größe.onnx", "compared", "different"),
    ]


def test_folders_go_on_past_a_bad_file(folders):
    (folders[1] / "same.onnx").write_bytes(BEFORE.read_bytes()[:300])
    done = cli("diff", *folders)
    assert done.returncode == 2 and "same.onnx is truncated" in done.err and "Conv strides" in done.out
    suite = ElementTree.fromstring(cli("diff", *folders, "--format", "junit").out)[0]
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("5", "4", "1")
    assert len({case.get("name") for case in suite}) == 5


def test_saved_models_and_runs_in_folders(shared, tmp_path):
    for side, names in (("old", ("saved", "board_cnn")), ("new", ("saved_one_weight", "board_cnn_sigmoid_inserted"))):
        for name, place in zip(names, ("export", "logs/run"), strict=True):
            shutil.copytree(shared / "pairs" / name, tmp_path / side / place)
    models = strict_json(cli("diff", "old", "new", "--format", "json").out)["models"]
    assert [(each["path"], each["changes"][0]["category"]) for each in models] == [
        ("export", "weights"),
        ("logs/run", "structure"),
    ]


@pytest.mark.parametrize("top", ["board_cnn", "saved", "saved/variables"])
def test_a_folder_that_is_a_model_may_hold_others(shared, tmp_path, top):
    for side, source in (("old", BEFORE), ("new", AFTER)):
        shutil.copytree(shared / "pairs" / top, tmp_path / side).chmod(0o755)
        (tmp_path / f"{side} export").mkdir()
        shutil.copyfile(source, tmp_path / f"{side} export/m.onnx")
    assert "models" not in strict_json(cli("diff", "old", "new", "--format", "json").out)
    for side in ("old", "new"):
        (tmp_path / side / "export").symlink_to(tmp_path / f"{side} export")
        (tmp_path / side / "loop").symlink_to(".")
        (tmp_path / side / "dangling").symlink_to("nowhere")
    models = strict_json(cli("diff", "old", "new", "--format", "json").out)["models"]
    assert {each["path"]: each["verdict"] for each in models if each["verdict"] != "same"} == {
        "export/m.onnx": "different"
    }


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(tmp_path, name):
    for side, alpha in (("old", 2.0), ("new", 3.0)):
        message = model(
            [node("Elu", "x", "a", name=name, alpha=alpha), node("Mul", "a w", "y", name=name * 30)], w=noise(4) * alpha
        )
        message.graph.node[1].op_type = name if side == "new" else "Mul"
        (tmp_path / side).mkdir()
        onnx.save(message, tmp_path / side / (name.replace("/", "") + ".onnx"))
    reports = {
        each: cli("diff", "old", "new", "--format", each, "--full").out
        for each in ("text", "json", "markdown", "junit", "github")
    }
    path = next((tmp_path / "new").iterdir())
    others = [
        cli(*command, path).out
        for command in (["info"], ["tensor"], ["dump", "--style", "listing"], ["dump", "--style", "pbtxt"])
    ]
    assert reports["github"].startswith("::error file=")
    for text in (
        *others,
        *(report.partition("\n")[2] if kind == "github" else report for kind, report in reports.items()),
    ):
        assert all(line.isprintable() and not line.lstrip().startswith("::") for line in text.split("\n"))
        assert "##[" not in text
    assert name in [
        change["new"]["name"] for change in strict_json(reports["json"])["models"][0]["changes"] if change["new"]
    ]
    assert [each.tag for each in ElementTree.fromstring(reports["junit"]).iter()] == [
        "testsuites",
        "testsuite",
        "testcase",
        "failure",
    ]
    tokens = MarkdownIt("commonmark").enable("table").parse(reports["markdown"])
    assert {child.type for token in tokens for child in token.children or ()} <= {"text", "code_inline"}
    assert [token.content.strip() for token in tokens if token.type == "html_block"] == [
        "<details><summary>What changed</summary>",
        "</details>",
    ]
    assert sum(token.type == "td_open" for token in tokens) == 3


@pytest.mark.parametrize("models", [1, 90])
def test_markdown_stays_under_the_limit(tmp_path, models):
    for side in ("old", "new"):
        (tmp_path / side).mkdir()
        size = 3000 // models
        nodes = [
            node("Elu", f"v{at}", f"v{at + 1}", name="層" * 40 + str(at), alpha=at + 0.5 * (side == "new"))
            for at in range(size)
        ]
        for number in range(models):
            onnx.save(model(nodes, ["v0"], [f"v{size}"]), tmp_path / side / f"{number}.onnx")
    sides = ["old/0.onnx", "new/0.onnx"] if models == 1 else ["old", "new"]
    text = cli("diff", *sides, "--format", "markdown", "--full").out
    assert 30_000 < len(text.encode()) < 65_536
    assert "Different" in text.splitlines()[0] and "left out" in text
    assert text.count("<details>") == text.count("</details>") == text.count("```") // 2
