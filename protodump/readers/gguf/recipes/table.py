"""The recipes: for each architecture, what becomes of each weight of a checkpoint.

A name is given without `.weight` or `.bias`, and without what wraps the model, such as `model.`.
`L` stands for a numbered layer, and `E` for the number of an expert, whose weights are stacked.
"""

from enum import Enum, auto
from typing import NamedTuple

from protodump.readers.gguf.recipes import treatments as how
from protodump.readers.gguf.recipes.treatments import Treatment


class Rule(NamedTuple):
    target: str
    treatments: tuple[Treatment, ...] = ()


Rules = dict[str, tuple[Rule, ...]]  # by the source's name. One weight may be split into several


class Output(Enum):
    """Whether llama.cpp wants an output matrix. Without one, it uses the embeddings."""

    OPTIONAL = auto()
    REQUIRED = auto()
    NEVER = auto()


class Recipe(NamedTuple):
    model_types: str  # as config.json names them
    rules: Rules
    output: Output = Output.OPTIONAL
    drops_spare_rows: bool = False  # those of the embeddings that no token has


def _to(target: str, *treatments: Treatment) -> tuple[Rule, ...]:
    return (Rule(target, treatments),)


def _renamed(names: dict[str, str], *treatments: Treatment) -> Rules:
    return {source: _to(target, *treatments) for source, target in names.items()}


def _halved(first: str, second: str) -> tuple[Rule, ...]:
    return _to(first, how.FIRST_HALF) + _to(second, how.SECOND_HALF)


_ENDS = _renamed({"embed_tokens": "token_embd", "lm_head": "output"})
_ATTENTION = _renamed({f"L.self_attn.{part}_proj": f"attn_{part}" for part in "qkv"})
_ATTENTION |= {"L.self_attn.o_proj": _to("attn_output")}
_PARTS = ("gate", "up", "down")
_MLP = _renamed({f"L.mlp.{part}_proj": f"ffn_{part}" for part in _PARTS})
_MATRICES = _ENDS | _ATTENTION | _MLP
_PERMUTED = {"L.self_attn.q_proj": _to("attn_q", how.PERMUTED_Q), "L.self_attn.k_proj": _to("attn_k", how.PERMUTED_K)}

_NORMS = {"norm": "output_norm", "L.input_layernorm": "attn_norm", "L.post_attention_layernorm": "ffn_norm"}
_HEAD_NORMS = {"L.self_attn.q_norm": "attn_q_norm", "L.self_attn.k_norm": "attn_k_norm"}
_NORM_AFTER_ATTENTION = {"L.post_attention_layernorm": "post_attention_norm"}
_NORMS_AFTER = _NORM_AFTER_ATTENTION | {"L.post_feedforward_layernorm": "post_ffw_norm"}
_GEMMA2_NORMS = _NORMS | _NORMS_AFTER | {"L.pre_feedforward_layernorm": "ffn_norm"}

_NUMBERED_PARTS = {"w1": "gate", "w3": "up", "w2": "down"}
_EXPERTS = _renamed({f"L.mlp.experts.E.{part}_proj": f"ffn_{part}_exps" for part in _PARTS}) | {
    "L.mlp.gate": _to("ffn_gate_inp"),
    "L.mlp.experts.gate_up_proj": _halved("ffn_gate_exps", "ffn_up_exps"),
    "L.mlp.experts.down_proj": _to("ffn_down_exps"),
}
_SHARED_EXPERT = _renamed({f"L.mlp.shared_expert.{part}_proj": f"ffn_{part}_shexp" for part in _PARTS})
_SHARED_EXPERT |= {"L.mlp.shared_expert_gate": _to("ffn_gate_inp_shexp")}
_MIXTRAL = _renamed({f"L.block_sparse_moe.experts.E.{w}": f"ffn_{part}_exps" for w, part in _NUMBERED_PARTS.items()})
_MIXTRAL |= {"L.block_sparse_moe.gate": _to("ffn_gate_inp")}
_GRANITE_EXPERTS = {
    "L.block_sparse_moe.router.layer": _to("ffn_gate_inp"),
    "L.block_sparse_moe.input_linear": _halved("ffn_gate_exps", "ffn_up_exps"),
    "L.block_sparse_moe.output_linear": _to("ffn_down_exps"),
    "L.shared_mlp.input_linear": _halved("ffn_gate_shexp", "ffn_up_shexp"),
    "L.shared_mlp.output_linear": _to("ffn_down_shexp"),
}
# Meta's and Mistral's own checkpoints have Q and K as llama.cpp wants them.
_ORIGINAL = _renamed(
    {"tok_embeddings": "token_embd", "output": "output", "L.attention_norm": "attn_norm", "L.ffn_norm": "ffn_norm"}
    | {f"L.attention.w{part}": f"attn_{part}" for part in "qkv"}
    | {"L.attention.wo": "attn_output", "L.feed_forward.gate": "ffn_gate_inp"}
    | {f"L.feed_forward.{w}": f"ffn_{part}" for w, part in _NUMBERED_PARTS.items()}
    | {f"L.feed_forward.experts.E.{w}": f"ffn_{part}_exps" for w, part in _NUMBERED_PARTS.items()}
)

