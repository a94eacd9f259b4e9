"""The settings and the tokenizer of a GGUF file against those of its source's folder."""

import numpy as np
import pytest

import protodump
from protodump.readers.tokenizers.sentencepiece import model_class
from tests.support import conversions
from tests.support.conversions import ROWS, decoder, with_bpe

_LLAMA3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
_YARN = {"type": "yarn", "factor": 4, "original_max_position_embeddings": 16}


def said(found):
    return " ".join(str(found).split())


def edited(mapping, edits):
    return {key: value for key, value in (mapping | edits).items() if value is not None}


def _gemma2():
    made = conversions.Conversion("gemma2", decoder().config, decoder().keys)
    made.weight("model.embed_tokens.weight", "token_embd.weight", ROWS, 32)
    made.config |= {"model_type": "gemma2", "query_pre_attn_scalar": 8, "sliding_window": 16}
    made.keys["attention.sliding_window"] = 16
    return made


SETTINGS = [
    (decoder, {}, {"rope.freq_base": 1e4}, "rope base: rope_theta is 1,000,000, and llama.rope.freq_base is 10,000"),
    (decoder, {}, {"rope.freq_base": None}, "llama.rope.freq_base is missing, which means 10,000"),
    (decoder, {"rope_theta": None}, {}, "rope_theta is 10,000, and llama.rope.freq_base is 1,000,000"),
    (decoder, {}, {"block_count": 1}, "layers: num_hidden_layers is 2, and llama.block_count is 1"),
    (decoder, {}, {"attention.head_count_kv": None}, "llama.attention.head_count_kv is missing, which means 4"),
    (decoder, {}, {"context_length": None}, "max_position_embeddings is 64, and llama.context_length is missing"),
    (decoder, {}, {"rope.dimension_count": 4}, "rotated size"),
    (decoder, {}, {"rope.scaling.factor": 2.0}, "rope scaling"),
    (decoder, {}, {"attention.causal": False}, "causal attention"),
    (decoder, {"rope_scaling": _YARN}, {"rope.scaling.factor": 4.0}, 'rope_type is "yarn"'),
    (decoder, {"rope_scaling": _LLAMA3}, {}, "rope_freqs.weight is missing"),
    (decoder, {"hidden_act": "gelu"}, {}, 'hidden_act is "gelu", and llama.cpp\'s for llama is "silu"'),
    (decoder, {"model_type": "mistral", "sliding_window": 16}, {}, "llama.attention.sliding_window is missing"),
    (decoder, {"model_type": "qwen2"}, {}, 'model_type is "qwen2", and general.architecture is "llama"'),
    (conversions.granite, {}, {"residual_scale": None}, "residual_multiplier is 0.22"),
    (conversions.fused_experts, {"norm_topk_prob": False}, {}, "norm_topk_prob is false"),
    (conversions.qwen35, {"layer_types": ["linear_attention", "full_attention"]}, {}, "layers of linear attention"),
    (_gemma2, {"final_logit_softcapping": 20}, {}, "final_logit_softcapping is missing, which means 30"),
    (_gemma2, {"query_pre_attn_scalar": 16}, {}, "scale of the queries"),
    (_gemma2, {"layer_types": ["full_attention", "sliding_attention"]}, {}, "sliding layers"),
]


@pytest.mark.parametrize(("make", "config", "keys", "words"), SETTINGS, ids=[row[-1] for row in SETTINGS])
def test_a_setting_that_differs_is_named_by_both_keys(make, config, keys, words, tmp_path):
    made = make()
    assert made.diff(tmp_path).verdict == "allowed"
    made.config, made.keys = edited(made.config, config), edited(made.keys, keys)
    found = made.diff(tmp_path, max_error="rounding")
    assert found.verdict == "different" and words in said(found)


def test_a_setting_in_json_and_in_patterns(tmp_path):
    made = decoder()
    made.keys["context_length"] = 32
    (change,) = protodump.diff(*reversed(made.save(tmp_path))).to_dict()["changes"]
    assert (change["before"], change["after"]) == (32, 64)
    assert change["delta"] == {"names": ["llama.context_length", "max_position_embeddings"]}
    assert made.diff(tmp_path, ignore_properties="llama.context_length").exit_code == 0


def test_settings_that_change_nothing_pass(tmp_path):
    made = decoder()
    made.config |= {"model_type": "mistral", "sliding_window": 64, "rope_scaling": {"type": "dynamic", "factor": 2}}
    made.keys |= {"rope.scaling.type": "none", "rope.scaling.factor": 4.0, "attention.head_count": [4, 4]}
    assert made.diff(tmp_path).verdict == "allowed"


def test_llama_3s_rope_factors(tmp_path):
    made = decoder()
    made.config["rope_scaling"] = _LLAMA3 | {"original_max_position_embeddings": 512}
    # The plain frequencies over those that transformers works out for this configuration.
    made.tensors["rope_freqs.weight"] = np.float32([1, 1.709646, 8, 8])
    assert made.diff(tmp_path).verdict == "allowed"
    made.tensors["rope_freqs.weight"][1] = 1.7
    assert made.diff(tmp_path).verdict == "different"


@pytest.mark.parametrize(
    ("config", "keys"),
    [({}, {"novel": 1}), ({"rope_scaling": {"rope_type": "novel"}}, {}), ({"num_attention_heads": "four"}, {})],
)
def test_settings_that_are_not_understood_stop_the_check(config, keys, tmp_path):
    made = decoder()
    made.config, made.keys = made.config | config, made.keys | keys
    assert made.diff(tmp_path).exit_code


