"""A weight is followed through what tools do to it, and a bug on the way shows.

Each harmless twin is first run against its original, so the right answer comes from a runtime and not from protodump.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import protodump
from benchmarks.optimizing import OPTIMIZERS
from tests.support.building import found, model, node, noise, save_with_side_file, tf_graph, value, verdict
from tests.support.running import cli

MICROSOFT = "com.microsoft"
ANY = [value("y", None)]


def built(nodes, shape=(3, 8), **tensors):
    message = model(nodes, [value("x", shape)], ANY, **{name: np.asarray(each) for name, each in tensors.items()})
    message.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    return message


def output_of(message):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(message.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {"x": noise(*session.get_inputs()[0].shape, seed=99)})[0]


def weight_changes(old, new):
    report = protodump.diff(old, new).to_dict()
    assert [each for each in report["not_compared"] if each["category"] == "weights"] == []
    return [each for each in report["changes"] if each["category"] == "weights"]


def assert_harmless(old, new, says):
    np.testing.assert_allclose(output_of(old), output_of(new), rtol=1e-4, atol=1e-4)
    assert weight_changes(old, new) == weight_changes(new, old) == []
    assert not [
        each
        for each in found(old, new)
        if each["kind"] == "removed" and re.match(r"float32\[\d", each.get("before", ""))
    ]
    assert says in protodump.diff(old, new).report(width=200)


def assert_harmful(old, new, *names):
    assert not np.allclose(output_of(old), output_of(new), rtol=1e-5, atol=1e-5)
    changes = weight_changes(old, new)
    assert sorted(each["old"]["name"] for each in changes) == sorted(names)
    assert verdict(new, old, fail_on="weights") == "different"
    return changes


def moved(values, index, amount=0.5):
    values = values.copy()
    values[index] += amount
    return values


W, K, V, B = noise(8, 8), noise(8, 8, seed=1), noise(8, 8, seed=2), noise(8, seed=3)
PRODUCT = [node("MatMul", "x w", "y")]


@pytest.mark.parametrize(
    "nodes", [[node("Transpose", "w", "t"), node("MatMul", "x t", "y")], [node("Gemm", "x w", "y", transB=1)]]
)
def test_a_transposition_must_be_accounted_for(nodes):
    old = built(nodes, w=W)
    assert_harmless(old, built(PRODUCT, w=W.T), "1 weight transposed, equal")
    (forgotten,) = assert_harmful(old, built(PRODUCT, w=W), "w")
    assert forgotten["explanation"]["cause"] == "transposed" and forgotten["delta"]["relative_l2"] > 1
    (edited,) = assert_harmful(old, built(PRODUCT, w=moved(W, (2, 5)).T), "w")
    assert edited["delta"]["max_at"] == [2, 5]


def test_a_node_that_stays_may_account_for_it_too():
    old = built([node("Gemm", "x w", "y", transB=1)], w=W)
    assert_harmless(old, built([node("Gemm", "x w", "y")], w=W.T), "transposed")


def test_a_chain_of_constant_nodes():
    nodes = [node("Slice", "a from to", "s"), node("Reshape", "b sizes", "r"), node("Concat", "s r", "c", axis=0)]
    nodes += [node("Cast", "c", "f", to=TensorProto.FLOAT), node("Mul", "f half", "w"), *PRODUCT]
    a, b = noise(9, 8).astype(np.float16), noise(16, seed=1).astype(np.float16)
    old = built(nodes, a=a, b=b, half=np.float32(0.3), sizes=[2, 8], to=[7], **{"from": [1]})
    result = np.concatenate([a[1:7], b.reshape(2, 8)]).astype(np.float32) * np.float32(0.3)
    np.testing.assert_allclose(output_of(old), output_of(built(PRODUCT, w=result)), rtol=1e-5)
    assert weight_changes(old, built(PRODUCT, w=result)) == []
    (change,) = weight_changes(old, built(PRODUCT, w=moved(result, (7, 1))))
    assert (change["old"]["name"], change["delta"]["max_at"]) == ("b", [9])


def test_weight_normalization():
    nodes = [node("ReduceL2", "v axes", "n"), node("Div", "v n", "d"), node("Mul", "d g", "w"), *PRODUCT]
    old, result = built(nodes, v=W, g=B[None], axes=[0]), W / np.linalg.norm(W, axis=0) * B
    assert_harmless(old, built(PRODUCT, w=result), "2 weights worked out ahead into 1")
    assert_harmful(old, built(PRODUCT, w=moved(result, (1, 1))), "v")


def attention(q=W, k=K, v=V):
    nodes = [node("MatMul", f"x {name}", f"{name}1") for name in "qkv"]
    nodes += [node("Add", f"{name}1 {name}.bias", f"{name}2") for name in "qkv"]
    nodes += [node("Transpose", "k2", "t", perm=[0, 2, 1]), node("MatMul", "q2 t", "s"), node("Mul", "s scale", "m")]
    nodes += [node("Softmax", "m", "p"), node("MatMul", "p v2", "y")]
    biases = {f"{name}.bias": noise(8, seed=at) for at, name in enumerate("qkv")}
    return built(nodes, (2, 3, 8), q=q, k=k, v=v, scale=np.float32(8**-0.5), **biases)


def fused_attention(*parts):
    nodes = [node("Attention", "x qkv b", "y", domain=MICROSOFT, num_heads=1)]
    return built(nodes, (2, 3, 8), qkv=np.hstack(parts), b=np.hstack([noise(8, seed=at) for at in range(3)]))


def test_joined_for_a_fused_attention():
    assert_harmless(attention(), fused_attention(W, K, V), "6 weights joined into 2, all equal")
    assert "2 weights split into 6" in str(protodump.diff(fused_attention(W, K, V), attention()))
    (edited,) = assert_harmful(attention(), fused_attention(W, K, moved(V, (3, 6))), "v")
    assert (edited["delta"]["max_at"], edited["followed"]) == ([3, 6], "joined")
    traded = assert_harmful(attention(), fused_attention(W, V, K), "k", "v")
    assert {each["explanation"]["cause"] for each in traded} == {"traded"}
    assert_harmful(attention(), fused_attention(0 * W, 0 * K, 0 * V), "q", "k", "v")
    assert_harmful(attention(), fused_attention(W, K.T, V), "k")


def test_joined_and_split_again():
    rest = [node("Sigmoid", "g", "s"), node("Tanh", "u", "t"), node("Sub", "s t", "y")]
    old = built([node("MatMul", "x gate", "g"), node("MatMul", "x up", "u"), *rest], gate=W, up=K)

    def joined(outputs, *parts):
        nodes = [node("MatMul", "x w", "both"), node("Split", "both", outputs, axis=1, num_outputs=2), *rest]
        return built(nodes, w=np.hstack(parts))

    assert_harmless(old, joined("g u", W, K), "2 weights joined into 1")
    assert_harmless(old, joined("u g", K, W), "2 weights joined into 1")
    assert_harmful(old, joined("g u", K, W), "gate", "up")


IMAGE = (1, 4, 5, 5)
KERNEL, BIAS = noise(6, 4, 3, 3), noise(6, seed=1)
NORM = {
    "scale": noise(6, seed=2),
    "shift": noise(6, seed=3),
    "mean": noise(6, seed=4),
    "var": noise(6, seed=5) ** 2 + 0.1,
}
NORMED = [node("Conv", "x w b", "c"), node("BatchNormalization", "c scale shift mean var", "n"), node("Relu", "n", "y")]


def folded_conv(epsilon=1e-5, edit=lambda w, b: (w, b)):
    factor = NORM["scale"] / np.sqrt(NORM["var"] + np.float32(epsilon))
    w, b = edit(KERNEL * factor[:, None, None, None], (BIAS - NORM["mean"]) * factor + NORM["shift"])
    return built([node("Conv", "x w2 b2", "c"), node("Relu", "c", "y")], IMAGE, w2=w, b2=b)


def test_a_folded_batch_norm():
    old = built(NORMED, IMAGE, w=KERNEL, b=BIAS, **NORM)
    assert_harmless(old, folded_conv(), "6 weights folded into 2, all equal up to rounding")
    assert "BatchNormalization folded into the weights" in str(protodump.diff(old, folded_conv()))
    assert_harmful(old, folded_conv(1e-3), "w", "b")
    (change,) = assert_harmful(old, folded_conv(edit=lambda w, b: (moved(w, (3, 2, 1, 1)), b)), "w")
    assert change["delta"]["max_at"] == [3, 2, 1, 1]
    assert_harmful(old, folded_conv(edit=lambda w, b: (0 * w, b)), "w")


@pytest.mark.parametrize("edit", [lambda w, b: (KERNEL, b), lambda w, b: (w, BIAS)], ids=["kernel", "bias"])
def test_half_a_fold_does_not_pass(edit):
    old = built(NORMED, IMAGE, w=KERNEL, b=BIAS, **NORM)
    assert len(weight_changes(old, folded_conv(edit=edit))) == 1


def test_a_batch_norm_that_is_only_removed_is_structure():
    old, new = built(NORMED, IMAGE, w=KERNEL, b=BIAS, **NORM), folded_conv(edit=lambda *_: (KERNEL, BIAS))
    assert {each["category"] for each in found(old, new)} == {"structure"} and weight_changes(old, new) == []


def test_a_batch_norm_that_becomes_a_mul_and_an_add():
    factor = NORM["scale"] / np.sqrt(NORM["var"] + np.float32(1e-5))
    lists = {"m": factor[:, None, None], "a": (NORM["shift"] - NORM["mean"] * factor)[:, None, None]}
    nodes = [NORMED[0], node("Mul", "c m", "p"), node("Add", "p a", "n"), NORMED[2]]
    assert_harmless(
        built(NORMED, IMAGE, w=KERNEL, b=BIAS, **NORM), built(nodes, IMAGE, w=KERNEL, b=BIAS, **lists), "folded"
    )


def test_a_mul_and_an_add_on_either_side_of_a_matrix():
    after = [node("MatMul", "x w", "p"), node("Mul", "p m", "q"), node("Add", "q a", "y")]
    before = [node("Mul", "x m", "p"), node("Add", "p a", "q"), node("MatMul", "q w", "y")]
    gemm, lists = [node("Gemm", "x w2 b2", "y")], {"m": K[0], "a": B}
    assert_harmless(built(after, w=W, **lists), built(gemm, w2=W * K[0], b2=B), "folded")
    assert_harmless(built(before, w=W, **lists), built(gemm, w2=W * K[0][:, None], b2=B @ W), "folded")
    assert_harmful(built(after, w=W, **lists), built(gemm, w2=W * K[0][:, None], b2=B), "w")


def test_equal_weights_in_each_others_places():
    def norm(first, second):
        return built([node("LayerNormalization", f"x {first} {second}", "y")], g=K[0], b=B)

    nodes = [node("MeanVarianceNormalization", "x", "n", axes=[1]), node("Mul", "n g", "m"), node("Add", "m b", "y")]
    old = built(nodes, g=K[0], b=B)
    assert_harmless(old, norm("g", "b"), "No weight changed")
    assert_harmful(old, norm("b", "g"), "g", "b")


def test_layers_in_each_others_places():
    def stack(op, first, second):
        attributes = {"domain": MICROSOFT, "activation": "Relu"} if op == "FusedGemm" else {}
        steps = [node(op, "x a", "p", **attributes), node("Relu", "p", "h"), node(op, "h b", "q", **attributes)]
        fused = [steps[0], node(op, "p b", "y", **attributes)]
        return built(fused if attributes else [*steps, node("Relu", "q", "y")], a=first, b=second)

    assert_harmless(stack("MatMul", W, K), stack("FusedGemm", W, K), "2 × MatMul, Relu → FusedGemm")
    assert_harmful(stack("MatMul", W, K), stack("FusedGemm", K, W), "a", "b")


def test_branches_in_each_others_places():
    def branches(op, first, second):
        nodes = [node(op, "x a", "p"), node(op, "x b", "q"), node("Sigmoid", "p", "s"), node("Tanh", "q", "t")]
        return built([*nodes, node("Sub", "s t", "y")], a=first, b=second)

    assert_harmless(branches("MatMul", W, K), branches("Gemm", W, K), "No weight changed")
    assert_harmful(branches("MatMul", W, K), branches("Gemm", K, W), "a", "b")


def packed_cases():
    octets = np.random.default_rng(0).integers(0, 256, 4096, np.uint8)
    scales = np.abs(noise(64)) + 0.1
    for bits, has_zero in ((4, False), (4, True), (8, False), (8, True), (2, False)):
        tensors = {"q": octets[: 6 * 3 * 2 * bits].reshape(6, 3, 2 * bits), "s": scales[:18]}
        tensors |= {"z": octets[-6 * -(-3 * bits // 8) :]} if has_zero else {}
        attributes = {"K": 40, "N": 6, "bits": bits, "block_size": 16}
        yield pytest.param("MatMulNBits", tensors, attributes, id=f"{bits} bits, zero point {has_zero}")
    for kind in (0, 1):
        attributes = {"K": 40, "N": 6, "block_size": 16, "quant_type": kind}
        yield pytest.param("MatMulBnb4", {"q": octets[:120], "s": scales[:15]}, attributes, id=f"bitsandbytes {kind}")


@pytest.mark.parametrize(("op", "tensors", "attributes"), list(packed_cases()))
def test_packed_weights_have_the_runtimes_values(op, tensors, attributes):
    import onnxruntime

    new = built([node(op, " ".join(["x", *tensors]), "y", domain=MICROSOFT, **attributes)], (40, 40), **tensors)
    session = onnxruntime.InferenceSession(new.SerializeToString(), providers=["CPUExecutionProvider"])
    (real,) = session.run(None, {"x": np.eye(40, dtype=np.float32)})
    (change,) = weight_changes(built(PRODUCT, (40, 40), w=moved(real, (37, 4))), new)
    assert change["delta"]["max_at"] == [37, 4]
    assert change["delta"]["moved_l2"] == pytest.approx(0.5, rel=1e-3)
    assert protodump.diff(new, new).to_dict()["totals"]["new"]["parameters"] == 240


@pytest.mark.parametrize("dtype", [TensorProto.UINT8, TensorProto.INT4])
def test_a_table_quantized_in_blocks(dtype):
    import onnxruntime

    codes = np.random.default_rng(0).integers(-8, 8, (5, 32))
    stored = helper.make_tensor("q", dtype, [5, 32], codes.ravel()) if dtype == TensorProto.INT4 else None
    table = stored or numpy_helper.from_array((codes[:, :16] * 9 % 256).astype(np.uint8), "q")
    ports = [value("x", [5], TensorProto.INT64)], ANY
    gather = node("GatherBlockQuantized", "q x s", "y", domain=MICROSOFT, block_size=16)
    new = model([gather], *ports, q=table, s=noise(5, 2))
    new.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    session = onnxruntime.InferenceSession(new.SerializeToString(), providers=["CPUExecutionProvider"])
    (real,) = session.run(None, {"x": np.arange(5)})
    (change,) = weight_changes(model([node("Gather", "w x", "y")], *ports, w=moved(real, (3, 20))), new)
    assert (change["delta"]["max_at"], change["delta"]["moved_l2"]) == ([3, 20], pytest.approx(0.5, rel=1e-3))


def test_what_cannot_be_followed_is_not_compared():
    new = built([node("Secret", "x blob", "y", domain="vendor")], blob=np.arange(99, dtype=np.uint8))
    result = protodump.diff(built(PRODUCT, w=W), new, fail_on="weights")
    assert result.verdict == "incomplete" and [each.name for each in result.not_compared] == ["w", "blob"]
    assert "No weight changed" not in str(result)
    assert verdict(built(PRODUCT, w=W), built([node("Relu", "x", "y")]), fail_on="weights") == "allowed"


def test_an_unknown_op_is_followed_by_its_values():
    def fused(w):
        return built([node("Fused", "x w2 b2", "y", domain="vendor")], w2=w, b2=B)

    old = built([node("MatMul", "x w", "p"), node("Add", "p b", "y")], w=W, b=B)
    assert weight_changes(old, fused(W)) == weight_changes(old, fused(W.T)) == []
    assert "whose layout is not known" in protodump.diff(old, fused(W.T)).report(width=200)
    assert [each["old"]["name"] for each in weight_changes(old, fused(K))] == ["w"]


def test_weights_whose_values_are_not_there():
    old, new = attention(), fused_attention(W, K, V)
    large = built([node("Transpose", "w", "t"), node("MatMul", "x t", "y")], w=noise(9, 9))
    snapshot = protodump.dump(large, "json").encode()
    assert verdict(snapshot, built(PRODUCT, w=noise(9, 9).T), fail_on="weights") == "incomplete"
    path = save_with_side_file(new, Path("m.onnx"))
    assert verdict(old, path, fail_on="weights") == "allowed"
    Path("m.onnx.data").unlink()
    assert verdict(old, path, fail_on="weights") == "incomplete"


@pytest.mark.parametrize(
    ("cut", "removed"),
    [
        (np.s_[:7], [[0, 7, 12]]),
        (np.s_[:, [0, 1, 2, 6, 7, 9]], [[1, 3, 6], [1, 8, 9]]),
        (np.ix_([0, 1, 5, 6, 7, 8, 9, 10, 11], [1, 2, 3, 4, 5, 6, 7, 9]), [[0, 2, 5], [1, 0, 1], [1, 8, 9]]),
    ],
)
def test_the_kept_part_of_a_resized_weight(cut, removed):
    whole = noise(12, 10)
    old, new = built(PRODUCT, None, w=whole), built(PRODUCT, None, w=whole[cut])
    assert [each["delta"] for each in found(old, new)] == [{"removed": removed, "added": []}]
    assert [each["delta"] for each in found(new, old)] == [{"removed": [], "added": removed}]
    (change,) = weight_changes(old, built(PRODUCT, None, w=moved(whole, (6, 7))[cut]))
    assert (change["delta"]["changed"], change["delta"]["max_at"]) == (1, [6, 7])


def test_a_fold_in_tensorflow():
    def constant(name, values):
        shape = " ".join(f"dim {{ size: {size} }}" for size in values.shape)
        tensor = f"dtype: DT_FLOAT tensor_shape {{ {shape} }} float_val: {values.ravel().tolist()}"
        return f"""node {{ name: "{name}_" op: "Const" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}
            node {{ name: "{name}" op: "Identity" input: "{name}_" }}"""

    def net(weight, scale=None):
        text = 'node { name: "x" op: "Placeholder" } node { name: "p" op: "MatMul" input: ["x", "w"] }' + constant(
            "w", weight
        )
        text += constant("s", scale) + 'node { name: "m" op: "Mul" input: ["p", "s"] }' if scale is not None else ""
        return tf_graph(text + f'node {{ name: "y" op: "Relu" input: "{"p" if scale is None else "m"}" }}')

    assert weight_changes(net(W, B), net(W * B)) == []
    assert [each["delta"]["max_at"] for each in weight_changes(net(W, B), net(moved(W * B, (1, 2))))] == [[1, 2]]


@pytest.mark.parametrize("title", OPTIMIZERS)
def test_real_optimizers(title):
    def net(kernel):
        nodes = [*NORMED[:2], node("Mul", "n m", "p"), node("Relu", "p", "r"), node("Flatten", "r", "f")]
        nodes += [node("Transpose", "head", "t"), node("MatMul", "f t", "h"), node("Add", "h a", "y")]
        return built(nodes, IMAGE, w=kernel, b=BIAS, m=noise(6, 1, 1), head=noise(8, 54), a=B, **NORM)

    for name, kernel in (("old", KERNEL), ("edited", moved(KERNEL, (5, 3, 2, 0)))):
        onnx.save(net(kernel), f"{name}.onnx")
        OPTIMIZERS[title](f"{name}.onnx", f"{name}.new.onnx")
    assert (
        "folded" in str(protodump.diff("old.onnx", "old.new.onnx")) and weight_changes("old.onnx", "old.new.onnx") == []
    )
    assert [each["delta"]["max_at"] for each in weight_changes("old.onnx", "edited.new.onnx")] == [[5, 3, 2, 0]]


@pytest.mark.external
def test_fused_minilm(hub):
    from benchmarks.optimizing import fuse_minilm

    fuse_minilm(hub("minilm"), "fused.onnx")
    result = protodump.diff(hub("minilm"), "fused.onnx", fail_on="weights")
    assert (result.exit_code, result.not_compared) == (0, [])
    assert len(str(result).splitlines()) <= 25 and "36 weights joined into 12, all equal" in str(result)
    rewrites = {
        g["summary"].split()[-1]: g["count"]
        for g in result.to_dict()["groups"]
        if g["category"] == "structure" and "minor" not in g
    }
    assert rewrites == {"EmbedLayerNormalization": 1, "Attention": 6, "SkipLayerNormalization": 12, "BiasGelu": 6}
    edited = onnx.load("fused.onnx")
    tensor = next(each for each in edited.graph.initializer if each.name == "Attention_3_qkv_weight")
    tensor.CopyFrom(numpy_helper.from_array(0 * numpy_helper.to_array(tensor), tensor.name))
    onnx.save(edited, "fused.onnx")
    done = cli("diff", hub("minilm"), "fused.onnx", "--fail-on", "weights")
    assert done.returncode == 1 and "layer.3/attention/self/query" in done.out.splitlines()[4]


def batch_norm(data, out, channels, seed=None):
    """Without a seed, as it is before training."""
    names = [f"{out}_{each}" for each in ("scale", "shift", "mean", "variance")]
    values = [np.full(channels, each, np.float32) for each in (1, 0, 0, 1)]
    if seed is not None:
        values = [np.abs(noise(channels, seed=seed + at)) + 0.5 for at in range(4)]
    scale, shift, mean, variance = values
    factor = scale / np.sqrt(variance + np.float32(1e-5))
    made = node("BatchNormalization", " ".join([data, *names]), out)
    return made, dict(zip(names, values, strict=True)), factor, shift - mean * factor


IMAGE = (1, 4, 5, 5)


def test_a_fold_into_a_grouped_transposed_convolution():
    kernel, (norm, tensors, factor, shift) = noise(4, 3, 2, 2), batch_norm("c", "y", 6, seed=5)
    old = built([node("ConvTranspose", "x w", "c", group=2), norm], IMAGE, w=kernel, **tensors)
    folded = (kernel.reshape(2, 2, 3, 2, 2) * factor.reshape(2, 1, 3, 1, 1)).reshape(kernel.shape)
    nodes = [node("ConvTranspose", "x f b", "y", group=2)]
    assert_harmless(old, built(nodes, IMAGE, f=folded, b=shift), "folded into 2")
    assert_harmful(old, built(nodes, IMAGE, f=moved(folded, (3, 1, 0, 0)), b=shift), "w")


def test_a_fold_under_a_bias_of_zeros_that_the_exporter_works_out():
    kernel, (norm, tensors, factor, shift) = noise(6, 4, 1, 1), batch_norm("c", "y", 6, seed=5)
    zeros = [node("Shape", "w", "size", end=1), node("CastLike", "zero x", "z"), node("Expand", "z size", "b")]
    old = built([*zeros, node("Conv", "x w b", "c"), norm], IMAGE, w=kernel, zero=np.float32(0), **tensors)
    folded, nodes = kernel * factor.reshape(6, 1, 1, 1), [node("Conv", "x f b", "y")]
    assert_harmless(old, built(nodes, IMAGE, f=folded, b=shift), "folded into 2")
    assert_harmful(old, built(nodes, IMAGE, f=moved(folded, (3, 1, 0, 0)), b=shift), "w")


@pytest.mark.parametrize("seed", range(6))
def test_a_norm_that_barely_does_anything_is_folded_only_once(seed):
    first, second = noise(8, 4, 1, 1, seed=seed), noise(8, 8, 1, 1, seed=seed + 10) * 1e-3 + 1e-3 * (seed % 2)
    (one, ones, factor, zeros), (two, twos, _, _) = batch_norm("c", "n", 8), batch_norm("d", "y", 8)
    old = built(
        [node("Conv", "x v", "c"), one, node("Conv", "n w", "d"), two], IMAGE, v=first, w=second, **ones, **twos
    )
    nodes = [node("Conv", "x f a", "c"), node("Conv", "c g b", "y")]
    assert_harmless(old, built(nodes, IMAGE, f=first * factor[0], g=second * factor[0], a=zeros, b=zeros), "folded")


def test_slices_at_places_that_are_worked_out():
    sizes = {"zero": [0], "two": [2], "half": np.zeros(4, np.int64)}
    cuts = [node("Shape", "half", "mid"), node("Mul", "mid two", "end")]
    cuts += [node("Slice", "w zero mid", "top"), node("Slice", "w mid end", "bottom")]
    old = built([*cuts, node("Concat", "bottom top", "t", axis=0), node("MatMul", "x t", "y")], w=W, **sizes)
    rolled, nodes = np.roll(W, 4, 0), [node("MatMul", "x r", "y")]
    assert weight_changes(old, built(nodes, r=rolled)) == []
    (edited,) = assert_harmful(old, built(nodes, r=moved(rolled, (1, 2))), "w")
    assert edited["delta"]["max_at"] == [5, 2]


def test_an_edit_that_quantizing_hides_is_still_a_change():
    def quantizing(zero_point):
        nodes = [node("QuantizeLinear", f"w s {zero_point}", "q"), node("DequantizeLinear", f"q s {zero_point}", "d")]
        return [*nodes, node("MatMul", "x d", "y")]

    scales = {"s": np.float32(1), "z": np.int8(0)}
    old = built([node("Identity", "z", "i"), *quantizing("i")], w=np.rint(W), **scales)
    (edited,) = weight_changes(old, built(quantizing("z"), w=moved(np.rint(W), (1, 2), 0.25), **scales))
    assert edited["delta"]["max_at"] == [1, 2]


def test_a_changed_weight_among_nodes_that_pair_crosswise():
    old = [node("Sqrt", "x", "s"), node("Div", "one s", "r"), node("Mul", "x r", "n"), node("Mul", "w n", "y")]
    new = [node("Sqrt", "x", "s"), node("Div", "x s", "r"), node("Mul", "v r", "y")]
    old, new = built(old, w=B, one=np.float32(1)), built(new, v=np.zeros(8, np.float32))
    assert verdict(old, new, fail_on="weights") in ("different", "incomplete")
