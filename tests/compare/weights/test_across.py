"""Two formats are compared by their weights: a harmless export passes, and a bug in it shows."""

import numpy as np
import pytest
from onnx import numpy_helper

import protodump
from benchmarks.inputs import ROOT
from benchmarks.optimizing import fuse_minilm, zero_one_attention
from tests.support import weight_files as writing
from tests.support.building import model, node, noise, value
from tests.support.running import cli, refusal, strict_json
from tests.support.schemas import SCHEMAS

ROLES = ("q_proj", "k_proj", "v_proj")


def checkpoint(layers=4):
    names = [f"model.layers.{at}.self_attn.{role}.weight" for at in range(layers) for role in ROLES]
    return {name: noise(16, 16, seed=seed) for seed, name in enumerate(names)}


def exported(matrices):
    """As torch.onnx.export has them: transposed, under names that it makes up."""
    nodes = [node("MatMul", f"x{at} onnx::MatMul_{at}", f"x{at + 1}") for at in range(len(matrices))]
    tensors = {f"onnx::MatMul_{at}": each.T for at, each in enumerate(matrices)}
    return model(nodes, [value("x0", None)], [value(f"x{len(nodes)}", None)], **tensors)


def fused(tensors):
    matrices = list(tensors.values())
    return [np.concatenate(matrices[at : at + 3]) for at in range(0, len(matrices), 3)]


def outcome(old, new, **options):
    """The verdict and the names of the weights that differ, which must not depend on the direction."""
    old = writing.safetensors(old) if isinstance(old, dict) else old
    results = [protodump.diff(*sides, **options).to_dict() for sides in ((old, new), (new, old))]
    assert results[0]["verdict"] == results[1]["verdict"]
    SCHEMAS["report"].validate(results[0])
    return results[0]["verdict"], sorted(
        each["old"]["name"] for each in results[0]["changes"] if each["category"] == "weights"
    )


def named(layer, *roles):
    return sorted(f"model.layers.{layer}.self_attn.{role}_proj.weight" for role in roles)


def test_an_export_passes_and_says_what_was_compared():
    export = exported(list(checkpoint().values()))
    assert outcome(checkpoint(), export) == ("allowed", [])
    text = protodump.diff(writing.safetensors(checkpoint()), export).report()
    assert "Only the weights were compared" in text and "All 12 weights are equal (12 transposed)" in text


@pytest.mark.parametrize("bug", [lambda w: w + (np.arange(256).reshape(16, 16) == 200).astype("f"), np.transpose])
def test_a_bug_in_an_export(bug):
    matrices = list(checkpoint().values())
    matrices[7] = bug(matrices[7])
    assert outcome(checkpoint(), exported(matrices)) == ("different", named(2, "k"))


def test_a_weight_that_is_unlike_any_never_passes():
    matrices = list(checkpoint().values())
    matrices[7] = 0 * matrices[7]
    assert outcome(checkpoint(), exported(matrices))[0] == "different"


def test_joins():
    assert outcome(checkpoint(), exported(fused(checkpoint()))) == ("allowed", [])
    for bug, roles in (
        (lambda w: 0 * w, "qkv"),
        (lambda w: np.concatenate([w[:32], 0 * w[32:]]), "v"),
        (lambda w: np.concatenate([w[16:32], w[:16], w[32:]]), "qk"),
    ):
        matrices = fused(checkpoint())
        matrices[1] = bug(matrices[1])
        assert outcome(checkpoint(), exported(matrices)) == ("different", named(1, *roles))


def test_a_lone_join_that_changed_never_passes():
    rest = {f"ffn.{at}.weight": noise(100, 16, seed=50 + at) for at in range(6)}
    export = exported([noise(48, 16, seed=99), *rest.values()])
    assert outcome(checkpoint(1) | rest, export)[0] == "different"


