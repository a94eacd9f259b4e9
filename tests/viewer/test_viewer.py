"""What goes into the HTML page: its tree, marks, plots and layout. test_page.py tries the page in browsers."""

import base64
import gzip
import itertools
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import protodump
from protodump.base import process
from protodump.reports.entries import Report, ReportOptions
from protodump.viewer import content, layout, page, report
from tests.support.building import branching, model, node, noise, save_with_side_file, weighted
from tests.support.layered import calling, chain, checkpoint, encoder, times
from tests.support.page_laws import check_laws, data_of
from tests.support.running import AFTER, BEFORE, cli, rows


def drawn(old, new=None, **options):
    if new is None:
        return data_of(page.model_page(protodump.load(old)))
    return data_of(protodump.diff(old, new, **options).report("html"))


def items(data, kind):
    return [item for scene in data["scenes"] for item in scene["items"] if item["kind"] == kind]


def children(data, name):
    scene = data["scenes"][0]
    group = next(item for item in scene["items"] if item.get("name") == name)
    return [scene["items"][each] for each in group["children"]]


def test_repeats_are_stacked_with_their_parameters():
    data = drawn(encoder())
    check_laws(data)
    (stack,) = children(data, "encoder")
    assert (stack["name"], stack["repeats"], stack["parameters"][1]) == ("layer.0–5", 6, 6 * 64)


@pytest.mark.parametrize("others", [None, times(1.01)])
def test_a_repeat_that_changed_unlike_the_others_stays_out_of_the_stack(others):
    edits = {f"layer{at}": others for at in range(7) if others} | {"layer3": times(1.5)}
    found = children(drawn(encoder(range(7)), encoder(range(7), **edits)), "encoder")
    assert [each["name"] for each in found] == ["layer.0–2", "layer.3", "layer.4–6"]
    assert found[1]["heat"] == [pytest.approx(0.5), "50%"]


@pytest.mark.parametrize("mark", ["added", "removed"])
def test_a_layer_that_came_or_went_is_one_box_though_the_rest_were_renumbered(mark):
    pair = encoder([0, 1, 2, 3]), encoder([0, 1, 50, 2, 3])
    data = drawn(*pair[:: 1 if mark == "added" else -1])
    check_laws(data)
    found = children(data, "encoder")
    assert [each.get("mark") for each in found] == [None, None, mark, None, None]
    assert (found[2]["name"], found[2]["size"]) == ("layer.2", 4)
    assert found[3]["was"] == ("encoder/layer.2" if mark == "added" else "encoder/layer.3")


@pytest.mark.parametrize(
    ("old", "new", "mark"),
    [
        ("pairs/encoder.onnx", "pairs/encoder_layer_inserted.onnx", "added"),
        ("rewrites/llama.onnx", "rewrites/llama_drop.onnx", "removed"),
    ],
)
def test_so_is_one_in_a_real_export(shared, old, new, mark):
    data = drawn(shared / old, shared / new)
    marked = sum(item.get("mark") == mark for item in items(data, "node"))
    assert any(layer.get("mark") == mark and layer["size"] == marked for layer in items(data, "layer"))


def test_a_quantized_weight_counts_in_the_layer_that_had_it():
    old = encoder(range(2))
    new = encoder(range(2))
    (weight,) = (each for each in new.graph.initializer if each.name == "head.weight")
    codes = np.round(onnx.numpy_helper.to_array(weight) / 0.05).astype(np.int8)
    weight.CopyFrom(onnx.numpy_helper.from_array(codes, "codes"))
    new.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0.05, np.float32), "scale"))
    new.graph.node.insert(0, node("DequantizeLinear", "codes scale", "head.weight", name="/undo"))
    (head,) = (each for each in items(drawn(old, new), "layer") if each["name"] == "head")
    assert head["parameters"] == [16, 16]


def test_a_model_without_names_is_cut_into_a_few_parts():
    data = drawn(chain(900))
    check_laws(data)
    assert 4 <= len(items(data, "root")[0]["children"]) <= 10


@pytest.mark.parametrize("seed", range(8))
def test_tangled_layers_keep_every_arrow(seed):
    rng = random.Random(seed)
    values = ["x"]
    nodes = []
    for at in range(150):
        scope = f"/{rng.choice('abc')}.{rng.randrange(4)}/{rng.choice('de')}" * (rng.random() < 0.7)
        nodes.append(node("Add", " ".join(rng.choices(values, k=2)), f"v{at}", name=f"{scope}/Add_{at}"))
        values.append(f"v{at}")
    check_laws(drawn(model(nodes, outputs=values[-9:])))