_QWEN2 = _MATRICES | _renamed(_NORMS)
_QWEN3 = _QWEN2 | _renamed(_HEAD_NORMS)
_LLAMA = _QWEN2 | _PERMUTED

# The layers that predict further tokens come after the model's own.
_PREDICTOR_NORMS = {
    "L.pre_fc_norm_embedding": "nextn.enorm",
    "L.pre_fc_norm_hidden": "nextn.hnorm",
    "L.norm": "nextn.shared_head_norm",
}
_HYBRID = _MATRICES | _EXPERTS | _SHARED_EXPERT | {"L.fc": _to("nextn.eh_proj"), "L.linear_attn.norm": _to("ssm_norm")}
_HYBRID |= _renamed(_NORMS | _HEAD_NORMS | _NORM_AFTER_ATTENTION | _PREDICTOR_NORMS, how.SHIFTED)
_QWEN3_NEXT = _HYBRID | {
    "L.linear_attn.in_proj_qkvz": _to("attn_qkv", how.QKV_OF_QKVZ) + _to("attn_gate", how.Z_OF_QKVZ),
    "L.linear_attn.in_proj_ba": _to("ssm_ba"),
    "L.linear_attn.conv1d": _to("ssm_conv1d", how.SQUEEZED),
    "L.linear_attn.A_log": _to("ssm_a", how.DECAY),
    "L.linear_attn.dt_bias": _to("ssm_dt.bias"),
    "L.linear_attn.out_proj": _to("ssm_out"),
}
_QWEN35 = _HYBRID | {
    "L.linear_attn.in_proj_qkv": _to("attn_qkv", how.TILED_AFTER_KEYS),
    "L.linear_attn.in_proj_z": _to("attn_gate", how.TILED_ROWS),
    "L.linear_attn.in_proj_b": _to("ssm_beta", how.TILED_ROWS),
    "L.linear_attn.in_proj_a": _to("ssm_alpha", how.TILED_ROWS),
    "L.linear_attn.conv1d": _to("ssm_conv1d", how.SQUEEZED, how.TILED_AFTER_KEYS),
    "L.linear_attn.A_log": _to("ssm_a", how.TILED_ROWS, how.DECAY),
    "L.linear_attn.dt_bias": _to("ssm_dt.bias", how.TILED_ROWS),
    "L.linear_attn.out_proj": _to("ssm_out", how.TILED_COLUMNS),
}

