"""`protodump check`, and its rules inside a diff."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import protodump
from tests.support.building import model, node, noise, save_with_side_file, tf_graph, value, weighted
from tests.support.running import AFTER, BEFORE, RENAMED, cli, refusal, strict_json
from tests.support.schemas import SCHEMAS
from tests.support.weight_files import safetensors

INF, NAN = np.inf, np.nan


def rules(given, **options):
    return [each.rule for each in protodump.check(given, **options).findings]


def with_value(array, at, number):
    array = np.array(array, np.float32)
    array[at] = number
    return array


def layered(second):
    nodes = [node("MatMul", "x a", "h", name="/enc/fc1/MatMul"), node("MatMul", "h b", "y", name="/enc/fc2/MatMul")]
    return model(nodes, a=noise(4, 4), b=second)


def test_a_sound_model_passes():
    done = cli("check", BEFORE)
    assert done.returncode == 0 and done.out.splitlines()[1].startswith("Passed")


@pytest.mark.parametrize("number", [NAN, INF, -INF])
def test_a_weight_that_is_not_finite_is_named_by_its_layer(number):
    (finding,) = protodump.check(layered(with_value(noise(4, 4), (1, 2), number))).findings
    assert (finding.rule, finding.name, finding.layer) == ("finite", "b", "fc2")


CAUSAL = np.triu(np.full((4, 4), -INF, np.float32), 1)


@pytest.mark.parametrize(
    ("op", "inputs", "weight", "passes"),
    [
        ("Add", "x w", CAUSAL, True),
        ("Add", "x w", CAUSAL + noise(4, 4), True),
        ("Where", "x w x", np.float32(-INF), True),
        ("Clip", "x w", np.float32(-INF), True),
        ("Add", "x w", with_value(noise(4), 1, -INF), False),
        ("Add", "x w", with_value(np.zeros(4), 1, INF), False),
        ("Add", "x w", with_value(CAUSAL, (0, 0), NAN), False),
        ("Add", "x w", np.float32(NAN), False),
        ("MatMul", "x w", CAUSAL, False),
        ("Gather", "w x", CAUSAL + noise(4, 4), False),
        ("Add", "x w", np.full(4, -INF, np.float32), False),
        ("Where", "x w x", np.full(4, -INF, np.float32), True),
    ],
)
def test_only_masks_and_bounds_may_be_infinite(op, inputs, weight, passes):
    assert rules(model([node(op, inputs, "y")], w=weight)) == ([] if passes else ["finite"])


@pytest.mark.parametrize(("fill", "broken"), [(NAN, ["finite"]), (-INF, []), (0.5, [])])
def test_a_tensor_filled_with_nan(fill, broken):
    value = onnx.numpy_helper.from_array(np.full(1, fill, np.float32))
    nodes = [node("Shape", "x", "s"), node("ConstantOfShape", "s", "f", value=value), node("Add", "x f", "y")]
    assert rules(model(nodes)) == broken


def test_a_transposed_matrix_and_a_checkpoints_weight_are_no_masks():
    assert rules(model([node("Transpose", "w", "t"), node("MatMul", "x t", "y")], w=CAUSAL)) == ["finite"]
    for name, values in {"fc.weight": CAUSAL, "fc.bias": np.full(4, -INF, np.float32), "scale": np.array(NAN)}.items():
        assert rules(safetensors({name: values.astype(np.float32)})) == ["finite"]


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Add", "x b", "a"), node("Relu", "a", "b"), node("Relu", "b", "y")],
        [node("Relu", "x", "y"), node("Neg", "x", "y")],
        [onnx.helper.make_node("Add", ["x", ""], ["y"])],
    ],
)
def test_wiring_that_onnx_refuses(nodes):
    with pytest.raises(onnx.checker.ValidationError):
        onnx.checker.check_model(model(nodes))
    assert set(rules(model(nodes))) == {"connected"}


def test_a_quantized_weight_is_as_finite_as_its_scale():
    nodes = [node("DequantizeLinear", "q s", "w"), node("MatMul", "x w", "y")]
    assert [rules(model(nodes, q=np.ones((4, 4), np.int8), s=np.float32(s))) for s in (0.5, INF)] == [[], ["finite"]]


def test_a_checkpoint_and_a_classical_model():
    assert rules(safetensors({"fc.weight": with_value(noise(9), 3, NAN), "mask": CAUSAL})) == ["finite"]
    linear = model([node("LinearRegressor", "x", "y", domain="ai.onnx.ml", coefficients=[1.0, NAN, 2.0, 3.0])])
    linear.opset_import.add(domain="ai.onnx.ml", version=1)
    assert rules(linear) == ["finite"]


def test_weights_that_are_not_there(tmp_path):
    path = save_with_side_file(weighted(noise(9)), tmp_path / "m.onnx")
    assert rules(path) == []
    Path("m.onnx.data").unlink()
    assert rules(path) == ["present"]
    short = weighted(noise(9))
    short.graph.initializer[0].raw_data = bytes(8)
    assert rules(short) == ["present"]


def test_dangling_inputs_and_outputs():
    assert rules(model([node("Add", "x nowhere", "y")])) == ["connected"]
    assert rules(model([node("Relu", "x", "h")])) == ["connected"]
    assert rules(tf_graph("node { name: 'a' op: 'Relu' input: 'gone' }")) == ["connected"]


@pytest.mark.parametrize(("op", "opset"), [("Gelu", 19), ("Gelu", 20), ("Upsample", 9), ("Upsample", 13), ("Rleu", 21)])
def test_an_op_exists_where_onnx_says_so(op, opset):
    message = model([node(op, "x x" if op == "Upsample" else "x", "y")], opset=opset)
    try:
        onnx.checker.check_model(message)
        expected = []
    except onnx.checker.ValidationError:
        expected = ["known-ops"]
    assert rules(message) == expected


def test_what_cannot_be_checked_never_passes():
    assert protodump.check(model([node("Novel", "x", "y")], opset=999)).exit_code == 2
    assert protodump.check(protodump.dump(BEFORE, "json").encode()).verdict == "incomplete"
    Path("net.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(8))
    assert "HDF5" in refusal("check", ".")


def test_budgets_hold_to_the_last_unit():
    size, parameters = BEFORE.stat().st_size, 8 * 3 * 9 + 16 * 8 * 9 + 10 * 16
    assert rules(BEFORE, max_size=size, max_parameters=parameters, max_opset=21) == []
    over = rules(BEFORE, max_size=size - 1, max_parameters=parameters - 1, max_opset=20)
    assert over == ["max-size", "max-parameters", "max-opset"]


def test_the_size_includes_side_files(tmp_path):
    assert rules(save_with_side_file(weighted(noise(1000)), tmp_path / "m.onnx"), max_size="2kB") == ["max-size"]


@pytest.mark.parametrize(
    ("text", "passes"), [("6.7kB", True), ("6.6 KB", False), ("6.6kib", True), ("6,685", True), ("1e4", True)]
)
def test_sizes_as_people_type_them(text, passes):
    assert protodump.check(BEFORE, max_size=text).exit_code == (0 if passes else 1)


@pytest.mark.parametrize("text", ["1,5MB", "-1", "fifty", "5 parsecs", ""])
def test_a_size_that_is_not_one(text):
    assert "such as 50MB" in refusal("check", BEFORE, f"--max-size={text}")


def test_lists_of_ops():
    used = {each.op_type for each in onnx.load(BEFORE).graph.node}
    assert rules(BEFORE, allow_ops=",".join(used).lower(), deny_ops=["Loop", "If"]) == []
    assert rules(BEFORE, allow_ops=sorted(used - {"Conv"})) == ["allow-ops"] * 2
    foreign = model([node("Gelu", "x", "y", domain="com.microsoft")])
    assert rules(foreign, allow_ops="Gelu", deny_ops="Gelu") == ["allow-ops", "deny-ops"]
    assert rules(foreign, allow_ops="com.microsoft.*") == []


def test_a_denied_op_is_found_in_a_subgraph():
    branch = onnx.helper.make_graph([node("Erf", "x", "z")], "b", [], [value("z")])
    assert (
        rules(model([node("If", "x", "y", then_branch=branch, else_branch=branch)]), deny_ops="Erf") == ["deny-ops"] * 2
    )


def test_folders_and_every_format_of_report(tmp_path):
    save_with_side_file(weighted(noise(9)), tmp_path / "models/good.onnx")
    onnx.save(layered(with_value(noise(4, 4), 0, NAN)), "models/bad.onnx")
    Path("models/notes.txt").write_text("No model.")
    reports = {
        each: cli("check", "models", "--format", each)
        for each in ("text", "json", "markdown", "junit", "github", "html")
    }
    assert all(each.returncode == 1 and "fc2" in each.out for each in reports.values())
    SCHEMAS["report"].validate(data := strict_json(reports["json"].out))
    assert [(each["path"], each["verdict"]) for each in data["models"]] == [
        ("models/bad.onnx", "failed"),
        ("models/good.onnx", "passed"),
    ]
    suite = ElementTree.fromstring(reports["junit"].out)
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    Path("empty").mkdir()
    assert "holds no model" in refusal("check", "models", "empty")


def test_the_table_applies_to_new_and_changed_models():
    for side, changed in (("old", BEFORE), ("new", AFTER)):
        Path(side).mkdir()
        shutil.copyfile(AFTER, f"{side}/untouched.onnx")
        shutil.copyfile(changed, f"{side}/changed.onnx")
    for name in ("added", "exempt"):
        shutil.copyfile(AFTER, f"new/{name}.onnx")
    policy = (
        'fail-on = "breaking"\n[check]\ndeny-ops = ["HardSwish"]\n[[overrides]]\npath = "exempt.onnx"\ncheck = false'
    )
    Path("protodump.toml").write_text(policy)
    SCHEMAS["report"].validate(report := strict_json(cli("diff", "old", "new", "--format", "json").out))
    assert {each["path"]: each["verdict"] for each in report["models"]} == {
        "added.onnx": "different",
        "changed.onnx": "different",
        "exempt.onnx": "allowed",
        "untouched.onnx": "same",
    }
    assert "HardSwish is in deny-ops" in cli("diff", BEFORE, AFTER).out
    assert "exempt" not in cli("check", "new").out and cli("check", RENAMED).returncode == 0


def test_an_empty_table_turns_the_standing_rules_on():
    onnx.save(layered(noise(4, 4)), "old.onnx")
    onnx.save(layered(with_value(noise(4, 4), 0, NAN)), "new.onnx")
    for table, code in (("", 0), ("[check]", 1)):
        Path("protodump.toml").write_text(f'fail-on = "breaking"\n{table}')
        assert cli("diff", "old.onnx", "new.onnx").returncode == code


@pytest.mark.parametrize(
    ("line", "says"), [("max_size = 1", "did you mean 'max-size'"), ('fail-on = "all"', "above [check]")]
)
def test_a_bad_table(line, says):
    Path("protodump.toml").write_text(f"[check]\n{line}")
    assert says in refusal("check", BEFORE)


def test_real_models_raise_no_false_alarm(shared):
    assert cli("check", shared / "rewrites", "--full").returncode == 0
    assert cli("check", shared / "pairs/board_cnn", shared / "pairs/saved").returncode == 0