def test_a_change_marks_every_caller_on_the_way_to_it():
    data = drawn(calling("Inner"), calling("Inner", alpha=2.0))
    marked = {item["face"][1] for item in items(data, "node") if item.get("mark") == "changed"}
    assert marked == {"outer_call", "inner_call", "bend"}
    (holder,) = (each for each in items(drawn(branching("e q"), branching("e q", 2.0)), "node") if "enters" in each)
    assert holder["mark"] == "changed"


def facts(data, name):
    boxes = zip(data["scenes"][0]["items"], data["sections"][0], strict=True)
    (sections,) = (own for box, own in boxes if "face" in box and box["face"][1] == name)
    return {(title, row[0]): row[1:] for title, own in sections.items() for row in own}


def test_the_panel_paints_only_changes():
    def built(prefix, weight, **attributes):
        nodes = [
            node("Relu", "x", f"{prefix}_r"),
            node("Gemm", f"{prefix}_r {prefix}_w", "y", name=f"{prefix}_gemm", **attributes),
        ]
        return model(nodes, **{f"{prefix}_w": weight})

    found = facts(drawn(built("a", noise(4, 4), alpha=2.0, transB=0), built("b", noise(4, 4) + 1, alpha=3.0)), "b_gemm")
    assert found["", "name"] == [["a_gemm", "b_gemm", False]]
    assert found["Attributes", "alpha"] == [["2.0", "3.0", True]]
    assert found["Attributes", "transB"] == [["0", "(not set)", False]]
    assert found["Inputs", "0"] == [["a_r", "b_r", False], "float32[N,4]"]
    name, its_type, values = found["Inputs", "1"]
    assert (name, its_type, values[2]) == (["a_w", "b_w", False], "float32[4,4]", True)


def test_a_type_that_only_one_side_knows_is_no_change():
    old = model([node("Mystery", "x", "m", name="first", domain="custom"), node("Relu", "m", "y", name="last")])
    new = onnx.ModelProto.FromString(old.SerializeToString())
    new.graph.value_info.append(onnx.helper.make_tensor_value_info("m", onnx.TensorProto.FLOAT, [2, 4]))
    for pair in ((old, new), (new, old)):
        assert facts(drawn(*pair), "last")["Inputs", "0"] == ["m", "float32[2,4]"]


def test_the_heat_map_shows_where_a_weight_changed():
    old = noise(1600, 3200)
    new = old.copy()
    new[1599, 0] += 9
    new[300:400, 3100:] += np.float32(0.001)
    (row,) = drawn(weighted(old), weighted(new))["weights"]
    cells = {(y, x): shade for y, line in enumerate(row["map"]["rows"]) for x, shade in enumerate(line) if shade != "0"}
    assert cells == {(15, 0): "9", (3, 31): "1"}


def test_a_nan_is_a_move_only_where_it_is_new():
    old = np.float32([np.nan, np.inf, 1, 2, 3, 4, 5, 6, 7])
    new = np.float32([np.nan, np.inf, 1, np.nan, 3, 4, 5, 6, 7])
    (row,) = drawn(weighted(old), weighted(new))["weights"]
    assert (row["map"]["rows"], row["heat"]) == (["000x00000"], [None, "NaN"])


@pytest.mark.parametrize(("option", "outcome"), [({"atol": 1}, "within tolerance"), ({"ignore": "weights"}, "ignored")])
def test_a_weight_that_was_passed_over_is_not_called_equal(option, outcome):
    data = drawn(weighted(noise(9, 9)), weighted(noise(9, 9) + 0.1), **option)
    assert (data["weights"][0]["outcome"], data["unmarked"]) == (outcome, "no change reported")
    assert drawn(weighted(noise(9, 9)), weighted(noise(9, 9)))["weights"][0]["outcome"] == "equal"


def test_a_weight_that_could_not_be_read_marks_its_node():
    old, new = (save_with_side_file(weighted(noise(30, 30)), Path(side, "m.onnx")) for side in ("old", "new"))
    Path("new/m.onnx.data").unlink()
    data = drawn(old, new)
    assert (data["weights"][0]["outcome"], items(data, "node")[0]["mark"]) == ("not compared", "unseen")


def test_a_file_of_weights_has_a_tree_and_no_graph():
    data = drawn(checkpoint())
    check_laws(data)
    assert not data["hasGraph"] and len(data["weights"]) == 41
    assert [each["name"] for each in items(data, "stack")] == ["layers.0–19"]


