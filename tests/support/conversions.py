"""Small checkpoints with their right GGUF conversions, each rule written out by hand with NumPy."""

import json
from dataclasses import dataclass, field

import numpy as np

import protodump
from tests.support import weight_files as writing

WIDTH, HEADS, KV_HEADS, HEAD, INNER, LAYERS, ROWS, EXPERTS = 32, 4, 2, 8, 48, 2, 16, 3
TOKENS = ["<|start|>", "<|end|>", "a", "b", "c", "Ġ", "ab", "abc", "Ġa", "<think>"]
TEMPLATE = "{{ messages[0].content }}"


@dataclass
class Conversion:
    architecture: str
    config: dict
    keys: dict  # the file's own, without the architecture's name
    source: dict = field(default_factory=dict)
    tensors: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)  # of the source, as JSON or as bytes
    tokenizer: dict = field(default_factory=dict)  # the file's keys, without `tokenizer.`

    def weight(self, name, target, *shape, treat=lambda values: values):
        """Adds a random one to both sides, or with no target only to the source."""
        values = np.random.default_rng(len(self.source)).normal(size=shape).astype(np.float32)
        self.source[name] = values
        if target:
            self.tensors[target] = treat(values)
        return values

    def gguf(self):
        metadata = {"general.architecture": self.architecture}
        metadata |= {f"{self.architecture}.{key}": value for key, value in self.keys.items()}
        metadata |= {f"tokenizer.{key}": value for key, value in self.tokenizer.items()}
        return writing.gguf(self.tensors, metadata)

    def save(self, root):
        folder = writing.model_folder(root / "source", self.source, **self.config)
        for name, content in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        (root / "m.gguf").write_bytes(self.gguf())
        return folder, root / "m.gguf"

    def diff(self, root, **options):
        return protodump.diff(*self.save(root), **options)


def permuted(values, heads):
    return values.reshape(heads, 2, -1, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)


def _shifted(values):
    return values + 1


def _start(architecture, model_type, **config):
    config = {"model_type": model_type, "hidden_size": WIDTH, "num_hidden_layers": LAYERS, "vocab_size": ROWS} | config
    return Conversion(architecture, config, {"block_count": LAYERS, "embedding_length": WIDTH})


