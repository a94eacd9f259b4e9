"""Make a tiny random model of each architecture with transformers, and convert it with llama.cpp's own converter.

    python real_conversions.py CONVERTER FOLDER

It is one process for all, since importing the two takes far longer than converting.
"""

import io
import json
import runpy
import sys
from pathlib import Path

_TEXT = ["The quick brown fox jumps over 13 lazy dogs, and then it sleeps.", "Pack my box with five dozen jugs!"] * 20
_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}\n"
_DECODER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "max_position_embeddings": 64}
_DECODER |= {"num_attention_heads": 4, "num_key_value_heads": 2}
_EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
_SHARED = _EXPERTS | {"shared_expert_intermediate_size": 24}
_LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 4, "linear_num_key_heads": 2, "linear_num_value_heads": 6}
_LINEAR |= {"head_dim": 8, "num_hidden_layers": 4}
_SECTIONS = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [1, 0, 0]}}
_GEMMA = {"head_dim": 16, "query_pre_attn_scalar": 16, "sliding_window": 16}
_LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 5e5}
_LLAMA3 |= {"original_max_position_embeddings": 8192}
_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16, "rope_theta": 1e6}
_LONG = {
    "rope_type": "longrope",
    "long_factor": [1.0, 2, 3, 4],
    "short_factor": [1.0, 1.1, 1.2, 1.3],
    "rope_theta": 1e4,
}
_LINEAR_ROPE = {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}

# By name: the model type, the sort of tokenizer, and the configuration.
MODELS = {
    "llama": ("llama", "pieces", _DECODER | {"attention_bias": True, "rope_parameters": _LINEAR_ROPE}),
    "llama3": ("llama", "bpe", _DECODER | {"rope_parameters": _LLAMA3, "max_position_embeddings": 65536}),
    "mistral": ("mistral", "pieces", _DECODER | {"head_dim": 16}),
    "mixtral": ("mixtral", "pieces", _DECODER | {"num_local_experts": 3}),
    "smollm3": ("smollm3", "bpe", _DECODER | {"num_hidden_layers": 4}),
    "granite": ("granite", "bpe", _DECODER | {"attention_multiplier": 0.2, "logits_scaling": 4.0}),
    "granitemoe": ("granitemoeshared", "bpe", _DECODER | {"num_local_experts": 3, "shared_intermediate_size": 16}),
    "qwen2": ("qwen2", "bpe", _DECODER | {"rope_parameters": _YARN, "tie_word_embeddings": True}),
    "qwen2moe": ("qwen2_moe", "bpe", _DECODER | _SHARED),
    "qwen3": ("qwen3", "bpe", _DECODER | {"head_dim": 16}),
    "qwen3moe": ("qwen3_moe", "bpe", _DECODER | _EXPERTS | {"norm_topk_prob": True}),
    "qwen3next": ("qwen3_next", "bpe", _DECODER | _SHARED | _LINEAR),
    "qwen35": ("qwen3_5_text", "bpe", _DECODER | _LINEAR | _SECTIONS),
    "qwen35moe": ("qwen3_5_moe_text", "bpe", _DECODER | _SHARED | _LINEAR | _SECTIONS),
    "gemma": ("gemma", "pieces", _DECODER | {"head_dim": 16}),
    "gemma2": ("gemma2", "pieces", _DECODER | _GEMMA),
    "gemma3": ("gemma3_text", "pieces", _DECODER | _GEMMA | {"num_hidden_layers": 6}),
    "phi3": ("phi3", "pieces", _DECODER | {"rope_parameters": _LONG, "original_max_position_embeddings": 16}),
    "olmo2": ("olmo2", "bpe", _DECODER),
    "nemotron": ("nemotron", "pieces", _DECODER),
    "gpt2": ("gpt2", "bpe", {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 64, "n_ctx": 64}),
    "bloom": ("bloom", "bpe", {"hidden_size": 32, "n_layer": 2, "n_head": 4}),
    "mamba": ("mamba", "bpe", {"hidden_size": 32, "num_hidden_layers": 2}),
    "bert": ("bert", "words", {key: value for key, value in _DECODER.items() if key != "num_key_value_heads"}),
}


def _save_bpe(folder):
    import tokenizers
    import transformers

    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(_TEXT, 300, special_tokens=["<|start|>", "<|end|>"], show_progress=False)
    whole = tokenizers.Tokenizer.from_str(trained.to_str())
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=whole, bos_token="<|start|>", eos_token="<|end|>")
    tokenizer.add_tokens(["<think>", "<|tool|>"])
    tokenizer.chat_template = _TEMPLATE
    tokenizer.save_pretrained(folder)
    return {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}


def _save_pieces(folder):
    import sentencepiece

    model = io.BytesIO()
    options = {"model_type": "bpe", "byte_fallback": True, "user_defined_symbols": ["<turn>"], "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_TEXT), model_writer=model, vocab_size=310, **options
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "chat_template": _TEMPLATE}
    config["added_tokens_decoder"] = {"3": {"content": "<turn>"}, "310": {"content": "<|end|>", "special": True}}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": None}


def _save_words(folder):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "fox", "##es", "jump", "##s", "."]
    transformers.BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(folder)
    return {}


def _save_model(folder, model_type, tokenizer, settings):
    import torch
    import transformers

    folder.mkdir()
    token_ids = {"bpe": _save_bpe, "pieces": _save_pieces, "words": _save_words}[tokenizer](folder)
    config = transformers.AutoConfig.for_model(model_type, vocab_size=320, **token_ids, **settings)
    maker = transformers.AutoModel if model_type == "bert" else transformers.AutoModelForCausalLM
    model = maker.from_config(config)
    torch.manual_seed(0)
    # Norms and biases start as ones and zeros, which would hide a wrong order.
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    model.to(torch.bfloat16).save_pretrained(folder)
    # The converter reads these two only as transformers 4 spelled them.
    older = {"phi3": {"rope_scaling": _LONG}, "nemotron": {"partial_rotary_factor": 0.5}}.get(model_type, {})
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | older))


def main(converter, root):
    names = runpy.run_path(converter, run_name="converter")
    # It knows a pre-tokenizer only by a checksum of what a published vocabulary gives.
    names["TextModel"].get_vocab_base_pre = lambda *_: "gpt-2"
    # Read through transformers 5, a configuration would lose the older spellings.
    names["ModelBase"].load_hparams = staticmethod(
        lambda folder, *_, **__: json.loads((folder / "config.json").read_text())
    )
    for name, model in MODELS.items():
        _save_model(root / name, *model)
        sys.argv = [converter, str(root / name), "--outtype", "bf16", "--outfile", str(root / f"{name}.gguf")]
        names["main"]()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
