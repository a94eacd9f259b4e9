"""Language models are fed text: the same answers, or the layer to blame."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import protodump
from benchmarks.predictions import convert
from protodump.base import limits
from tests.support import conversions
from tests.support.language_models import (
    Q4_0,
    Q8_0,
    TEXT,
    TOKENS,
    export_decoder,
    export_with_cache,
    quantize,
    speaking,
    whole_gpt2,
)
from tests.support.running import cli, need, refusal, run
from tests.support.schemas import SCHEMAS

pytestmark = pytest.mark.usefixtures("llama_cpp", "torch")


@pytest.fixture(autouse=True)
def _text():
    Path("text.txt").write_text(TEXT)


def llama(**options):
    return speaking(conversions.decoder(), **options)


def ran(made, **options):
    """The result, and its run."""
    return reported(made.diff(Path(), **({"fail_on": "outputs", "text": "text.txt"} | options)))


def reported(result):
    report = result.to_dict()
    SCHEMAS["report"].validate(report)
    return result, report["run"]


@pytest.mark.parametrize("number", [None, Q8_0, Q4_0])
@pytest.mark.parametrize(
    "make",
    [conversions.decoder, conversions.gemma, conversions.granite, conversions.mixtral],
)
def test_a_right_conversion_agrees(make, number):
    made = speaking(make())
    result, found = ran(quantize(made, number) if number else made)
    assert (result.exit_code, found["verdict"], found["causes"]) == (0, "agree", []), str(result)
    assert "Tokens and chat template agree" in result.report(width=400)
    if number:
        assert "which rounding explains" in result.report(width=400)
    else:
        assert found["language"]["kl_mean"] < 1e-6 and found["language"]["top1_agreement"] == 1


def test_the_figures_are_those_of_pytorch(torch):
    import transformers

    made = llama(context=128)
    source, _ = made.save(Path("old"))
    for tensors, name in ((made.source, "model.norm.weight"), (made.tensors, "output_norm.weight")):
        tensors[name] = tensors[name] + np.linspace(-0.5, 0.5, 32, dtype=np.float32)
    moved, file = made.save(Path("new"))
    ids = transformers.PreTrainedTokenizerFast.from_pretrained(source)(TEXT, return_tensors="pt").input_ids
    with torch.no_grad():
        old, new = (
            transformers.AutoModelForCausalLM.from_pretrained(folder)(ids).logits[0, :-1].double().log_softmax(1)
            for folder in (source, moved)
        )
    kl = (old.exp() * (old - new)).sum(1)
    for side in (file, moved):
        found = protodump.diff(source, side, run=True, text="text.txt").to_dict()["run"]["language"]
        assert found["tokens"] == len(kl)
        assert (found["kl_mean"], found["kl_p99"]) == pytest.approx(
            (kl.mean().item(), kl.quantile(0.99).item()), rel=1e-3
        )
        assert found["top1_agreement"] == pytest.approx((old.argmax(1) == new.argmax(1)).double().mean().item())
        losses = [torch.nn.functional.nll_loss(chances, ids[0, 1:]) for chances in (old, new)]
        assert list(found["perplexity"].values()) == pytest.approx(list(map(math.exp, losses)), rel=1e-4)


BREAKS = {
    "negated": ("blk.1.ffn_down.weight", np.negative, "model.layers.1.mlp.down_proj"),
    "scaled": ("blk.0.attn_v.weight", lambda values: values * 1.5, "model.layers.0.self_attn.v_proj"),
    "transposed": ("blk.1.attn_output.weight", np.transpose, "model.layers.1.self_attn.o_proj"),
    "zeros": ("blk.0.attn_q.weight", np.zeros_like, "model.layers.0.self_attn.q_proj"),
    "rows reversed": ("blk.1.ffn_up.weight", np.flipud, "model.layers.1.mlp.up_proj"),
    "norm": ("blk.1.ffn_norm.weight", lambda values: values * 1.01, "model.layers.1.post_attention_layernorm"),
    "embeddings": ("token_embd.weight", np.flipud, "model.embed_tokens"),
    "head": ("output.weight", np.flipud, "lm_head"),
    "NaN": ("blk.0.ffn_norm.weight", lambda values: values * np.nan, "model.layers.0.post_attention_layernorm"),
}


@pytest.mark.parametrize("number", [None, Q4_0])
@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_weight_is_blamed(name, number):
    made, (tensor, change, layer) = llama(), BREAKS[name]
    made.tensors[tensor] = np.ascontiguousarray(change(made.tensors[tensor]))
    result, found = ran(quantize(made, number) if number else made)
    assert result.exit_code == 1 and [cause["layer"] for cause in found["causes"]] == [layer], str(result)
    assert any(f"{layer}.weight changed" in detail for detail in found["causes"][0]["details"])


def test_a_fault_in_one_tokens_row_is_found():
    made = llama()
    made.tensors["token_embd.weight"] = made.tensors["token_embd.weight"].copy()
    made.tensors["token_embd.weight"][TOKENS.index("%")] *= -1
    assert ran(made, text=None)[1]["causes"][0]["layer"] == "model.embed_tokens"


@pytest.mark.parametrize("number", [None, Q8_0, Q4_0])
@pytest.mark.parametrize(
    ("key", "value", "layer", "op"),
    [
        ("attention.layer_norm_rms_epsilon", 1e-3, "model.layers.0.input_layernorm", "RMS_NORM"),
        ("rope.freq_base", 5e5, "model.layers.0.self_attn", "ROPE"),
    ],
)
def test_a_wrong_setting_is_not_taken_for_rounding(key, value, layer, op, number):
    made = llama()
    made.keys[key] = value
    result, found = ran(quantize(made, number) if number else made)
    (cause,) = found["causes"]
    assert (result.exit_code, cause["layer"]) == (1, layer) and op in cause["details"][0]
    assert any(f"llama.{key}" in detail for detail in cause["details"])


@pytest.mark.parametrize("number", [None, Q4_0])
def test_a_missing_window_shows_on_a_long_sequence(number):
    made = speaking(conversions.decoder("llama", "mistral"), context=256)
    made.config["sliding_window"] = 150
    result, found = ran(quantize(made, number) if number else made)
    assert result.exit_code == 1 and found["causes"][0]["layer"] == "model.layers.0.self_attn"
    assert found["agrees_up_to"] == 150


@pytest.mark.parametrize("number", [None, Q8_0])
def test_a_wrong_embedding_of_one_late_position(number):
    def result(is_broken):
        made = whole_gpt2(context=128)
        table = made.tensors["position_embd.weight"] = made.tensors["position_embd.weight"].copy()
        if is_broken:
            table[100] *= -3
        return ran(quantize(made, number) if number else made, text=None)

    assert result(is_broken=False)[0].exit_code == 0
    broken, found = result(is_broken=True)
    assert (broken.exit_code, found["causes"][0]["layer"], found["agrees_up_to"]) == (1, "transformer.wpe", 100)


def test_a_window_past_the_longest_trial_is_not_compared():
    made = speaking(conversions.decoder("llama", "mistral"), context=20_000)
    made.config["sliding_window"] = 10_000
    result, found = ran(made)
    assert (found["verdict"], result.verdict) == ("agree", "incomplete") and "over 10,000 tokens" in str(result)


@pytest.mark.parametrize("number", [None, Q4_0])
def test_one_lost_expert(number):
    made = speaking(conversions.mixtral())
    made.tensors["blk.1.ffn_down_exps.weight"][1] = 0
    result, found = ran(quantize(made, number) if number else made)
    (cause,) = found["causes"]
    assert (result.exit_code, cause["layer"]) == (1, "model.layers.1.mlp.experts")
    assert cause["relative_l2"] > cause["explained"]


def test_a_wrong_scale_after_a_quantized_product():
    made = speaking(conversions.granite())
    made.keys["residual_scale"] *= 1.1
    result, found = ran(quantize(made, Q4_0))
    assert result.exit_code == 1 and found["causes"][0]["layer"].startswith("model.layers.0")


def test_a_change_that_the_run_cannot_clear_is_not_compared():
    unused, small = llama(), llama()
    unused.tensors["token_embd.weight"] = unused.tensors["token_embd.weight"].copy()
    unused.tensors["token_embd.weight"][TOKENS.index("%")] = 0
    small.tensors["blk.0.ffn_up.weight"] = small.tensors["blk.0.ffn_up.weight"] * 1.1
    for made, reason in ((unused, "the text may not reach"), (quantize(small, Q4_0), "may hide its effect")):
        result, found = ran(made)
        assert (found["verdict"], result.verdict) == ("agree", "incomplete") and reason in result.report(width=300)


def test_the_last_special_token_is_fed_too():
    made = llama()
    made.tensors["token_embd.weight"] = made.tensors["token_embd.weight"].copy()
    made.tensors["token_embd.weight"][1] = 0
    assert ran(made, text=None)[1]["causes"][0]["layer"] == "model.embed_tokens"


def test_layers_are_ranked_by_their_own_error():
    made = llama()
    coarse = made.tensors.pop("blk.1.attn_v.weight")
    quantize(made, Q8_0).tensors |= quantize(conversions.Conversion("", {}, {}, tensors={"v": coarse}), Q4_0).tensors
    made.tensors["blk.1.attn_v.weight"] = made.tensors.pop("v")
    first, second, *_ = ran(made)[1]["language"]["layers"]
    assert (first["layer"], first["storage"], second["storage"]) == ("model.layers.1.self_attn.v_proj", "Q4_0", "Q8_0")
    assert 0.05 < first["relative_l2"] < 0.12 and second["relative_l2"] < 0.015


def test_either_side_may_be_the_file():
    source, right = llama().save(Path("right"))
    _, coarse = quantize(llama(), Q4_0).save(Path("coarse"))
    made = llama()
    made.tensors["blk.1.ffn_gate.weight"] = -made.tensors["blk.1.ffn_gate.weight"]
    _, broken = made.save(Path("broken"))
    options = {"fail_on": "outputs", "text": "text.txt"}
    for old, new in ((coarse, source), (right, coarse), (coarse, right)):
        assert protodump.diff(old, new, **options).exit_code == 0
    for old, new, layer in ((broken, source, "model.layers.1.mlp.gate_proj"), (coarse, broken, "blk.1.ffn_gate")):
        assert reported(protodump.diff(old, new, **options))[1]["causes"][0]["layer"] == layer


def test_a_file_that_llama_cpp_refuses_is_a_difference():
    made = llama()
    del made.tensors["output_norm.weight"]
    result, found = ran(made)
    assert result.exit_code == 1 and "llama.cpp refuses it (tensor 'output_norm.weight' not found)" in str(result)
    assert "tokens" not in found["language"]
    assert protodump.diff("m.gguf", "source", fail_on="outputs").verdict == "incomplete"


def test_an_assertion_of_llama_cpp_is_a_refusal_too():
    made = llama()
    made.keys |= {"expert_count": 0, "expert_used_count": 2}
    result, _ = ran(made)
    assert result.exit_code == 1 and "n_expert_used" in result.report(width=400)


def test_the_limits_that_a_user_sets():
    made = quantize(llama(), Q4_0)
    found = ran(made)[1]
    kl, error = found["language"]["kl_mean"], found["outputs"][0]["relative_l2"]
    assert [ran(made, run_tolerance=factor * error)[0].exit_code for factor in (0.9, 1.1)] == [1, 0]
    # It asks for a run, and fails whatever else is allowed.
    results = [ran(made, fail_on="none", max_kl=factor * kl)[0] for factor in (0.9, 1.1)]
    assert [result.exit_code for result in results] == [1, 0] and results[0].findings[0].rule == "max-kl"


def test_max_kl_needs_language_models():
    fixtures = Path(protodump.__file__).parent.parent / "fixtures"
    result = protodump.diff(fixtures / "before.onnx", fixtures / "after.onnx", fail_on="none", max_kl=1)
    assert result.verdict == "incomplete" and "not both language models" in result.report(width=300)


def test_a_run_stands_in_for_a_recipe():
    made = speaking(conversions.decoder("internlm2", "llama"))
    assert made.diff(Path()).verdict == "incomplete"
    assert ran(made, fail_on="all", run=True)[0].verdict == "allowed"
    assert ran(made, fail_on="all", run=True, max_error="rounding")[0].verdict == "incomplete"
    made.tensors["blk.1.attn_k.weight"] = -made.tensors["blk.1.attn_k.weight"]
    assert ran(made)[1]["causes"][0]["layer"] == "model.layers.1.self_attn.k_proj"


def test_a_long_text_is_fed_in_turns(monkeypatch):
    Path("text.txt").write_text(TEXT * 5)
    made = quantize(llama(), Q8_0)
    at_once = ran(made)[1]["language"]
    monkeypatch.setattr(limits, "MAX_STORED_LOGITS_BYTES", 1)
    assert ran(made)[1]["language"] == at_once and at_once["tokens"] > 4 * at_once["longest"]


def test_an_onnx_decoder_against_a_folder_and_a_file():
    source, file = llama().save(Path())
    Path("export").mkdir()
    right = export_decoder(source, "export/right.onnx")
    wrong = export_decoder(
        source, "export/wrong.onnx", lambda module: module.model.layers[1].mlp.up_proj.weight.data.neg_()
    )
    for old, new in ((source, right), (right, file), (file, right)):
        result, found = reported(protodump.diff(old, new, fail_on="outputs", text="text.txt"))
        assert result.exit_code == 0 and found["language"]["kl_mean"] < 1e-6, str(result)
        assert "has no tokenizer" in found["notes"][0]
    for old, new in ((source, wrong), (wrong, file)):
        result, found = reported(protodump.diff(old, new, fail_on="outputs", text="text.txt"))
        assert result.exit_code == 1 and "layers.1" in found["causes"][0]["layer"], str(result)
        assert found["causes"][0]["layer"].endswith("up_proj")

    shutil.copy(source / "tokenizer_config.json", "export")
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    del tokenizer["model"]["merges"][-1]
    Path("export/tokenizer.json").write_text(json.dumps(tokenizer))
    result = protodump.diff(source, right, fail_on="outputs", text="text.txt")
    assert result.exit_code == 1 and '"ox" tokenizes differently' in str(result)


def test_an_onnx_decoder_with_a_cache_against_a_file():
    import transformers

    made = speaking(conversions.decoder("llama", "mistral"), context=128)
    source, file = made.save(Path())
    module = transformers.AutoModelForCausalLM.from_pretrained(source, attn_implementation="eager")
    assert protodump.diff(export_with_cache(module, "whole.onnx"), file, fail_on="outputs").exit_code == 0
    module = transformers.AutoModelForCausalLM.from_pretrained(source, attn_implementation="eager", sliding_window=50)
    result, found = reported(protodump.diff(export_with_cache(module, "window.onnx"), file, fail_on="outputs"))
    assert (result.exit_code, found["agrees_up_to"]) == (1, 50) and "layers.0" in found["causes"][0]["layer"]


def test_a_template_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr("protodump.run.language.tokenizing._SECONDS_TO_RENDER", 1)
    made = llama()
    made.tokenizer["chat_template"] = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    result, _ = ran(made)
    assert result.verdict == "incomplete" and "the new chat template failed: it took over 1 s" in result.report(
        width=300
    )


def test_the_text_finds_what_no_trial_of_a_decoder_does():
    made = llama()
    source, _ = made.save(Path())

    def change(module):
        module.model.embed_tokens.weight.data[TOKENS.index("%")] *= -1

    wrong = export_decoder(source, "wrong.onnx", change)
    # With the weights ignored, the trials are not told which row moved.
    Path("text.txt").write_text("About 50% of them.")
    options = {"fail_on": "outputs", "ignore": "weights", "dims": {"size0": 1, "size1": 2}}
    assert protodump.diff(source, wrong, text="text.txt", **options).exit_code == 1


def test_a_model_that_takes_no_text_is_refused():
    _, file = llama().save(Path())
    other = Path(protodump.__file__).parent.parent / "fixtures/before.onnx"
    assert "cannot be run against a GGUF file" in refusal("diff", other, file, "--run")


def test_files_in_git(repo):
    Path("text.txt").write_text(TEXT)
    Path("protodump.toml").write_text('fail-on = "outputs"\ntext = "text.txt"\n')
    Path("m.gguf").write_bytes(llama().gguf())
    for command in (["add", "-A"], ["commit", "-qm", "Add"]):
        run("git", *command)
    Path("m.gguf").write_bytes(quantize(llama(), Q8_0).gguf())
    done = cli("git", "diff", env={"COLUMNS": "400"})
    assert done.returncode == 0 and "which rounding explains" in done.out, done.out + done.err


def test_what_quantized_weights_cost_a_decoder_is_no_cause():
    import onnx

    source, _ = llama().save(Path())
    model = onnx.load(export_decoder(source, "float.onnx"))
    for weight in list(model.graph.initializer):
        if weight.name.startswith("onnx::MatMul"):
            values = onnx.numpy_helper.to_array(weight)
            step = np.float32(np.abs(values).max() / 127)
            parts = {f"{weight.name}_codes": np.rint(values / step).astype(np.int8), f"{weight.name}_step": step}
            model.graph.initializer.extend(onnx.numpy_helper.from_array(np.array(parts[name]), name) for name in parts)
            model.graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", list(parts), [weight.name]))
            model.graph.initializer.remove(weight)
    onnx.save(model, "int8.onnx")
    adding = next(node for node in model.graph.node if node.name.endswith("layers.1/input_layernorm/Add"))
    adding.input[1] = "epsilon"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0.05, np.float32), "epsilon"))
    onnx.save(model, "epsilon.onnx")
    shutil.copy(source / "config.json", ".")
    for old in (source, "float.onnx"):
        result, found = reported(protodump.diff(old, "int8.onnx", fail_on="outputs"))
        assert result.exit_code == 0 and len(found["language"]["layers"]) == 15, str(result)
        result, found = reported(protodump.diff(old, "epsilon.onnx", fail_on="outputs"))
        assert result.exit_code == 1 and found["causes"][0]["layer"].endswith("input_layernorm"), str(result)


@pytest.mark.external
def test_distilgpt2_agrees_with_its_export(hub_folder):
    source = hub_folder("distilgpt2")
    result, found = reported(protodump.diff(source, export_decoder(source, "m.onnx"), run=True, text="text.txt"))
    assert (result.exit_code, found["language"]["top1_agreement"]) == (0, 1), str(result)


@pytest.mark.external
def test_smollm2_agrees_with_its_files(hub_folder):
    source = hub_folder("smollm2")
    convert(source, Path(), need("convert_hf_to_gguf.py"), need("llama-quantize"), ["Q4_K_M"])
    result, found = reported(protodump.diff(source, "f16.gguf", fail_on="outputs"))
    assert result.exit_code == 0 and found["language"]["kl_mean"] < 1e-4, str(result)
    assert "Tokens and chat template agree" in found["summary"]
    assert protodump.diff(source, "Q4_K_M.gguf", fail_on="outputs", text="text.txt").exit_code == 0