@pytest.mark.parametrize(
    "row", rows("expected.tsv", lambda row: row["path"], lambda row: "no_graph" not in row["path"])
)
def test_every_corpus_file_draws(shared, row):
    loaded = protodump.load(shared / row["path"])
    data = data_of(page.model_page(loaded))
    check_laws(data)
    boxes = Counter(box["face"][0] for box in items(data, "node"))
    # A constant is drawn inside its user, unless a control edge makes a node of it.
    assert Counter(each.op for each in loaded.nodes() if each.constant is None) <= boxes
    assert boxes <= Counter(each.op for each in loaded.nodes())
    assert not boxes or sum(each["counts"][0] for each in data["ops"]) == len(list(loaded.nodes()))


@pytest.mark.external
def test_the_page_of_the_voice_stays_small(hub):
    text = page.model_page(protodump.load(hub("ljspeech")))
    assert len(text.encode()) < 3_000_000
    assert {"enc_p", "dp", "flow", "dec"} <= {each.get("name") for each in children(data_of(text), "")}


def test_the_command_keeps_the_exit_code_and_opens_the_page(tmp_path):
    opener = tmp_path / "browser"
    opener.write_text('#!/bin/sh\necho "$1" > opened\n')
    opener.chmod(0o755)
    done = cli("diff", BEFORE, AFTER, "--format", "html", "-o", "d.html", "--open", env={"BROWSER": str(opener)})
    assert done.returncode == 1
    assert (tmp_path / "opened").read_text().strip() == (tmp_path / "d.html").as_uri()


def test_a_graph_too_large_gets_a_message(monkeypatch):
    monkeypatch.setattr(content, "MOST_BOXES", 2)
    with pytest.raises(protodump.ProtodumpError, match="3 nodes to draw"):
        protodump.view(weighted(noise(4)), "page.html")


def listed(pairs):
    """The models of the page of a batch."""
    options = ReportOptions("html")
    entries = [report.FORMAT.entry(protodump.diff(old, new, **policy)._found, options) for old, new, policy in pairs]
    return data_of(report.FORMAT.write(Report(entries, options, is_batch=True)))["models"]


def test_a_model_too_large_to_draw_does_not_lose_the_others(monkeypatch):
    monkeypatch.setattr(content, "MOST_BOXES", 10)
    large, small = listed([(chain(20), chain(20, odd_one=4), {}), (chain(5), chain(5, odd_one=4), {})])
    assert "22 nodes to draw" in large["undrawn"] and "LeakyRelu alpha: 6.0 → 0.5" in "\n".join(large["lines"])
    assert len(json.loads(gzip.decompress(base64.b64decode(small["packed"])))["steps"]) == 1


def test_a_full_page_draws_the_models_that_fail_and_lists_the_rest(monkeypatch):
    monkeypatch.setattr(report, "MOST_DRAWN_BYTES", 1)
    pair = chain(5), chain(5, odd_one=4)
    allowed, failing = listed([(*pair, {"fail_on": "interface"}), (*pair, {})])
    assert "packed" in failing and "packed" not in allowed
    assert "the page is full" in allowed["undrawn"] and "alpha" in "\n".join(allowed["lines"])


def test_random_cyclic_graphs_lay_out_a_row_at_a_step():
    rng = random.Random(0)
    problems = []
    for size in (rng.randint(2, 30) for _ in range(150)):
        pairs = sorted({tuple(rng.sample(range(size), 2)) for _ in range(rng.randint(0, 2 * size))})
        problems.append(layout.Problem(size, 0, 0, [layout.Arc(source, user, source) for source, user in pairs]))
    for problem, placed in zip(problems, layout.lay_out(problems), strict=True):
        row_of = {point: at for at, row in enumerate(placed.rows) for point in row}
        assert len(row_of) == sum(map(len, placed.rows)) and set(range(problem.children)) <= set(row_of)
        assert [(route[0], route[-1]) for route in placed.routes] == [link[:2] for link in problem.links]
        assert all(abs(row_of[a] - row_of[b]) == 1 for route in placed.routes for a, b in itertools.pairwise(route))


CROSSED = layout.Problem(5, 0, 0, [layout.Arc(a, b, a) for a, b in [(0, 1), (0, 2), (1, 4), (2, 3)]])


def test_links_do_not_cross_without_need():
    assert layout.lay_out([CROSSED])[0].rows[2:4] in ([[1, 2], [4, 3]], [[2, 1], [3, 4]])


def test_a_crashing_engine_costs_only_the_looks(monkeypatch):
    import os

    monkeypatch.setattr(process, "_is_ours", True)
    monkeypatch.setattr(layout, "_left_to_right", lambda *_: os.abort())
    assert layout.lay_out([CROSSED])[0].rows == [[], [0], [1, 2], [3, 4], []]
