"""--run finds the edit that was planted, and accuses no harmless one."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import protodump
from benchmarks.optimizing import OPTIMIZERS, fuse_minilm, zero_one_attention
from tests.support.building import graph, model, node, noise, value
from tests.support.run_models import X, Y, blamed, mlp, run_of, scaled
from tests.support.running import cli, rows, strict_json
from tests.support.schemas import SCHEMAS


@pytest.mark.parametrize("row", rows("runs.tsv", lambda row: f"{row['old']}-{row['new']}"))
def test_the_right_answers(shared, row):
    done = cli("diff", row["old"], row["new"], "--fail-on", "outputs", "--format", "json", cwd=shared)
    report = strict_json(done.out)
    SCHEMAS["report"].validate(report)
    found = report["run"]
    assert (found["verdict"], done.returncode) == (row["verdict"], int(row["verdict"] == "differ"))
    if row["cause"]:
        first = found["causes"][0]["new"]
        assert len(first) <= 12 and not set(first).isdisjoint(row["cause"].split("|"))
    else:
        assert found["causes"] == [] and report["verdict"] == "allowed"


def test_a_harmless_rewrite_agrees_and_is_never_the_same():
    result = protodump.diff(mlp(), mlp(fused=True), fail_on="outputs")
    assert result.verdict == "allowed" and "The 4 rewrites agree" in result.report()
    assert protodump.diff(mlp(), mlp(fused=True), run=True).verdict == "different"


def test_a_cause_has_its_own_error_and_its_layer():
    x = noise(16, 8, seed=7)
    (cause,) = run_of(mlp(), mlp(fused=True, w0=scaled(1.5)), inputs={"x": x})["causes"]
    product = x @ (noise(8, 8, seed=0) / 3)
    expected = np.linalg.norm(product / 2) / np.linalg.norm(product + noise(8, seed=100) / 3)
    assert cause["relative_l2"] == pytest.approx(expected, rel=1e-4)
    assert (cause["layer"], cause["old"], cause["new"]) == (
        "layers.0",
        ["/layers.0/MatMul", "/layers.0/Add"],
        ["gemm0"],
    )


def test_every_cause_is_found_and_the_worst_comes_first():
    new = mlp(6, fused=True, w0=scaled(1.001), w2=lambda w: w[::-1].copy(), b5=scaled(1.2))
    assert blamed(mlp(6), new) == [["gemm2"], ["gemm5"], ["gemm0"]]


def test_a_bias_of_zeros_makes_a_value_that_the_old_model_also_has():
    assert blamed(mlp(), mlp(b1=scaled(0))) == [["/layers.1/Add"]]
    assert "gemm1" in blamed(mlp(), mlp(fused=True, b1=scaled(0)))[0]


ORDER = [3, 0, 7, 1, 6, 2, 5, 4]
PERMUTED = {"w1": lambda w: w[:, ORDER], "b1": lambda b: b[ORDER], "w2": lambda w: w[ORDER]}


@pytest.mark.parametrize("bug", [None, "w0", "w3"])
def test_permuted_neurons_are_no_cause(bug):
    new = mlp(**PERMUTED, **({bug: scaled(-1)} if bug else {}))
    assert blamed(mlp(), new) == ([[f"/layers.{bug[1]}/MatMul"]] if bug else [])


def test_nor_are_they_among_errors_everywhere():
    def rounded(edit=lambda w: w):
        return lambda w: np.round(edit(w) * 100) / 100

    edits = PERMUTED | {f"w{at}": rounded(PERMUTED.get(f"w{at}", lambda w: w)) for at in range(12)}
    causes = run_of(mlp(12), mlp(12, **edits))["causes"]
    assert len(causes) >= 11 and causes[0]["relative_l2"] < 0.05


def test_errors_within_the_tolerance_add_up():
    def chain(factor):
        nodes = [node("Mul", f"v{at} w{at}" if at else "x w0", f"v{at + 1}" if at < 7 else "y") for at in range(8)]
        return model(nodes, X, Y, **{f"w{at}": noise(8, seed=at) * np.float32(factor) for at in range(8)})

    assert len(blamed(chain(1), chain(1 + 5e-6))) == 8


def test_rounding_that_the_model_amplifies_is_no_cause():
    def waves(op, operand):
        nodes = [node(op, "x c", "t"), node("Mul", "t large", "u"), node("Sin", "u", "y")]
        return model(nodes, X, Y, c=np.float32(operand), large=np.float32(1e4))

    found = run_of(waves("Div", 3), waves("Mul", 1 / 3))
    assert found["outputs"][0]["relative_l2"] > 1e-5 and (found["verdict"], found["causes"]) == ("agree", [])
    assert (
        found["amplified_rounding"]
        and run_of(waves("Div", 3), waves("Mul", 1 / 3), run_tolerance=0)["verdict"] == "differ"
    )


def test_a_saturated_output_neither_clears_nor_accuses():
    def detector(**options):
        last = [node("Sub", "h4 far", "logits", name="shift"), node("Sigmoid", "logits", "y")]
        return mlp(last=last, far=lambda _: np.float32(40), **options)

    assert blamed(detector(), detector(fused=True)) == []
    assert blamed(detector(), detector(w2=scaled(1.1))) == [["/layers.2/MatMul"]]
    assert "y barely varies" in protodump.diff(detector(), detector(fused=True), run=True).report()


def test_an_output_that_is_only_small_is_judged_itself():
    def faint(**options):
        return mlp(last=[node("Mul", "h4 tiny", "y", name="last")], **{"tiny": lambda _: noise(8) * 1e-9} | options)

    assert blamed(faint(), faint(tiny=lambda _: noise(8) * 1.1e-9)) == [["last"]]


@pytest.mark.parametrize("low", [-1e4, np.finfo(np.float32).min, -np.inf])
def test_a_mask_does_not_drown_an_error(low):
    def attention(factor, low):
        nodes = [node("Mul", "x w", "s", name="scores"), node("Add", "s m", "t"), node("Softmax", "t", "y")]
        return model(nodes, X, Y, w=noise(8) * np.float32(factor), m=np.float32([0] * 6 + [low] * 2))

    assert blamed(attention(1, low), attention(1, -1e9)) == []
    assert blamed(attention(1, low), attention(1.01, low)) == [["scores"]]


def test_a_new_nan_and_a_new_shape():
    (cause,) = run_of(mlp(), mlp(b1=scaled(np.nan)))["causes"]
    assert (cause["new"], cause["mismatch"]) == (["/layers.1/Add"], "not finite")

    def pooled(stride):
        nodes = [node("MaxPool", "x", "p", kernel_shape=[2], strides=[stride], name="pool"), node("Neg", "p", "y")]
        return model(nodes, [value("x", (1, 2, 16))], Y)

    assert blamed(pooled(1), pooled(2)) == [["pool"]]
    assert "float32[1,2,15] → float32[1,2,8]" in protodump.diff(pooled(1), pooled(2), run=True).report()


def test_nan_on_both_sides_is_no_agreement():
    result = protodump.diff(mlp(b3=scaled(np.nan)), mlp(fused=True, b3=scaled(np.nan)), fail_on="outputs")
    assert result.verdict == "incomplete" and "all NaN" in result.report()


def test_random_ops_draw_the_same_noise():
    def noisy(scale, **options):
        draws = [node("RandomNormalLike", "h4", "n", scale=scale, name="draw"), node("RandomUniformLike", "x", "u")]
        return mlp(last=[*draws, node("Sum", "h4 n u", "y")], **options)

    assert blamed(noisy(1.0), noisy(1.0, fused=True)) == []
    assert blamed(noisy(1.0), noisy(1.1, fused=True)) == [["draw"]]


def test_labels_sequences_and_maps():
    def classifier(last, output, **edits):
        made = mlp(last=last, **edits)
        made.graph.output[0].CopyFrom(output)
        made.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
        return made

    scores = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    endings = [
        ([node("ArgMax", "h4", "y", axis=1)], value("y", None, TensorProto.INT64)),
        ([node("SplitToSequence", "h4", "y")], helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, None)),
        (
            [node("ZipMap", "h4", "y", domain="ai.onnx.ml", classlabels_int64s=range(8))],
            helper.make_value_info("y", helper.make_sequence_type_proto(scores)),
        ),
    ]
    for each in endings:
        assert blamed(classifier(*each), classifier(*each, fused=True)) == []
        assert blamed(classifier(*each), classifier(*each, w1=scaled(-1))) == [["/layers.1/MatMul"]]
    # Two labels would agree by chance.
    old, new = classifier(*endings[0]), classifier(*endings[0], w1=scaled(1.001))
    assert blamed(old, new, dims={"batch": 2}) == [["/layers.1/MatMul"]]


def branching(then_op="Neg", else_op="Abs", **edits):
    arms = {
        name: graph([node(op, "h4", name)], [], [value(name, None)])
        for name, op in (("then_branch", then_op), ("else_branch", else_op))
    }
    last = [
        node("ReduceMax", "x", "top", keepdims=0),
        node("Greater", "top zero", "c"),
        node("If", "c", "y", name="if", **arms),
    ]
    return mlp(last=last, zero=lambda _: np.float32(0), **edits)


def test_a_subgraph_is_one_node_and_a_branch_not_taken_is_named():
    assert blamed(branching(), branching(then_op="Relu", w1=scaled(1.1))) == [["if"], ["/layers.1/MatMul"]]
    result = protodump.diff(branching(), branching(else_op="Relu"), fail_on="outputs")
    assert result.verdict == "incomplete" and result.not_compared[0].name.startswith("if:else_branch")


def test_a_function_is_one_node():
    def calling(alpha):
        made = mlp(last=[node("Act", "h4", "y", domain="own", name="call")])
        body = [node("LeakyRelu", "a", "b", alpha=alpha)]
        made.functions.append(helper.make_function("own", "Act", ["a"], ["b"], body, made.opset_import))
        made.opset_import.append(helper.make_opsetid("own", 1))
        return made

    (cause,) = run_of(calling(0.25), calling(0.5))["causes"]
    assert cause["new"] == ["call"] and "alpha: 0.25 → 0.5" in cause["details"][0]


def test_an_output_that_is_gone_is_not_compared():
    old = mlp()
    old.graph.output.append(value("h2", None))
    result = protodump.diff(old, mlp(), fail_on="outputs")
    assert result.verdict == "incomplete" and [each.name for each in result.not_compared] == ["h2"]
    assert protodump.diff(mlp(), old, fail_on="outputs").verdict == "allowed"


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_quantized_layers_are_ranked_and_a_bad_scale_comes_first(form):
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        batches = iter([{"x": noise(512, 8)}])

        def get_next(self):
            return next(self.batches, None)

    onnx.save(mlp(6), "old.onnx")
    quantization.quantize_static("old.onnx", "new.onnx", Samples(), quant_format=quantization.QuantFormat[form])
    causes = run_of("old.onnx", "new.onnx")["causes"]
    assert {each["layer"] for each in causes} >= {f"layers.{at}" for at in range(6)}
    assert causes[0]["relative_l2"] < 0.1 and max(len(each["new"]) for each in causes) <= 4
    new = onnx.load("new.onnx")
    scale = next(each for each in new.graph.initializer if each.name == "p3_scale")
    scale.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(scale) / 10, scale.name))
    first = run_of("old.onnx", new)["causes"][0]
    assert first["layer"] == "layers.3" and first["relative_l2"] > 0.3
    assert form != "QDQ" or "which cuts off at" in first["details"][0]


def test_channels_in_blocks():
    nodes = [node("Conv", f"v{at} w{at}" if at else "x w0", f"c{at}", name=f"conv{at}") for at in range(8)]
    nodes += [node("Relu", f"c{at}", f"v{at + 1}" if at < 7 else "y") for at in range(8)]

    def convolutions(factor):
        kernels = {f"w{at}": noise(16, 16, 1, 1, seed=at) / 3 * np.float32(factor if at == 4 else 1) for at in range(8)}
        return model(nodes, [value("x", (1, 16, 6, 6))], Y, **kernels)

    onnx.save(convolutions(1.1), "edited.onnx")
    OPTIMIZERS["ONNX Runtime, all"]("edited.onnx", "new.onnx")
    (cause,) = run_of(convolutions(1), "new.onnx")["causes"]
    assert "conv4" in cause["old"] and len(cause["new"]) == 1


@pytest.mark.external
def test_minilm(hub):
    fuse_minilm(hub("minilm"), "fused.onnx")
    attention = zero_one_attention("fused.onnx", "zeroed.onnx")
    assert blamed(hub("minilm"), "fused.onnx") == [] and blamed(hub("minilm"), "zeroed.onnx") == [[attention]]
    lines = cli("diff", hub("minilm"), hub("minilm-int8"), "--run").out.splitlines()
    assert len(lines) <= 60 and "the error that each layer adds" in lines[3] and "/dense" in "".join(lines[4:14])


@pytest.mark.external
def test_a_voice_agrees_with_its_optimized_copy(hub):
    OPTIMIZERS["ONNX Runtime, extended"](hub("ljspeech"), "optimized.onnx")
    assert blamed(hub("ljspeech"), "optimized.onnx") == []


def test_an_empty_output_hides_nothing():
    def selecting(**options):
        return mlp(
            last=[node("Greater", "h4 two", "g"), node("NonZero", "g", "y")], two=lambda _: np.float32(2), **options
        )

    old, new = selecting(), selecting(w3=scaled(-1))
    old.graph.output[0].type.tensor_type.elem_type = new.graph.output[0].type.tensor_type.elem_type = TensorProto.INT64
    assert blamed(old, new) == [["/layers.3/MatMul"]]
    assert "every output is empty" in run_of(mlp(), mlp(w3=scaled(-1)), dims={"batch": 0})["reason"]


def test_an_edit_behind_a_saturated_output_is_not_said_to_agree():
    def clipped(op):
        return mlp(last=[node("Sub", "h4 far", "low"), node(op, "low", "y", name="end")], far=lambda _: np.float32(40))

    assert "end (new): no trial reached" in protodump.diff(clipped("Relu"), clipped("HardSigmoid"), run=True).report()


def test_a_small_part_of_an_output_is_not_drowned():
    def detector(**options):
        last = [node("Mul", "h1 wide", "boxes"), node("Concat", "boxes h4", "y", axis=1)]
        return mlp(last=last, wide=lambda _: np.float32(1e7), **options)

    assert blamed(detector(), detector(fused=True)) == []
    assert blamed(detector(), detector(w3=scaled(-1))) == [["/layers.3/MatMul"]]


def test_both_values_of_a_flag_are_tried_and_an_output_may_come_twice():
    def flagged(else_op):
        ops = {"then_branch": "Neg", "else_branch": else_op}
        arms = {name: graph([node(op, "x", name)], [], [value(name, None)]) for name, op in ops.items()}
        return model([node("If", "c", "y", name="if", **arms)], [*X, value("c", [1], TensorProto.BOOL)], Y * 2)

    report = protodump.diff(flagged("Abs"), flagged("Relu"), fail_on="outputs").report()
    assert "from one cause" in report and "Abs → Relu in if:else_branch" in report and "c as false" in report
