"""The weights of a GGUF file against those of its source."""

import json

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import protodump
from tests.support import conversions
from tests.support import weight_files as writing
from tests.support.building import model, node
from tests.support.conversions import HEADS, KV_HEADS, MAKERS, ROWS, WIDTH, decoder, permuted, with_bpe
from tests.support.running import cli, refusal


def said(found):
    return " ".join(str(found).split())


def changed(found):
    return sorted(change.old["name"] for change in found.changes)


@pytest.mark.parametrize("make", MAKERS)
def test_a_right_conversion_passes_either_way_round(make, tmp_path):
    folder, file = make().save(tmp_path)
    for sides in ((folder, file), (file, folder), (folder / "model.safetensors", file)):
        found = protodump.diff(*sides)
        assert (found.verdict, found.changes, found.to_dict()["across"]["left_over"]) == ("allowed", [], []), str(found)
    assert found.to_dict()["across"]["checked"] == ["weights"]


def _q8(values):
    return 8, values.shape, gguf.quantize(values, gguf.GGMLQuantizationType.Q8_0).tobytes()


_Q, _K = "model.layers.1.self_attn.q_proj.weight", "model.layers.1.self_attn.k_proj.weight"
SLIPS = [
    (decoder, _Q, "blk.1.attn_q.weight", lambda values: values, "not permuted"),
    (decoder, _Q, "blk.1.attn_q.weight", _q8, "not permuted"),
    (decoder, _K, "blk.1.attn_k.weight", lambda values: permuted(values, HEADS), "as many heads as Q"),
    (conversions.qwen2, _K, "blk.1.attn_k.weight", lambda values: permuted(values, KV_HEADS), "qwen2 does not want"),
    (conversions.qwen2, _Q, "blk.1.attn_q.weight", np.transpose, "transposed"),
    (conversions.gemma, "model.norm.weight", "output_norm.weight", lambda values: values, "not shifted by 1"),
    (conversions.gemma, "model.norm.weight", "output_norm.weight", lambda values: values + 2, "by 1 twice"),
    (decoder, "model.norm.weight", "output_norm.weight", lambda values: values + 1, "llama does not want"),
    (conversions.gpt2, "h.0.attn.c_proj.weight", "blk.0.attn_output.weight", lambda values: values, "not transposed"),
    (conversions.mamba, "backbone.layers.0.mixer.A_log", "blk.0.ssm_a", lambda values: values, "not turned into -exp"),
    (
        conversions.bloom,
        "transformer.h.0.self_attention.query_key_value.weight",
        "blk.0.attn_qkv.weight",
        lambda values: values,
        "still alternate by head",
    ),
    (
        conversions.qwen35,
        "model.language_model.layers.0.linear_attn.out_proj.weight",
        "blk.0.ssm_out.weight",
        lambda values: values,
        "value heads are not reordered",
    ),
]


@pytest.mark.parametrize(("make", "name", "target", "treat", "words"), SLIPS, ids=[slip[-1] for slip in SLIPS])
def test_a_slip_is_named(make, name, target, treat, words, tmp_path):
    made = make()
    made.tensors[target] = treat(made.source[name])
    found = made.diff(tmp_path, max_error="rounding")
    assert (found.verdict, changed(found)) == ("different", [name])
    assert words in found.changes[0].explanation["how"]
    assert words in said(protodump.diff(*reversed(made.save(tmp_path))))


@pytest.mark.parametrize("store", [np.asarray, _q8])
def test_traded_experts_are_named_each_by_itself(store, tmp_path):
    made = conversions.mixtral()
    made.tensors["blk.1.ffn_up_exps.weight"] = store(made.tensors["blk.1.ffn_up_exps.weight"][[2, 1, 0]])
    found = made.diff(tmp_path, max_error="rounding")
    assert changed(found) == [f"model.layers.1.block_sparse_moe.experts.{at}.w3.weight" for at in (0, 2)]
    assert "experts 0 and 2 traded places" in said(found)


def test_traded_experts_of_a_fused_source(tmp_path):
    made = conversions.fused_experts()
    made.tensors["blk.0.ffn_down_exps.weight"] = made.tensors["blk.0.ffn_down_exps.weight"][[0, 2, 1]]
    assert "experts 1 and 2 traded places" in said(made.diff(tmp_path))


@pytest.mark.parametrize("kept", [[0, 1], [0, 1, 2, 2]])
def test_a_stack_of_another_height_fails(kept, tmp_path):
    made = conversions.mixtral()
    made.tensors["blk.0.ffn_up_exps.weight"] = made.tensors["blk.0.ffn_up_exps.weight"][kept]
    found = made.diff(tmp_path)
    assert found.verdict == "different" and f"[3,48,32] → [{len(kept)},48,32]" in said(found)