_PHI3 = _QWEN2 | _renamed({"L.self_attn.qkv_proj": "attn_qkv", "L.mlp.gate_up_proj": "ffn_up"})
_GPT2 = _renamed(
    {"wte": "token_embd", "wpe": "position_embd", "lm_head": "output"}
    | {"ln_f": "output_norm", "L.ln_1": "attn_norm", "L.ln_2": "ffn_norm"}
) | _renamed(
    {"L.attn.c_attn": "attn_qkv", "L.attn.c_proj": "attn_output", "L.mlp.c_fc": "ffn_up", "L.mlp.c_proj": "ffn_down"},
    how.TRANSPOSED,
)
_BLOOM = {"L.self_attention.query_key_value": _to("attn_qkv", how.UNGROUPED)} | _renamed(
    {
        "word_embeddings": "token_embd",
        "word_embeddings_layernorm": "token_embd_norm",
        "L.input_layernorm": "attn_norm",
        "L.self_attention.dense": "attn_output",
        "L.post_attention_layernorm": "ffn_norm",
        "L.mlp.dense_h_to_4h": "ffn_up",
        "L.mlp.dense_4h_to_h": "ffn_down",
        "ln_f": "output_norm",
        "lm_head": "output",
    }
)
_MAMBA = {"L.mixer.A_log": _to("ssm_a", how.DECAY), "L.mixer.conv1d": _to("ssm_conv1d", how.SQUEEZED)} | _renamed(
    {"embeddings": "token_embd", "embedding": "token_embd", "norm_f": "output_norm", "lm_head": "output"}
    | {"L.norm": "attn_norm", "L.mixer.D": "ssm_d"}
    | {f"L.mixer.{part}_proj": f"ssm_{part}" for part in ("in", "x", "dt", "out")}
)
_BERT = _renamed(
    {
        "embeddings.word_embeddings": "token_embd",
        "embeddings.position_embeddings": "position_embd",
        "embeddings.token_type_embeddings": "token_types",
        "embeddings.LayerNorm": "token_embd_norm",
        "L.attention.self.query": "attn_q",
        "L.attention.self.key": "attn_k",
        "L.attention.self.value": "attn_v",
        "L.attention.output.dense": "attn_output",
        "L.attention.output.LayerNorm": "attn_output_norm",
        "L.intermediate.dense": "ffn_up",
        "L.output.dense": "ffn_down",
        "L.output.LayerNorm": "layer_output_norm",
        "pooler.dense": "cls",
        "classifier": "cls.output",
    }
)

# By general.architecture.
RECIPES = {
    "llama": Recipe("llama mistral mixtral", _LLAMA | _MIXTRAL | _EXPERTS | _ORIGINAL),
    "smollm3": Recipe("smollm3", _LLAMA),
    "granite": Recipe("granite", _LLAMA),
    "granitemoe": Recipe("granitemoe granitemoeshared", _LLAMA | _GRANITE_EXPERTS),
    "qwen2": Recipe("qwen2", _QWEN2),
    "qwen2moe": Recipe("qwen2_moe", _QWEN2 | _EXPERTS | _SHARED_EXPERT, Output.REQUIRED),
    "qwen3": Recipe("qwen3", _QWEN3),
    "qwen3moe": Recipe("qwen3_moe", _QWEN3 | _EXPERTS),
    "qwen3next": Recipe("qwen3_next", _QWEN3_NEXT),
    "qwen35": Recipe("qwen3_5 qwen3_5_text", _QWEN35),
    "qwen35moe": Recipe("qwen3_5_moe qwen3_5_moe_text", _QWEN35),
    "gemma": Recipe("gemma", _MATRICES | _renamed(_NORMS, how.SHIFTED), Output.NEVER),
    "gemma2": Recipe("gemma2", _MATRICES | _renamed(_GEMMA2_NORMS, how.SHIFTED), Output.NEVER),
    "gemma3": Recipe(
        "gemma3 gemma3_text", _MATRICES | _renamed(_GEMMA2_NORMS | _HEAD_NORMS, how.SHIFTED), drops_spare_rows=True
    ),
    "phi3": Recipe("phi3", _PHI3),
    "olmo2": Recipe("olmo2", _QWEN3 | _renamed(_NORMS_AFTER), Output.REQUIRED),
    "nemotron": Recipe("nemotron", _MATRICES | _renamed(_NORMS, how.SHIFTED), Output.REQUIRED),
    "gpt2": Recipe("gpt2", _GPT2),
    "bloom": Recipe("bloom", _BLOOM),
    "mamba": Recipe("mamba falcon_mamba", _MAMBA),
    "bert": Recipe("bert", _BERT, Output.NEVER),
}

# A converter may join these, row after row, under one name.
JOINS = {
    "attn_qkv": ("attn_q", "attn_k", "attn_v"),
    "ffn_gate_up_exps": ("ffn_gate_exps", "ffn_up_exps"),
    "attn_qkv_gate": ("attn_qkv", "attn_gate"),
    "ssm_beta_alpha": ("ssm_beta", "ssm_alpha"),
}
