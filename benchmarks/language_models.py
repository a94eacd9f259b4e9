"""Write a Llama with random weights, and the copies of it that people make: fine-tuned, GPTQ and GGUF."""

import itertools
import json
import math
import shutil
import string
import struct
import subprocess
from typing import NamedTuple

import gguf
import ml_dtypes
import numpy as np

GGUF_TYPES = ("Q4_K_M", "Q8_0")
_GROUP = 128
_END = "<|endoftext|>"
_DTYPES = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "I32": np.int32}


class Llama(NamedTuple):
    """By default the sizes of Llama 3.2 1B, which has 1.24 billion parameters."""

    layers: int = 16
    width: int = 2048
    inner_width: int = 8192
    heads: int = 32
    key_heads: int = 8
    tokens: int = 128_256

    def shapes(self):
        keys = self.width // self.heads * self.key_heads
        in_layer = {
            "input_layernorm": (self.width,),
            "mlp.down_proj": (self.width, self.inner_width),
            "mlp.gate_proj": (self.inner_width, self.width),
            "mlp.up_proj": (self.inner_width, self.width),
            "post_attention_layernorm": (self.width,),
            "self_attn.k_proj": (keys, self.width),
            "self_attn.o_proj": (self.width, self.width),
            "self_attn.q_proj": (self.width, self.width),
            "self_attn.v_proj": (keys, self.width),
        }
        shapes = {"model.embed_tokens.weight": (self.tokens, self.width), "model.norm.weight": (self.width,)}
        for layer in range(self.layers):
            shapes |= {f"model.layers.{layer}.{name}.weight": shape for name, shape in in_layer.items()}
        return shapes

    def weights(self):
        """The same on every call, and one at a time."""
        for seed, (name, shape) in enumerate(self.shapes().items()):
            values = _noise(seed, shape, 0.02)
            yield name, (values + 1 if len(shape) == 1 else values).astype(ml_dtypes.bfloat16)

    def config(self):
        return {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "dtype": "bfloat16",
            "num_hidden_layers": self.layers,
            "hidden_size": self.width,
            "intermediate_size": self.inner_width,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.key_heads,
            "vocab_size": self.tokens,
            "max_position_embeddings": 8192,
            "rms_norm_eps": 1e-5,
            "rope_theta": 500_000.0,
            "tie_word_embeddings": True,
            "bos_token_id": 0,
            "eos_token_id": 0,
        }

    def vocabulary(self):
        """The tokens, and the merge that makes each of the longer ones."""
        words = (map("".join, itertools.product(string.ascii_letters, repeat=length)) for length in itertools.count(1))
        tokens = list(itertools.islice(itertools.chain.from_iterable(words), self.tokens - 1))
        return [_END, *tokens], [[token[:-1], token[-1]] for token in tokens if len(token) > 1]


def _noise(seed, shape, deviation):
    values = np.random.default_rng(seed).standard_normal(shape, np.float32)
    values *= deviation
    return values


def _write_folder(folder, llama, layout, arrays, **settings):
    """`layout` has the dtype and shape of each of the arrays, by name and in their order."""
    folder.mkdir()
    entries, size = {}, 0
    for name, (dtype, shape) in layout.items():
        start, size = size, size + math.prod(shape) * np.dtype(_DTYPES[dtype]).itemsize
        entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, size]}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with open(folder / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for array, (dtype, _) in zip(arrays, layout.values(), strict=True):
            file.write(array.astype(_DTYPES[dtype], copy=False).tobytes())
    tokens, merges = llama.vocabulary()
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": 0, "content": _END, "special": True, "normalized": False}],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {token: at for at, token in enumerate(tokens)}, "merges": merges},
    }
    documents = {
        "config.json": llama.config() | settings,
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"bos_token": _END, "eos_token": _END, "tokenizer_class": "TokenizersBackend"},
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document, indent=2))