def test_a_tied_output_may_be_on_either_side(tmp_path):
    made = decoder(is_tied=True)
    made.tensors["output.weight"] = made.tensors["token_embd.weight"]
    assert made.diff(tmp_path).exit_code == 0
    made.tensors["output.weight"] = -made.tensors["token_embd.weight"]
    assert made.diff(tmp_path).exit_code == 1
    del made.tensors["output.weight"]
    made.source["lm_head.weight"] = made.source["model.embed_tokens.weight"]
    assert made.diff(tmp_path).exit_code == 0


@pytest.mark.parametrize(("filler", "exit_code"), [(0, 0), (0.5, 1)])
def test_padding_must_be_zeros(filler, exit_code, tmp_path):
    made = decoder(is_tied=True)
    made.tensors["token_embd.weight"] = np.pad(
        made.tensors["token_embd.weight"], [(0, 4), (0, 0)], constant_values=filler
    )
    assert made.diff(tmp_path).exit_code == exit_code


@pytest.mark.parametrize(("rows", "exit_code"), [(10, 0), (9, 1)])
def test_gemma_3_may_drop_the_rows_that_no_token_has(rows, exit_code, tmp_path):
    made = with_bpe(conversions.Conversion("gemma3", {}, {}))
    made.tensors["token_embd.weight"] = made.weight("model.embed_tokens.weight", None, ROWS, WIDTH)[:rows]
    made.tokenizer |= {key: made.tokenizer[key][:rows] for key in ("ggml.tokens", "ggml.token_type")}
    assert made.diff(tmp_path).exit_code == exit_code


def test_what_the_converter_rightly_drops_passes(tmp_path):
    made = conversions.bert()
    for name in ("bert.pooler.dense.weight", "cls.predictions.transform.dense.weight", "vision_tower.proj.weight"):
        made.weight(name, None, WIDTH, WIDTH)
    assert made.diff(tmp_path).verdict == "allowed"


def test_metas_own_checkpoint_is_not_permuted(tmp_path):
    made = conversions.Conversion("llama", {}, {"attention.head_count": HEADS, "rope.freq_base": 5e5})
    values = made.weight("layers.0.attention.wq.weight", "blk.0.attn_q.weight", WIDTH, WIDTH)
    made.files["params.json"] = {"n_heads": HEADS, "rope_theta": 5e5}
    assert made.diff(tmp_path).verdict == "allowed"
    assert protodump.diff(writing.pytorch(made.source), made.gguf()).verdict == "allowed"
    made.tensors["blk.0.attn_q.weight"] = permuted(values, HEADS)
    made.keys["rope.freq_base"] = 1e4
    assert "1 setting differs; 1 weight differs" in said(made.diff(tmp_path))


def test_a_half_precision_source_is_shifted_in_its_own_precision(tmp_path):
    made = conversions.gemma()
    made.source["model.norm.weight"] = scale = made.source["model.norm.weight"].astype(np.float16)
    for shifted in (scale + np.float16(1), scale.astype(np.float32) + 1):
        made.tensors["output_norm.weight"] = shifted.astype(np.float32)
        assert made.diff(tmp_path, max_error="rounding").verdict == "allowed"


def test_an_onnx_export_as_the_source():
    made = conversions.Conversion("llama", {}, {"attention.head_count": HEADS})
    values = made.weight("q", "blk.0.attn_q.weight", WIDTH, WIDTH, treat=lambda values: permuted(values, HEADS))
    table = made.weight("table", "token_embd.weight", ROWS, WIDTH)
    head = made.weight("head", "output.weight", ROWS, WIDTH)
    nodes = [
        node("Gather", "model.embed_tokens.weight x", "a", name="/model/embed_tokens/Gather"),
        node("MatMul", "a onnx::MatMul_7", "b", name="/model/layers.0/self_attn/q_proj/MatMul"),
        node("MatMul", "b onnx::MatMul_8", "y", name="/lm_head/MatMul"),
    ]
    for stored, verdict in ((values.T, "allowed"), (values, "different")):
        weights = {"model.embed_tokens.weight": table, "onnx::MatMul_7": stored, "onnx::MatMul_8": head.T}
        found = protodump.diff(model(nodes, **weights), made.gguf())
        assert found.verdict == verdict, str(found)


def test_a_snapshot_never_vouches_for_what_is_rearranged(tmp_path):
    made = decoder()
    made.tensors["blk.1.attn_q.weight"] = made.source[_Q]
    folder, file = made.save(tmp_path)
    (tmp_path / "source.json").write_text(cli("dump", "--style", "json", folder).out)
    found = protodump.diff(tmp_path / "source.json", file)
    assert found.verdict == "incomplete" and _Q in [part.name for part in found.not_compared]


