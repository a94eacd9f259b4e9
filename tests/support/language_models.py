"""Small language models that can be run: the hand-written conversions, with a tokenizer that takes any text."""

import numpy as np

from tests.support.conversions import WIDTH, Conversion

START, END = "<|start|>", "<|end|>"
CHAT = "{% for message in messages %}{{ message.role }}: {{ message.content }}<|end|>{% endfor %}"
TEXT = "The quick brown fox jumps over 13 lazy dogs, and then the fox sleeps in the shade.\n"
_MERGES = [["t", "h"], ["th", "e"], ["Ġ", "the"], ["o", "x"]]
_CLASSES = {"gpt2": "GPT2LMHeadModel"}
Q4_0, Q8_0 = 2, 8


def _byte_tokens():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    return [chr(byte) for byte in printable] + [chr(256 + at) for at in range(256 - len(printable))]


TOKENS = [START, END, *_byte_tokens(), *map("".join, _MERGES)]


def speaking(made, context=64):
    """Its weights become small enough for attention to look at more than one token."""
    model_type = made.config["model_type"]
    random = np.random.default_rng(0)
    for tensors in (made.source, made.tensors):
        tensors |= {name: values / 5 for name, values in tensors.items() if values.ndim > 1}
    for name, target in (("model.embed_tokens.weight", "token_embd.weight"), ("lm_head.weight", "output.weight")):
        if name in made.source:
            rows = random.normal(scale=0.2, size=(len(TOKENS), made.source[name].shape[1])).astype(np.float32)
            made.source[name] = made.tensors[target] = rows
    made.config |= {"vocab_size": len(TOKENS), "max_position_embeddings": context, "bos_token_id": 0, "eos_token_id": 1}
    made.config["architectures"] = [_CLASSES.get(model_type, f"{model_type.title()}ForCausalLM")]
    made.keys["context_length"] = context
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    splitting = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    made.files["tokenizer.json"] = {
        "model": {"type": "BPE", "vocab": {token: at for at, token in enumerate(TOKENS)}, "merges": _MERGES},
        "added_tokens": [{"id": at, "content": TOKENS[at], "special": True} | flags for at in (0, 1)],
        "pre_tokenizer": splitting,
        "decoder": splitting,
    }
    made.files["tokenizer_config.json"] = {"bos_token": START, "eos_token": END}
    made.files["chat_template.jinja"] = CHAT.encode()
    made.tokenizer = {
        "ggml.model": "gpt2",
        "ggml.pre": "gpt-2",
        "ggml.tokens": list(TOKENS),
        "ggml.merges": [" ".join(merge) for merge in _MERGES],
        "ggml.token_type": np.array([3, 3, *[1] * (len(TOKENS) - 2)], np.int32),
        "ggml.bos_token_id": 0,
        "ggml.eos_token_id": 1,
        "chat_template": CHAT,
    }
    return made


def whole_gpt2(context):
    """Its positions are learned, and its layers have biases."""
    config = {"model_type": "gpt2", "n_embd": WIDTH, "n_layer": 1, "n_head": 4, "n_positions": context}
    keys = {"block_count": 1, "embedding_length": WIDTH, "feed_forward_length": 4 * WIDTH, "attention.head_count": 4}
    made = Conversion("gpt2", config, keys | {"attention.layer_norm_epsilon": 1e-5})
    made.weight("wte.weight", "token_embd.weight", len(TOKENS), WIDTH)
    made.weight("wpe.weight", "position_embd.weight", context, WIDTH)
    norms = {"ln_f": "output_norm", "h.0.ln_1": "blk.0.attn_norm", "h.0.ln_2": "blk.0.ffn_norm"}
    for name, target in norms.items():
        for part in ("weight", "bias"):
            made.weight(f"{name}.{part}", f"{target}.{part}", WIDTH)
    products = [("attn.c_attn", "attn_qkv", 1, 3), ("attn.c_proj", "attn_output", 1, 1)]
    for name, target, inputs, outputs in [*products, ("mlp.c_fc", "ffn_up", 1, 4), ("mlp.c_proj", "ffn_down", 4, 1)]:
        shape = inputs * WIDTH, outputs * WIDTH
        made.weight(f"h.0.{name}.weight", f"blk.0.{target}.weight", *shape, treat=lambda values: values.T.copy())
        made.weight(f"h.0.{name}.bias", f"blk.0.{target}.bias", outputs * WIDTH)
    return speaking(made, context)


def quantize(made, number):
    """By the gguf package, each matrix whose rows are whole blocks."""
    import gguf

    for name, values in made.tensors.items():
        if values.ndim > 1 and not values.shape[-1] % 32 and "gate_inp" not in name and "position" not in name:
            blocks = gguf.quantize(np.ascontiguousarray(values), gguf.GGMLQuantizationType(number))
            made.tensors[name] = number, values.shape, blocks.tobytes()
    return made


def export_decoder(folder, path, change=lambda module: None):
    """With ids and a mask as its inputs, and no cache."""
    import torch
    import transformers

    from tests.support.export_modules import export

    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
            change(self.model)

        def forward(self, ids, mask):
            return self.model(input_ids=ids, attention_mask=mask, use_cache=False).logits

    ids = torch.arange(12).reshape(2, 6)
    names = "input_ids", "attention_mask"
    return export(Decoder().eval(), str(path), (ids, torch.ones_like(ids)), names, output_names=["logits"])


def export_with_cache(module, path):
    """As exporters write a decoder for generating: with positions, and each layer's keys and values so far."""
    import torch
    import transformers

    from tests.support.export_modules import export

    config = module.config
    cached = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]

    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = module

        def forward(self, ids, mask, positions, *past):
            cache = transformers.DynamicCache()
            for layer in range(config.num_hidden_layers):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            return self.model(ids, mask, positions, cache).logits, cache.layers[0].keys

    axes = {name: {0: "batch", 1: "tokens"} for name in ("input_ids", "attention_mask", "position_ids")}
    axes["attention_mask"][1] = "total"
    axes |= {f"past_key_values.{name}": {0: "batch", 2: "past"} for name in cached}
    past = torch.randn(len(cached), 2, config.num_key_value_heads, 4, config.head_dim)
    sample = torch.ones(2, 3).long(), torch.ones(2, 7).long(), torch.arange(4, 7).expand(2, 3), *past
    return export(Decoder().eval(), path, sample, axes, dynamic_axes=axes, output_names=["logits", "present.0.key"])