def test_pooling(tmp_path):
    made = conversions.bert()
    made.files["modules.json"] = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
    made.files["1_Pooling/config.json"] = {"pooling_mode_mean_tokens": True}
    for pooling, exit_code in ((1, 0), (2, 1)):
        made.keys["pooling_type"] = pooling
        assert made.diff(tmp_path).exit_code == exit_code


def _with_pieces(made):
    message, pieces = model_class()(), [("<unk>", 2), ("<s>", 3), ("</s>", 3), ("<0x0A>", 6), ("▁a", 1), ("b", 1)]
    for at, (text, kind) in enumerate(pieces):
        message.pieces.add(text=text.encode(), score=-at, type=kind)
    message.training.method = 2
    message.normalizer.SetInParent()
    made.files["tokenizer.model"] = message.SerializeToString()
    made.files["tokenizer_config.json"] = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}
    made.files["tokenizer_config.json"]["added_tokens_decoder"] = {"6": {"content": "▁▁"}}
    made.tokenizer = {
        "ggml.model": "llama",
        "ggml.tokens": [text for text, _ in pieces] + ["  "] + [f"[PAD{at}]" for at in range(7, ROWS)],
        "ggml.token_type": [kind for _, kind in pieces] + [4] + [5] * (ROWS - 7),
        "ggml.scores": [-float(at) for at in range(6)] + [-1000.0] * (ROWS - 6),
    }
    return made


def _with_merged_pieces(made):
    """SentencePiece's tokens, with only a tokenizer.json to give their order."""
    tokens = ["<unk>", "<s>", "</s>", "▁", "a", "b", "▁a", "ab"]
    model = {"type": "BPE", "byte_fallback": True, "merges": ["a b", "▁ a"]}
    model["vocab"] = {token: at for at, token in enumerate(tokens)}
    made.files["tokenizer.json"] = {"model": model, "normalizer": {"type": "Prepend", "prepend": "▁"}}
    made.tokenizer = {"ggml.model": "llama", "ggml.add_bos_token": False, "ggml.scores": list(map(float, range(ROWS)))}
    made.tokenizer["ggml.tokens"] = tokens + [f"[PAD{at}]" for at in range(len(tokens), ROWS)]
    return made


def _with_words(made):
    made.files["vocab.txt"] = b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nfox\n##es\n"
    made.files["tokenizer_config.json"] = {"tokenizer_class": "BertTokenizer"}
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "▁fox", "es"]
    made.tokenizer = {"ggml.model": "bert", "ggml.token_type": [3] * 5 + [1] * 2 + [5] * (ROWS - 7)}
    made.tokenizer["ggml.tokens"] = tokens + [f"▁[PAD{at}]" for at in range(7, ROWS)]
    made.tokenizer |= {"ggml.bos_token_id": 2, "ggml.seperator_token_id": 3, "ggml.unknown_token_id": 1}
    return made


TOKENIZERS = [
    (with_bpe, {"ggml.eos_token_id": 0}, "EOS (tokenizer.ggml.eos_token_id): <|end|> (1) → <|start|> (0)"),
    (with_bpe, {"ggml.eos_token_id": None}, "[PAD11] (11)"),
    (with_bpe, {"ggml.eot_token_id": 3}, "EOT"),
    (with_bpe, {"ggml.pre": "qwen2"}, '"gpt-2" → "qwen2"'),
    (with_bpe, {"ggml.pre": None}, '"gpt-2" → "default"'),
    (with_bpe, {"ggml.merges": ["ab c", "a b", "Ġ a"]}, "merges"),
    (with_bpe, {"ggml.tokens": conversions.TOKENS}, "[PAD10]"),
    (with_bpe, {"ggml.tokens": None}, "removed tokenizer"),
    (with_bpe, {"chat_template": None}, "chat template"),
    (_with_pieces, {"ggml.scores": [0.0] * ROWS}, "scores"),
    (_with_pieces, {"ggml.add_bos_token": False}, "adds BOS"),
    (_with_pieces, {"ggml.add_space_prefix": False}, "space before a text"),
    (_with_pieces, {"ggml.model": "gpt2"}, '"llama" → "gpt2"'),
    (_with_merged_pieces, {"ggml.scores": [-1000.0] * ROWS}, "order of merges"),
    (_with_words, {"ggml.normalizer.lowercase": False}, "lower case"),
    (_with_words, {"ggml.seperator_token_id": 4}, "SEP"),
]


@pytest.mark.parametrize(("add_tokenizer", "keys", "words"), TOKENIZERS, ids=[row[-1] for row in TOKENIZERS])
def test_a_tokenizer_that_differs(add_tokenizer, keys, words, tmp_path):
    made = add_tokenizer(decoder())
    found = made.diff(tmp_path)
    assert found.verdict == "allowed" and "The weights, settings and tokenizer were compared" in said(found)
    made.tokenizer = edited(made.tokenizer, keys)
    found = made.diff(tmp_path)
    assert found.verdict == "different" and words in said(found)
    assert {change.category for change in found.changes} == {"tokenizer"}


def test_an_unknown_way_of_splitting_is_not_compared(tmp_path):
    made = with_bpe(decoder())
    made.tokenizer["ggml.pre"] = "novel"
    found = made.diff(tmp_path)
    assert (found.verdict, [part.name for part in found.not_compared]) == ("incomplete", ["tokenizer.ggml.pre"])


def test_a_source_without_a_tokenizer_says_so(tmp_path):
    made = with_bpe(decoder())
    made.files.clear()
    assert "Only the weights and settings were compared" in said(made.diff(tmp_path))
