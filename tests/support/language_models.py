"""Small language models that can be run: the hand-written conversions, with a tokenizer that takes any text."""

import numpy as np

START, END = "<|start|>", "<|end|>"
CHAT = "{% for message in messages %}{{ message.role }}: {{ message.content }}<|end|>{% endfor %}"
TEXT = "The quick brown fox jumps over 13 lazy dogs, and then the fox sleeps in the shade.\n"
_MERGES = [["t", "h"], ["th", "e"], ["Ġ", "the"], ["o", "x"]]
_CLASSES = {"llama": "Llama", "gemma": "Gemma", "granite": "Granite", "mixtral": "Mixtral"}
_CLASSES |= {"mistral": "Mistral"}
Q4_0, Q8_0 = 2, 8


def _byte_tokens():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    return [chr(byte) for byte in printable] + [chr(256 + at) for at in range(256 - len(printable))]


TOKENS = [START, END, *_byte_tokens(), *map("".join, _MERGES)]


def speaking(made, context=64):
    """Its weights become small enough for attention to look at more than one token."""
    random = np.random.default_rng(0)
    for tensors in (made.source, made.tensors):
        tensors |= {name: values / 5 for name, values in tensors.items() if values.ndim > 1}
    for name, target in (("model.embed_tokens.weight", "token_embd.weight"), ("lm_head.weight", "output.weight")):
        if name in made.source:
            rows = random.normal(scale=0.2, size=(len(TOKENS), made.source[name].shape[1])).astype(np.float32)
            made.source[name] = made.tensors[target] = rows
    made.config |= {"vocab_size": len(TOKENS), "max_position_embeddings": context, "bos_token_id": 0, "eos_token_id": 1}
    made.config["architectures"] = [f"{_CLASSES[made.config['model_type']]}ForCausalLM"]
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


def quantize(made, number):
    """By the gguf package, each matrix whose rows are whole blocks."""
    import gguf

    for name, values in made.tensors.items():
        if values.ndim > 1 and not values.shape[-1] % 32 and "gate_inp" not in name:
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
