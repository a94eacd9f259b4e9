"""The reference corpus: its golden files and its tables of right answers."""

import hashlib
import random
import re

import numpy as np
import onnx
import pytest
from google.protobuf import text_format

import protodump
from benchmarks.inputs import SHARED
from benchmarks.recovery import read_tf_graph
from benchmarks.scrambling import scramble_onnx, scramble_tf
from tests.support.running import cli, refusal, rows, strict_json
from tests.support.schemas import SCHEMAS

GOLDEN = sorted(SHARED.glob("golden/**/*.txt")) or [None]


def by_path(keep=lambda row: True):
    return rows("expected.tsv", lambda row: row["path"], keep)


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda path: path and path.name)
def test_cpp_styles_match_pytorch(shared, golden):
    path, style, _ = str(golden.relative_to(shared / "golden")).rsplit(".", 2)
    assert protodump.dump(shared / path, style).encode("utf-8", "surrogateescape") == golden.read_bytes()


@pytest.mark.parametrize("case", rows("cases.tsv", lambda row: f"{row['old']}-{row['new']}"))
def test_case(shared, case):
    done = cli("diff", case["old"], case["new"], cwd=shared)
    assert done.returncode == int(case["exit"])
    assert re.search(case["says"], done.out + done.err, re.IGNORECASE)
    assert "\x1b" not in done.out
    if done.out:
        report = strict_json(protodump.diff(shared / case["old"], shared / case["new"]).report("json"))
        SCHEMAS["report"].validate(report)
        reported = {change["category"] for change in report["changes"]} - {"name", "metadata"}
        wanted = set(filter(None, case["categories"].split(",")))
        assert reported >= wanted - {"*"} if "*" in wanted else reported == wanted


@pytest.mark.parametrize("case", rows("cases.tsv", lambda row: row["new"], lambda row: row["exit"] != "2"))
def test_a_snapshot_stands_in_for_either_side(shared, case):
    old, new = shared / case["old"], shared / case["new"]
    for pair in ((protodump.dump(old, "json").encode(), new), (old, protodump.dump(new, "json").encode())):
        result = protodump.diff(*pair)
        assert result.exit_code == int(case["exit"])
        assert {each.category for each in result.changes} >= set(case["categories"].split(",")) - {"*", ""}


@pytest.mark.parametrize("row", by_path())
def test_format_and_node_count(shared, row):
    if "no_graph" in row["path"]:
        assert "has no graph; it holds" in refusal("info", shared / row["path"])
        return
    model = protodump.load(shared / row["path"])
    assert model.format == row["format"]
    assert not row["nodes"] or sum(1 for _ in model.nodes()) == int(row["nodes"])


@pytest.mark.parametrize("row", by_path(lambda row: "no_graph" not in row["path"]))
def test_prints_in_every_style_and_equals_itself(shared, row):
    model = protodump.load(shared / row["path"])
    dumps = {style: protodump.dump(model, style) for style in ("cpp", "torch", "listing", "pbtxt")}
    ops = {node.op for node in model.nodes() if node.constant is None}
    assert [op for op in ops if op not in dumps["listing"] or op not in dumps["pbtxt"]] == []
    # PyTorch's printer leaves ONNX's functions out.
    graphs = model.graph.walk() if model.format == "onnx" else model.graphs()
    count = sum(len(graph.nodes) for graph in graphs)
    assert dumps["cpp"].count("Node {type:") == dumps["torch"].count("Node {type:") == count
    assert all(dumps.values()) and dumps["listing"].startswith(f"format {row['format']}\n")
    snapshot = protodump.dump(model, "json")
    SCHEMAS["snapshot"].validate(strict_json(snapshot))
    assert protodump.dump(snapshot.encode(), "json") == snapshot
    for other in (shared / row["path"], snapshot.encode()):
        result = protodump.diff(model, other, fail_on="all")
        assert result.changes == []
        assert result.verdict == ("incomplete" if model.unread else "same")


def is_binary_onnx(row):
    return row["format"] == "onnx" and "/text/" not in row["path"]


@pytest.mark.parametrize("row", by_path(is_binary_onnx))
def test_onnx_renamed_and_shuffled_is_the_same(shared, row):
    original = onnx.load(shared / row["path"])
    for seed in range(3):
        assert protodump.diff(original, scramble_onnx(original, random.Random(seed))[0]).verdict == "same"


@pytest.mark.parametrize("row", by_path(lambda row: row["format"] in ("tf-graph", "tf-meta-graph")))
def test_tensorflow_renamed_and_shuffled_is_the_same(shared, row):
    original = read_tf_graph(shared / row["path"], row["format"])
    for seed in range(3):
        assert protodump.diff(original, scramble_tf(original, random.Random(seed))[0]).verdict == "same"


@pytest.mark.parametrize("row", by_path(is_binary_onnx))
def test_full_pbtxt_parses_back(shared, row):
    parsed = text_format.Parse(protodump.dump(shared / row["path"], "pbtxt", full=True), onnx.ModelProto())
    assert parsed.SerializeToString() == onnx.load(shared / row["path"], load_external_data=False).SerializeToString()


@pytest.mark.parametrize("row", rows("tensors.tsv", lambda row: f"{row['path']}:{row['name']}"))
def test_tensor_values(shared, row):
    assert cli("tensor", shared / row["path"], row["name"], "-o", "out.npy").returncode == 0
    values = np.load("out.npy")
    assert (values.dtype.name, ",".join(map(str, values.shape))) == (row["dtype"], row["shape"])
    assert hashlib.sha256(values.tobytes()).hexdigest()[:16] == row["sha256_16"]


def test_files_that_are_not_models_say_so(shared):
    for path in sorted(shared.glob("corpus/negative/*")):
        assert re.search(f"{re.escape(path.name)} is .*(not a model|LFS pointer)", refusal("dump", path))


@pytest.mark.parametrize(("folder", "name"), [("caffe", "Caffe "), ("caffe2", "Caffe2")])
def test_other_frameworks_are_named(shared, folder, name):
    for path in sorted(shared.glob(f"corpus/{folder}/*")):
        with pytest.raises(protodump.ProtodumpError, match=f"{name}.*--style raw.*--schema"):
            protodump.load(path)
        if "txt" not in path.suffix:
            assert protodump.dump(path, "raw")


@pytest.mark.parametrize(("folder", "start"), [("saved", "1: varint 1\n2: message {"), ("board_cnn", "record at 0 {")])
def test_raw_takes_a_folder(shared, folder, start):
    assert cli("dump", shared / "pairs" / folder, "--style", "raw").out.startswith(start)


def test_two_frameworks_with_no_weight_in_common_never_pass(shared):
    done = cli("diff", shared / "awkward/base.onnx", shared / "awkward/graph.pbtxt")
    assert done.returncode == 1 and "Only the weights were compared" in done.out