ANGLES = np.arange(40, dtype="f")[:, None] * 100 ** -(np.arange(8, dtype="f") / 8)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("pooler.dense.weight", noise(400, 16, seed=70), "a pooler"),
        ("cls.predictions.bias", noise(30, seed=70), "a pre-training head"),
        ("model.rotary.inv_freq", ANGLES[1], "frequencies"),
        ("model.rotary.cos_cached", np.cos(ANGLES), "a table of positions"),
        ("model.attention.causal", np.tri(9, dtype="f"), "a mask"),
        ("model.position_ids", np.arange(9), "indices"),
        ("model.norm.weight", noise(2, seed=70), None),
        ("model.scale", np.float32(0.3), None),
        ("model.positions.weight", noise(40, 8, seed=70).cumsum(0), None),
        ("lm_head.weight", noise(30, 16, seed=70), None),
    ],
)
def test_only_what_has_a_reason_may_be_left_over(name, values, reason):
    more, export = checkpoint() | {name: values}, exported(list(checkpoint().values()))
    assert outcome(more, export)[0] == ("allowed" if reason else "different")
    text = protodump.diff(writing.safetensors(more), export).report(width=200)
    assert name in text and (reason or f"--ignore-tensor {name}") in text
    assert outcome(more, export, ignore_tensors=name)[0] == "allowed"
    assert outcome(more, export, max_error="rounding", fail_on="none")[0] == ("allowed" if reason else "different")


@pytest.mark.parametrize(
    ("name", "output", "expected"),
    [
        ("lm_head.weight", "last_hidden_state", "allowed"),
        ("cls.predictions.bias", "logits", "different"),
        ("pooler.dense.weight", "pooler_output", "different"),
    ],
)
def test_a_head_may_go_only_with_its_output(name, output, expected):
    export = exported(list(checkpoint().values()))
    export.graph.node[-1].output[0] = export.graph.output[0].name = output
    assert outcome(checkpoint() | {name: noise(30, 16, seed=70)}, export)[0] == expected


def test_a_fresh_pooler_may_go_though_its_zeros_are_found():
    zeros = np.zeros(16, np.float32)
    source = checkpoint() | {"last.bias": zeros, "pooler.dense.weight": noise(16, 16), "pooler.dense.bias": zeros}
    assert outcome(source, exported([*checkpoint().values(), zeros]))[0] == "allowed"


def test_a_fused_attention_wants_q_k_v():
    def attention(order):
        joined = np.concatenate([checkpoint(1)[named(0, role)[0]] for role in order]).T
        return model([node("Attention", "x w", "y", domain="com.microsoft")], w=joined)

    assert outcome(checkpoint(1), attention("qkv")) == ("allowed", [])
    assert outcome(checkpoint(1), attention("qvk")) == ("different", named(0, "k", "v"))
    assert "in the order Q, V, K" in str(protodump.diff(writing.safetensors(checkpoint(1)), attention("qvk")))
    # A plain product may be split again in any order.
    plain = exported([np.concatenate([checkpoint(1)[named(0, role)[0]] for role in "qvk"])])
    assert outcome(checkpoint(1), plain)[0] == "incomplete"


def test_an_lstm_wants_its_own_order_of_gates():
    state = {"rnn.weight_ih_l0": noise(16, 6), "rnn.weight_hh_l0": noise(16, 4, seed=1)}
    for gates, expected in (([0, 3, 1, 2], "allowed"), ([0, 1, 2, 3], "different")):
        w, r = (values.reshape(4, 4, -1)[gates].reshape(1, 16, -1) for values in state.values())
        result = protodump.diff(writing.safetensors(state), model([node("LSTM", "x w r", "y")], w=w, r=r))
        assert result.verdict == expected and ("in PyTorch's order" in str(result)) == (expected == "different")


def test_a_square_matrix_lies_as_its_siblings_do():
    """GPT-2 stores its matrices with a row for each channel that enters."""
    state = {"h.0.attn.c_attn.weight": noise(8, 24), "h.0.attn.c_proj.weight": noise(8, 8, seed=1)}
    first, second = state.values()
    assert outcome(state, exported([first.T, second.T])) == ("allowed", [])
    assert outcome(state, exported([first.T, second])) == ("different", ["h.0.attn.c_proj.weight"])


def test_a_learned_number_may_be_worked_out():
    for number, expected in ((np.exp(np.float32(2.6)), "allowed"), (np.float32(9), "different")):
        export = exported(list(checkpoint().values()))
        export.graph.node.append(node("Mul", "x12 val_1", "y"))
        export.graph.initializer.append(numpy_helper.from_array(number, "val_1"))
        assert outcome(checkpoint() | {"logit_scale": np.float32(2.6)}, export)[0] == expected