def decoder(architecture="llama", model_type=None, permutes=True, shifts=False, has_mlp=True, is_tied=False):
    made = _start(architecture, model_type or architecture, num_attention_heads=HEADS, num_key_value_heads=KV_HEADS)
    made.config |= {"intermediate_size": INNER, "max_position_embeddings": 64, "head_dim": HEAD}
    made.config |= {"rms_norm_eps": 1e-5, "rope_theta": 1e6}
    made.keys |= {"feed_forward_length": INNER, "context_length": 64, "rope.freq_base": 1e6}
    made.keys |= {"attention.head_count": HEADS, "attention.head_count_kv": KV_HEADS}
    made.keys |= {"attention.layer_norm_rms_epsilon": 1e-5}
    norm = {"treat": _shifted} if shifts else {}
    made.weight("model.embed_tokens.weight", "token_embd.weight", ROWS, WIDTH)
    made.weight("model.norm.weight", "output_norm.weight", WIDTH, **norm)
    if not is_tied:
        made.weight("lm_head.weight", "output.weight", ROWS, WIDTH)
    for layer in range(LAYERS):
        own, block = f"model.layers.{layer}", f"blk.{layer}"
        made.weight(f"{own}.input_layernorm.weight", f"{block}.attn_norm.weight", WIDTH, **norm)
        made.weight(f"{own}.post_attention_layernorm.weight", f"{block}.ffn_norm.weight", WIDTH, **norm)
        for part, heads in (("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS)):
            values = made.weight(f"{own}.self_attn.{part}_proj.weight", None, heads * HEAD, WIDTH)
            made.tensors[f"{block}.attn_{part}.weight"] = (
                permuted(values, heads) if permutes and part != "v" else values
            )
        made.weight(f"{own}.self_attn.o_proj.weight", f"{block}.attn_output.weight", WIDTH, WIDTH)
        if has_mlp:
            for part, shape in _mlp_shapes().items():
                made.weight(f"{own}.mlp.{part}_proj.weight", f"{block}.ffn_{part}.weight", *shape)
    return made


def _mlp_shapes():
    return {"gate": (INNER, WIDTH), "up": (INNER, WIDTH), "down": (WIDTH, INNER)}


def qwen2():
    return decoder("qwen2", permutes=False)


def gemma():
    made = decoder("gemma", permutes=False, shifts=True, is_tied=True)
    made.config["hidden_act"] = "gelu_pytorch_tanh"
    return made


def granite():
    made = decoder("granite")
    made.config |= {"attention_multiplier": 0.25, "embedding_multiplier": 12, "residual_multiplier": 0.22}
    made.keys |= {"attention.scale": 0.25, "embedding_scale": 12.0, "residual_scale": 0.22, "logit_scale": 1.0}
    return made


def mixtral():
    made = decoder("llama", "mixtral", has_mlp=False)
    made.config |= {"num_local_experts": EXPERTS, "num_experts_per_tok": 2}
    made.keys |= {"expert_count": EXPERTS, "expert_used_count": 2}
    for layer in range(LAYERS):
        own = f"model.layers.{layer}.block_sparse_moe"
        made.weight(f"{own}.gate.weight", f"blk.{layer}.ffn_gate_inp.weight", EXPERTS, WIDTH)
        for number, (part, shape) in zip((1, 3, 2), _mlp_shapes().items(), strict=True):
            experts = [made.weight(f"{own}.experts.{at}.w{number}.weight", None, *shape) for at in range(EXPERTS)]
            made.tensors[f"blk.{layer}.ffn_{part}_exps.weight"] = np.stack(experts)
    return made


def fused_experts():
    made = decoder("qwen3moe", "qwen3_moe", permutes=False, has_mlp=False)
    made.config |= {
        "num_experts": EXPERTS,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 8,
        "norm_topk_prob": True,
    }
    made.keys |= {"expert_count": EXPERTS, "expert_used_count": 2, "expert_feed_forward_length": 8}
    del made.keys["feed_forward_length"]
    both = made.weight("model.layers.0.mlp.experts.gate_up_proj", None, EXPERTS, 16, WIDTH)
    made.tensors |= {"blk.0.ffn_gate_exps.weight": both[:, :8], "blk.0.ffn_up_exps.weight": both[:, 8:]}
    made.weight("model.layers.0.mlp.experts.down_proj", "blk.0.ffn_down_exps.weight", EXPERTS, WIDTH, 8)
    return made


def joined_attention():
    made = decoder()
    parts = [made.tensors.pop(f"blk.0.attn_{part}.weight") for part in "qkv"]
    made.tensors["blk.0.attn_qkv.weight"] = np.concatenate(parts)
    return made


def _linear_attention(architecture, model_type):
    """Two key heads of size 4, each with three value heads of size 2."""
    made = _start(architecture, model_type, num_attention_heads=HEADS, num_key_value_heads=HEADS, head_dim=HEAD)
    made.config |= {"linear_num_key_heads": 2, "linear_key_head_dim": 4, "intermediate_size": INNER}
    made.config |= {"linear_num_value_heads": 6, "linear_value_head_dim": 2, "num_experts": 0, "num_local_experts": 0}
    made.config |= {"moe_intermediate_size": 0, "shared_expert_intermediate_size": 0}
    made.keys |= {"ssm.group_count": 2, "ssm.state_size": 4, "ssm.time_step_rank": 6, "ssm.inner_size": 12}
    made.keys |= {"ssm.conv_kernel": 4, "attention.head_count": HEADS, "rope.dimension_count": 2}
    made.keys |= {"context_length": 32768, "attention.layer_norm_rms_epsilon": 1e-6}
    made.weight("model.layers.0.linear_attn.norm.weight", "blk.0.ssm_norm.weight", 2)
    made.weight("model.layers.0.input_layernorm.weight", "blk.0.attn_norm.weight", WIDTH, treat=_shifted)
    return made


def qwen3_next():
    made = _linear_attention("qwen3next", "qwen3_next")
    heads = made.weight("model.layers.0.linear_attn.in_proj_qkvz.weight", None, 40, WIDTH).reshape(2, 20, WIDTH)
    query, key, value, gate = (part.reshape(-1, WIDTH) for part in np.split(heads, [4, 8, 14], axis=1))
    made.tensors |= {"blk.0.attn_qkv.weight": np.concatenate([query, key, value]), "blk.0.attn_gate.weight": gate}
    return made


def qwen35():
    def tiled(values):
        return values.reshape(2, 3, -1).swapaxes(0, 1).reshape(values.shape)

    def after_keys(values):
        return np.concatenate([values[:16], tiled(values[16:])]).squeeze()

    made, own = _linear_attention("qwen35", "qwen3_5_text"), "model.language_model.layers.0.linear_attn"
    made.keys |= {"rope.dimension_sections": [11, 11, 10, 0], "block_count": LAYERS + 1, "nextn_predict_layers": 1}
    made.weight(f"{own}.in_proj_qkv.weight", "blk.0.attn_qkv.weight", 28, WIDTH, treat=after_keys)
    made.weight(f"{own}.in_proj_z.weight", "blk.0.attn_gate.weight", 12, WIDTH, treat=tiled)
    made.weight(f"{own}.conv1d.weight", "blk.0.ssm_conv1d.weight", 28, 1, 4, treat=after_keys)
    made.weight(f"{own}.A_log", "blk.0.ssm_a", 6, treat=lambda values: -np.exp(tiled(values)))
    made.weight(f"{own}.dt_bias", "blk.0.ssm_dt.bias", 6, treat=tiled)
    made.weight(f"{own}.out_proj.weight", "blk.0.ssm_out.weight", WIDTH, 12, treat=lambda values: tiled(values.T).T)
    halves = [tiled(made.weight(f"{own}.in_proj_{part}.weight", None, 6, WIDTH)) for part in "ba"]
    made.tensors["blk.0.ssm_beta_alpha.weight"] = np.concatenate(halves)
    made.weight("mtp.fc.weight", f"blk.{LAYERS}.nextn.eh_proj.weight", WIDTH, 2 * WIDTH)
    made.weight("mtp.layers.0.input_layernorm.weight", f"blk.{LAYERS}.attn_norm.weight", WIDTH, treat=_shifted)
    return made


def _plain_transformer(architecture, **config):
    made = _start(architecture, architecture, num_attention_heads=HEADS, **config)
    made.keys |= {"attention.head_count": HEADS, "feed_forward_length": 4 * WIDTH}
    made.keys |= {"attention.layer_norm_epsilon": 1e-5}
    return made


def gpt2():
    made = _plain_transformer("gpt2", n_positions=8)
    made.keys["context_length"] = 8
    made.weight("wte.weight", "token_embd.weight", ROWS, WIDTH)
    made.weight("h.0.attn.c_proj.weight", "blk.0.attn_output.weight", WIDTH, WIDTH, treat=np.transpose)
    made.weight("h.0.mlp.c_fc.weight", "blk.0.ffn_up.weight", WIDTH, 4 * WIDTH, treat=np.transpose)
    made.weight("h.0.mlp.c_fc.bias", "blk.0.ffn_up.bias", 4 * WIDTH)
    return made


def bloom():
    def ungrouped(values):
        return values.reshape(HEADS, 3, -1).swapaxes(0, 1).reshape(values.shape)

    made, own = _plain_transformer("bloom"), "transformer.h.0.self_attention.query_key_value"
    made.weight(f"{own}.weight", "blk.0.attn_qkv.weight", 3 * WIDTH, WIDTH, treat=ungrouped)
    made.weight(f"{own}.bias", "blk.0.attn_qkv.bias", 3 * WIDTH, treat=ungrouped)
    return made


def bert():
    made = _plain_transformer("bert", intermediate_size=4 * WIDTH, layer_norm_eps=1e-5)
    made.keys |= {"context_length": 512, "attention.causal": False}
    made.weight("bert.embeddings.word_embeddings.weight", "token_embd.weight", ROWS, WIDTH)
    made.weight("bert.embeddings.LayerNorm.gamma", "token_embd_norm.weight", WIDTH)
    made.weight("bert.encoder.layer.0.attention.self.query.weight", "blk.0.attn_q.weight", WIDTH, WIDTH)
    return made


def mamba():
    made, own = _start("mamba", "mamba"), "backbone.layers.0.mixer"
    made.keys |= {"ssm.conv_kernel": 4, "ssm.inner_size": 64, "ssm.state_size": 16, "ssm.time_step_rank": 2}
    made.keys |= {"attention.layer_norm_rms_epsilon": 1e-5}
    made.weight(f"{own}.A_log", "blk.0.ssm_a", 64, 16, treat=lambda values: -np.exp(values))
    made.weight(f"{own}.conv1d.weight", "blk.0.ssm_conv1d.weight", 64, 1, 4, treat=np.squeeze)
    made.weight(f"{own}.D", "blk.0.ssm_d", 64)
    return made


def with_bpe(made):
    """A byte-level tokenizer with fewer tokens than the embeddings have rows."""
    added = [{"id": at, "content": TOKENS[at], "special": at < 2} for at in (0, 1, 9)]
    merges = [["a", "b"], ["ab", "c"], ["Ġ", "a"]]
    model = {"type": "BPE", "vocab": {token: at for at, token in enumerate(TOKENS[:9])}, "merges": merges}
    splitting = {"type": "ByteLevel", "add_prefix_space": False}
    made.files["tokenizer.json"] = {"model": model, "added_tokens": added, "pre_tokenizer": splitting}
    made.files["tokenizer_config.json"] = {"bos_token": TOKENS[0], "eos_token": TOKENS[1]}
    made.files["chat_template.jinja"] = f"{TEMPLATE}\r\n".encode()
    made.tokenizer = {
        "ggml.model": "gpt2",
        "ggml.pre": "gpt-2",
        "ggml.tokens": TOKENS + [f"[PAD{at}]" for at in range(len(TOKENS), ROWS)],
        "ggml.token_type": [3, 3, *[1] * 7, 4, *[5] * (ROWS - len(TOKENS))],
        "ggml.merges": [" ".join(merge) for merge in merges],
        "ggml.bos_token_id": 0,
        "ggml.eos_token_id": 1,
        "chat_template": f"{TEMPLATE}\n",
    }
    return made


MAKERS = [decoder, qwen2, gemma, granite, mixtral, fused_experts, joined_attention, qwen3_next, qwen35]
MAKERS += [gpt2, bloom, bert, mamba]