def _without_recipe(made):
    made.architecture = "novel"


def _of_unknown_type(made):
    made.config["model_type"] = "novel"


def _with_unknown_weight(made):
    made.weight("model.layers.0.novel.weight", "blk.0.novel.weight", WIDTH)


@pytest.mark.parametrize("vary", [_without_recipe, _of_unknown_type, _with_unknown_weight])
def test_the_unknown_is_neither_passed_nor_accused(vary, tmp_path):
    for made in (decoder(), decoder(permutes=False)):
        vary(made)
        found = made.diff(tmp_path, max_error="rounding")
        assert (found.verdict, found.changes) == ("incomplete", [])
        assert "novel" in said(found) and "--run" in said(found)


def test_the_keys_of_quantization_fail_nothing(tmp_path):
    tensors = decoder().tensors
    notes = {"general.file_type": 7, "general.quantization_version": 2, "quantize.imatrix.file": "a.dat"}
    assert protodump.diff(writing.gguf(tensors, {"general.file_type": 1}), writing.gguf(tensors, notes)).exit_code == 0

    # Earlier releases kept them with the other keys.
    (tmp_path / "m.gguf").write_bytes(writing.gguf(tensors, notes))
    snapshot = json.loads(protodump.dump(tmp_path / "m.gguf", "json"))
    snapshot["remainder"] = {key: snapshot["notes"].pop(key) for key in notes}
    found = protodump.diff(json.dumps(snapshot).encode(), tmp_path / "m.gguf")
    assert (found.verdict, found.changes) == ("same", [])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:200], "cut short"),
        (lambda whole: whole[:-10], "cut short"),
        (lambda whole: b"", "empty"),
        (lambda whole: bytes(len(whole)), "GGUF"),
        (lambda whole: b"<!DOCTYPE html><html>Sign in</html>", "m.gguf"),
    ],
)
def test_a_damaged_file_is_named(damage, cause, tmp_path):
    folder, file = decoder().save(tmp_path)
    file.write_bytes(damage(file.read_bytes()))
    message = refusal("diff", folder, file)
    assert "m.gguf" in message and cause in message


def _edit_tensors(made, draw):
    tensors = made.tensors
    name = draw(st.sampled_from(sorted(tensors)))
    values = tensors[name] = tensors[name].copy()
    alike = [other for other in tensors if other != name and tensors[other].shape == values.shape]
    edits = ["value", "dropped", "added", "rows"]
    if alike:
        edits.append("swapped")
    if values.ndim > 1:
        edits.append("transposed")
    match draw(st.sampled_from(edits)):
        case "value":
            values.flat[draw(st.integers(0, values.size - 1))] += 0.01
        case "dropped":
            del tensors[name]
        case "added":
            tensors[draw(st.sampled_from(["blk.0.attn_output.bias", "blk.7.attn_norm.weight", "output.bias"]))] = values
        case "rows":
            values[[0, -1]] = values[[-1, 0]]
        case "swapped":
            other = draw(st.sampled_from(alike))
            tensors[name], tensors[other] = tensors[other], values
        case "transposed":
            tensors[name] = values.swapaxes(-1, -2)


def _edit_settings(made, draw):
    key = draw(st.sampled_from(sorted(made.keys)))
    value = made.keys[key]
    made.keys[key] = value[::-1] if isinstance(value, list) else value + max(1, value)


def _edit_tokenizer(made, draw):
    keys, at = with_bpe(made).tokenizer, draw(st.integers(0, len(conversions.TOKENS) - 2))
    tokens = keys["ggml.tokens"]
    match draw(st.sampled_from(["token", "traded", "type", "merge", "eos", "bos", "template"])):
        case "token":
            tokens[at] += "x"
        case "traded":
            tokens[at], tokens[at + 1] = tokens[at + 1], tokens[at]
        case "type":
            keys["ggml.token_type"][at] = 4 - keys["ggml.token_type"][at]
        case "merge":
            del keys["ggml.merges"][at % 3]
        case "eos":
            keys["ggml.eos_token_id"] = at + 2
        case "bos":
            keys["ggml.add_bos_token"] = True
        case "template":
            keys["chat_template"] = " " + keys["chat_template"]


@settings(max_examples=200)
@given(
    st.sampled_from(MAKERS), st.sampled_from([_edit_tensors, _edit_settings, _edit_tokenizer]), st.booleans(), st.data()
)
def test_no_edit_that_changes_what_a_file_computes_passes(tmp_path_factory, make, edit, is_reversed, data):
    made = make()
    edit(made, data.draw)
    folder, file = made.save(tmp_path_factory.mktemp("edited"))
    found = protodump.diff(*((file, folder) if is_reversed else (folder, file)), max_error="rounding")
    assert found.exit_code, str(found)