def test_two_namesakes_in_each_others_places():
    tensors, (one, other) = checkpoint(), named(1, "q", "k")
    swapped = writing.pytorch(tensors | {one: tensors[other], other: tensors[one]})
    assert outcome(tensors, swapped) == ("different", [one, other])


def test_two_layers_in_each_others_places():
    other = {"0": "1", "1": "0"}
    swapped = {name: checkpoint(2)[name.replace(name[13], other[name[13]])] for name in checkpoint(2)}
    assert outcome(checkpoint(2), writing.pytorch(swapped)) == ("different", sorted(swapped))


def test_a_matrix_that_is_transposed_in_every_layer():
    tensors = checkpoint() | {f"model.layers.{at}.mlp.up.weight": noise(24, 16, seed=40 + at) for at in range(4)}
    turned = {name: each.T if "k_proj" in name else each for name, each in tensors.items()}
    wrong = [name for name in tensors if "k_proj" in name]
    assert outcome(tensors, exported(list(tensors.values()))) == ("allowed", [])
    for new in (
        exported(list(turned.values())),
        writing.pytorch(turned),
        writing.pytorch({f"a.{n}": e for n, e in turned.items()}),
    ):
        assert outcome(tensors, new) == ("different", wrong)
    assert (
        "14"
        in protodump.diff(writing.safetensors(tensors), writing.safetensors(turned)).report().partition("%")[0][-6:]
    )


@pytest.mark.parametrize("layout", [(0, 1, 2, 3), (2, 3, 1, 0)])
def test_a_kernel_with_its_axes_swapped(layout):
    kernels = [noise(8, 4 + 4 * (at > 0), 3, 3, seed=at) for at in range(4)]
    state = {f"conv{at}.weight": each.transpose(layout) for at, each in enumerate(kernels)}
    nodes = [node("Conv", f"x{at} k{at}", f"x{at + 1}") for at in range(4)]
    for order, wrong in (((0, 1, 2, 3), []), ((0, 1, 3, 2), ["conv2.weight"]), ((1, 0, 2, 3), ["conv2.weight"])):
        tensors = {f"k{at}": each.transpose(order) if at == 2 else each for at, each in enumerate(kernels)}
        assert outcome(state, model(nodes, ["x0"], ["x4"], **tensors))[1] == wrong


def test_a_dropped_weight_never_passes():
    matrices = list(checkpoint().values())
    assert outcome(checkpoint(), exported(matrices[:7] + matrices[8:]))[0] == "different"
    for bias, expected in ((noise(16), "different"), (0 * noise(16), "allowed")):
        assert outcome(checkpoint() | {"model.layers.0.self_attn.q_proj.bias": bias}, exported(matrices))[0] == expected


def test_a_table_that_is_cut_short():
    table, export = noise(12, 16, seed=60), exported(list(checkpoint().values()))
    for rows, expected in ((table[:8], "allowed"), (1.01 * table[:8], "different"), (table[4:], "different")):
        new = model([*export.graph.node, node("Add", "x12 t", "y")], ["x0"], t=rows[None])
        new.graph.initializer.extend(export.graph.initializer)
        assert outcome(checkpoint() | {"positions.weight": table}, new)[0] == expected


def test_the_directions_of_a_recurrent_layer():
    state = {"rnn.weight_ih_l0": noise(4, 6), "rnn.weight_ih_l0_reverse": noise(4, 6, seed=1)}
    for step, expected in ((1, "allowed"), (-1, "different")):
        export = model([node("RNN", "x w", "y")], w=np.stack(list(state.values())[::step]))
        assert outcome(state, export)[0] == expected


def test_a_cast_passes_only_if_it_loses_nothing():
    halves = {name: each.astype(np.float16) for name, each in checkpoint().items()}
    assert outcome(halves, exported([each.astype(np.float32) for each in halves.values()])) == ("allowed", [])
    assert outcome(halves, exported(list(checkpoint().values()))) == ("different", sorted(halves))
    assert outcome(halves, exported(list(checkpoint().values())), atol=0.01)[0] == "allowed"