def write_source(folder, llama):
    layout = {name: ("BF16", shape) for name, shape in llama.shapes().items()}
    _write_folder(folder, llama, layout, (values for _, values in llama.weights()))


def write_fine_tuned(folder, llama):
    """Every weight moves by about 2%."""
    layout = {name: ("BF16", shape) for name, shape in llama.shapes().items()}
    moved = (
        values.astype(np.float32) + _noise([1, seed], values.shape, 0.02 if values.ndim == 1 else 0.0004)
        for seed, (_, values) in enumerate(llama.weights())
    )
    _write_folder(folder, llama, layout, moved)


def write_gptq(folder, llama):
    """In GPTQ's layout, with four bits and groups of 128. Each value is rounded to its nearest level."""
    layout = {}
    for name, shape in llama.shapes().items():
        if not name.endswith("_proj.weight"):
            layout[name] = "F16", shape
            continue
        (outputs, inputs), layer = shape, name.removesuffix(".weight")
        layout[f"{layer}.g_idx"] = "I32", (inputs,)
        layout[f"{layer}.qweight"] = "I32", (inputs // 8, outputs)
        layout[f"{layer}.qzeros"] = "I32", (inputs // _GROUP, outputs // 8)
        layout[f"{layer}.scales"] = "F16", (inputs // _GROUP, outputs)

    def arrays():
        for name, values in llama.weights():
            yield from _gptq_parts(values.astype(np.float32)) if name.endswith("_proj.weight") else [values]

    method = {"quant_method": "gptq", "bits": 4, "group_size": _GROUP, "sym": True, "desc_act": False}
    _write_folder(folder, llama, layout, arrays(), dtype="float16", quantization_config=method)


def _gptq_parts(matrix):
    outputs, inputs = matrix.shape
    groups = matrix.reshape(outputs, -1, _GROUP)
    scales = (np.abs(groups).max(2, keepdims=True) / 7.5).astype(np.float16)
    levels = (np.rint(groups / scales.astype(np.float32)) + 8).clip(0, 15).astype(np.uint8).reshape(outputs, inputs)
    words = (levels[:, 0::2] | levels[:, 1::2] << 4).view("<i4")
    zeros_less_one = np.full((inputs // _GROUP, outputs // 8), 0x77777777)
    return np.arange(inputs) // _GROUP, words.T, zeros_less_one, scales[..., 0].T


def write_gguf(path, llama):
    """In bfloat16, as llama.cpp's converter writes it."""
    writer, config = gguf.GGUFWriter(path, "llama", use_temp_file=True), llama.config()
    writer.add_block_count(llama.layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(llama.width)
    writer.add_feed_forward_length(llama.inner_width)
    writer.add_head_count(llama.heads)
    writer.add_head_count_kv(llama.key_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(llama.width // llama.heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(llama.tokens)
    tokens, merges = llama.vocabulary()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (len(tokens) - 1))
    writer.add_token_merges([" ".join(merge) for merge in merges])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, llama.layers)
    for name, values in llama.weights():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            halves = values.reshape(-1, 2, llama.width // llama.heads // 2, llama.width)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        own_name = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(own_name, values.astype(np.float32))
        else:
            writer.add_tensor(own_name, values.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_all(folder, llama, quantizer):
    """Unless an earlier run left them there. `quantizer` is the path of llama-quantize."""
    done = folder / "done"
    if done.exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_source(folder / "source", llama)
    shutil.copyfile(folder / "source/model.safetensors", folder / "equal.safetensors")
    write_fine_tuned(folder / "fine-tuned", llama)
    write_gptq(folder / "gptq", llama)
    write_gguf(unquantized := folder / "BF16.gguf", llama)
    for kind in GGUF_TYPES:
        subprocess.run([quantizer, unquantized, folder / f"{kind}.gguf", kind], capture_output=True, check=True)
    unquantized.unlink()
    done.touch()
