"""Small model folders, written by hand as the libraries lay them out."""

import json
import struct

import numpy as np

from protodump.readers.protobuf.wire import header
from tests.support import weight_files

WEIGHTS = {"embed.weight": np.arange(32, dtype=np.float32).reshape(8, 4)}
TOKENS = ["<s>", "</s>", "a", "b", "c", "ab", "abc", "<pad>"]
TEMPLATE = "{% for m in messages %}\n{{ m.content }}</s>\n{% endfor %}"
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
WITH_BOS = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}},
}


def added_token(token_id, content):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": token_id, "content": content, "special": True} | flags


def tokenizer_json(tokens=TOKENS, **stages):
    vocab = {token: at for at, token in enumerate(tokens)}
    return {
        "version": "1.0",
        "added_tokens": [added_token(0, "<s>"), added_token(1, "</s>")],
        "pre_tokenizer": BYTE_LEVEL,
        "decoder": BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": vocab, "merges": [["a", "b"], ["ab", "c"]]},
    } | stages


def sentencepiece(pieces, add_dummy_prefix=True):
    """By the field numbers of sentencepiece_model.proto. Each piece is a text, a score and a type."""

    def field(number, content):
        return header(number, len(content)) + content

    listed = [
        field(1, text.encode()) + b"\x15" + struct.pack("<f", score) + bytes([0x18, sort])
        for text, score, sort in pieces
    ]
    return (
        b"".join(field(1, piece) for piece in listed)
        + field(2, b"\x18\x01")
        + field(3, bytes([0x18, add_dummy_prefix]))
    )


PIECES = [("<unk>", 0, 2), ("<s>", 0, 3), ("▁a", -1.5, 1), ("b", -2.5, 1)]
FILES = {
    "config.json": {"model_type": "llama", "hidden_size": 64, "num_attention_heads": 4},
    "model.safetensors": weight_files.safetensors(WEIGHTS),
    "tokenizer.json": tokenizer_json(),
    "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "</s>"},
    "special_tokens_map.json": {"bos_token": "<s>", "eos_token": "</s>"},
    "vocab.json": {token: at for at, token in enumerate(TOKENS)},
    "merges.txt": "#version: 0.2\na b\nab c\n",
    "chat_template.jinja": TEMPLATE,
    "1_Pooling/config.json": {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True},
    "README.md": "# A model\n",
}


def content_of(given):
    if isinstance(given, bytes):
        return given
    return (given if isinstance(given, str) else json.dumps(given)).encode()


def write_folder(folder, *layers):
    """Each layer has files by their paths, and overrules those before it. None leaves a file out."""
    files = {path: given for layer in layers for path, given in layer.items()}
    for path, given in files.items():
        if given is not None:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content_of(given))
    return folder


def traded(tokens, one, other):
    return [{one: other, other: one}.get(token, token) for token in tokens]