def test_a_gate_without_weights_has_nothing_to_pass_on():
    assert outcome(checkpoint(), exported(list(checkpoint().values())), fail_on="breaking")[0] == "incomplete"


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_a_folded_batch_norm(op):
    kernel, scale, shift, mean = noise(8, 4, 3, 3), *(noise(8, seed=seed) for seed in (1, 2, 3))
    variance = 0.5 + noise(8, seed=4) ** 2
    state = {
        "conv.weight": kernel,
        "bn.weight": scale,
        "bn.bias": shift,
        "bn.running_mean": mean,
        "bn.running_var": variance,
    }
    factor = scale / np.sqrt(variance + np.float32(1e-5))
    for bias, expected in ((shift - mean * factor, "allowed"), (shift - mean * factor + 0.01, "different")):
        # In two groups, the first four channels that enter give the first four that leave.
        spread = factor[:, None] if op == "Conv" else np.repeat(factor.reshape(2, 4), 4, 0)
        export = model([node(op, "x k b", "y", group=2)], k=kernel * spread[..., None, None], b=bias)
        assert outcome(state, export)[0] == expected


@pytest.mark.external
def test_ggufs_permuted_rows():
    def converted(permuted_roles):
        tensors = {}
        for name, each in checkpoint().items():
            layer, role = name.split(".")[2], name.split(".")[4][0]
            # As llama.cpp's converter does it, for two heads.
            rows = each.reshape(2, 2, 4, 16).swapaxes(1, 2).reshape(16, 16) if role in permuted_roles else each
            tensors[f"blk.{layer}.attn_{role}.weight"] = rows
        settings = {"general.architecture": "llama", "llama.block_count": 4, "llama.attention.head_count": 2}
        return writing.gguf(tensors, settings)

    assert outcome(checkpoint(), converted("qk")) == ("allowed", [])
    assert outcome(checkpoint(), converted("q")) == (
        "different",
        [name for name in sorted(checkpoint()) if "k_proj" in name],
    )


def test_tensorflow_against_onnx(tmp_path):
    saved = ROOT / "fixtures/tensorflow/before/saved"
    arrays = {}
    for _, tensor in protodump.load(saved).tensors():
        if tensor.dtype == "float32" and tensor.shape:
            arrays[f"w{len(arrays)}"] = np.array(tensor.values(), np.float32).reshape(tensor.shape).T
    export = model([node("Sum", "x " + " ".join(arrays), "y")], **arrays)
    assert outcome(saved, export) == ("allowed", [])
    assert protodump.diff(ROOT / "fixtures/tensorflow/after/saved", export).exit_code


def test_a_side_without_weights_is_refused(tmp_path):
    (tmp_path / "a.safetensors").write_bytes(writing.safetensors(checkpoint()))
    (tmp_path / "a.onnx").write_bytes(model([node("Relu", "x", "y")]).SerializeToString())
    assert "a.onnx has none" in refusal("diff", "a.safetensors", "a.onnx")


@pytest.mark.parametrize("style", ["markdown", "junit", "github", "html"])
def test_every_report_names_the_weight(style):
    matrices = list(checkpoint().values())
    matrices[7] = 1.01 * matrices[7]
    text = protodump.diff(writing.safetensors(checkpoint()), exported(matrices)).report(style)
    assert "k_proj" in text and "Only the weights were compared" in text


@pytest.mark.external
def test_minilm_against_its_source(hub, tmp_path):
    done = cli("diff", hub("minilm-source"), hub("minilm"), "--format", "json")
    across = strict_json(done.out)["across"]
    assert done.returncode == 0 and across["agreeing"] == {"as stored": 66, "transposed": 36}
    assert {each["name"] for each in across["left_over"]} == {"pooler.dense.weight", "pooler.dense.bias"}
    fuse_minilm(hub("minilm"), tmp_path / "fused.onnx")
    zero_one_attention(tmp_path / "fused.onnx", tmp_path / "zeroed.onnx")
    assert outcome(hub("minilm-source"), tmp_path / "fused.onnx") == ("allowed", [])
    assert len(outcome(hub("minilm-source"), tmp_path / "zeroed.onnx")[1]) == 3
