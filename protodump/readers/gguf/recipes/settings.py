"""Set a source's configuration against a GGUF file's keys, or what llama.cpp takes in their absence."""

import math
import posixpath
from collections.abc import Mapping
from typing import Any

from protodump.analysis.configs.sentence_keys import with_newest_pooling
from protodump.analysis.weights.prescription import SettingPair
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.readers.gguf.recipes.rope import USUAL_BASE, enter_rope
from protodump.readers.gguf.recipes.sheet import Sheet, Stated
from protodump.readers.gguf.recipes.table import RECIPES, Output

_RMS_EPSILON, _EPSILON = "attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon"
_EPSILONS = {
    "gpt2": ("layer_norm_epsilon", _EPSILON),
    "bloom": ("layer_norm_epsilon", _EPSILON),
    "bert": ("layer_norm_eps", _EPSILON),
    "nemotron": ("norm_eps", _EPSILON),
    "mamba": ("layer_norm_epsilon", _RMS_EPSILON),
}
_ACTIVATIONS = dict.fromkeys(("gemma", "gemma2", "gemma3", "gpt2", "bloom", "bert"), "gelu") | {"nemotron": "relu2"}
_SAME_ACTIVATION = dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu") | {"swish": "silu"}
# Switches of transformers, and the one position in which llama.cpp has each.
_SWITCHES: dict[str, dict[str, Any]] = {
    "qwen2moe": {"norm_topk_prob": False},
    "qwen3moe": {"norm_topk_prob": True},
    "qwen3next": {"norm_topk_prob": True},
    "gpt2": {"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False},
    "bloom": {"apply_residual_connection_post_layernorm": False},
    "bert": {"position_embedding_type": "absolute"},
}
# One layer in so many attends to the whole text. And the layers of the one size that scales its queries by its width.
_FULL_EVERY, _LAYERS_OF_27B = {"gemma2": 2, "gemma3": 6}, {"gemma2": 46, "gemma3": 62}
_POOLINGS = {0: "none", 1: "mean", 2: "cls", 3: "lasttoken", 4: "rank"}
_MOST_LAYERS = 10_000
# Of params.json, as Meta and Mistral write it.
_PARAMS = (
    ("layers", "n_layers", "block_count", None),
    ("width", "dim", "embedding_length", None),
    ("feed-forward width", "hidden_dim", "feed_forward_length", None),
    ("heads", "n_heads", "attention.head_count", None),
    ("epsilon", "norm_eps", _RMS_EPSILON, None),
    ("rope base", "rope_theta", "rope.freq_base", USUAL_BASE),
)


def enter_config(sheet: Sheet, source: Model, tensors: Mapping[str, Tensor]) -> None:
    """A configuration whose values are not of the sorts that transformers takes raises what Python does for those."""
    architecture = sheet.architecture
    if not 0 <= sheet.value("num_hidden_layers") <= _MOST_LAYERS:
        raise ValueError("its number of layers is missing or out of range")
    _enter_sizes(sheet)
    _enter_arithmetic(sheet)
    _enter_pooling(sheet, source)
    _enter_output(sheet, tensors)
    if architecture == "mamba":
        _enter_mamba(sheet)
        return
    _enter_attention(sheet)
    _enter_experts(sheet)
    if architecture not in ("gpt2", "bloom", "bert"):
        enter_rope(sheet, tensors)
        _enter_window(sheet)
    if architecture in _FULL_EVERY:
        _enter_gemma(sheet)
    elif architecture.startswith("granite"):
        _enter_granite(sheet)
    elif architecture.startswith(("qwen3next", "qwen35")):
        _enter_linear_attention(sheet)
    elif architecture == "smollm3":
        _enter_layers_without_rope(sheet)


def enter_params(sheet: Sheet) -> None:
    """It says too little to vouch for the keys that it has no counterpart of."""
    params = sheet.config
    for label, own_key, key, default in _PARAMS:
        if own_key in params:
            sheet.want(label, sheet.stated(own_key), key, default)
    heads = sheet.stated("n_kv_heads", params.get("n_heads"))
    sheet.want("KV heads", heads, "attention.head_count_kv", sheet.own("attention.head_count"))
    if moe := params.get("moe"):
        sheet.want("experts used", Stated("num_experts_per_tok", moe["num_experts_per_tok"]), "expert_used_count", 0)


def _layers(sheet: Sheet) -> range:
    return range(sheet.value("num_hidden_layers"))


def _enter_sizes(sheet: Sheet) -> None:
    layers, width = sheet.stated("num_hidden_layers"), sheet.stated("hidden_size")
    if predictors := sheet.own("nextn_predict_layers", 0):
        layers = Stated(f"{layers.key} + {predictors} to predict further tokens", layers.value + predictors)
    sheet.want("layers", layers, "block_count")
    if sheet.architecture == "bloom" and sheet.config.get("n_embed"):
        width = sheet.stated("n_embed")
    sheet.want("width", width, "embedding_length")
    if sheet.architecture in ("gpt2", "bloom"):
        sheet.want("feed-forward width", sheet.stated("n_inner", 4 * width.value), "feed_forward_length")
    elif sheet.architecture == "mamba" or "moe_intermediate_size" in sheet.config:
        sheet.pass_over("feed_forward_length")
    else:
        sheet.want("feed-forward width", sheet.stated("intermediate_size"), "feed_forward_length")
    # These two have no limit.
    if sheet.architecture not in ("bloom", "mamba"):
        sheet.want("context length", sheet.stated("max_position_embeddings"), "context_length")
    # The rows of the embeddings and of the classifier say these.
    sheet.pass_over("context_length", "vocab_size", "classifier.output_labels")


def _enter_arithmetic(sheet: Sheet) -> None:
    own_key, key = _EPSILONS.get(sheet.architecture, ("rms_norm_eps", _RMS_EPSILON))
    sheet.want("epsilon", sheet.stated(own_key), key)
    sheet.pass_over(_EPSILON, _RMS_EPSILON)
    activation = _ACTIVATIONS.get(sheet.architecture, "silu")
    own_key = {"gpt2": "activation_function", "gemma2": "hidden_activation", "gemma3": "hidden_activation"}.get(
        sheet.architecture, "hidden_act"
    )
    stated = sheet.stated(own_key, activation)
    if _SAME_ACTIVATION.get(stated.value) != activation:
        sheet.fixed("activation", stated, activation)
    for switch, position in _SWITCHES.get(sheet.architecture, {}).items():
        sheet.fixed("arithmetic", sheet.stated(switch, position), position)


def _enter_pooling(sheet: Sheet, source: Model) -> None:
    own = sheet.own("pooling_type", 0)
    for module in source.remainder.get("modules") or ():
        if module["type"].endswith("Pooling"):
            pooling = source.remainder.get(posixpath.join(module["path"], "config"))
            if pooling:
                mode = Stated("pooling_mode", with_newest_pooling(pooling).get("pooling_mode"))
                sheet.enter("pooling", mode, "pooling_type", _POOLINGS.get(own, own))
        elif module["type"].endswith("Dense"):
            raise ValueError(f"its module {module['path']} has no known counterpart in llama.cpp")


def _enter_output(sheet: Sheet, tensors: Mapping[str, Tensor]) -> None:
    """llama.cpp refuses a file that lacks a tensor which it needs, or has one that it does not."""
    output, is_stored = RECIPES[sheet.architecture].output, "output.weight" in tensors
    if output is not Output.OPTIONAL and is_stored != (output is Output.REQUIRED):
        needed, held = ("none", "there") if is_stored else ("required", None)
        key = f"that of {sheet.architecture} in llama.cpp"
        sheet.pairs.append(SettingPair("output matrix", key, needed, "output.weight", held, is_stored))


def _enter_attention(sheet: Sheet) -> None:
    heads, width = sheet.stated("num_attention_heads"), sheet.wanted["embedding_length"]
    sheet.want("heads", heads, "attention.head_count")
    sheet.want("KV heads", sheet.stated("num_key_value_heads", heads.value), "attention.head_count_kv", heads.value)
    usual = width // heads.value
    size = Stated("head_dim", sheet.value("head_dim", usual) if sheet.architecture != "bloom" else usual)
    sheet.want("head size", size, "attention.key_length", usual)
    sheet.want("head size", size, "attention.value_length", usual)
    if sheet.architecture == "bert":
        is_causal = sheet.stated("is_decoder", False)
    elif sheet.value("use_bidirectional_attention"):
        is_causal = Stated("the opposite of use_bidirectional_attention", False)
    else:
        is_causal = sheet.stated("is_causal", True)
    sheet.want("causal attention", is_causal, "attention.causal", True)


def _enter_experts(sheet: Sheet) -> None:
    count = sheet.stated("num_local_experts" if sheet.value("num_local_experts") else "num_experts", 0)
    sheet.want("experts", count, "expert_count", 0)
    used = sheet.stated("num_experts_per_tok", 0) if count.value else count
    sheet.want("experts used", used, "expert_used_count", 0)
    dense = sheet.own("feed_forward_length", 0)
    if sheet.value("moe_intermediate_size"):
        sheet.want(
            "width of an expert",
            sheet.stated("moe_intermediate_size"),
            "expert_feed_forward_length",
            dense // used.value,
        )
    for key, default in (("shared_expert_intermediate_size", dense), ("shared_intermediate_size", 0)):
        if sheet.value(key):
            sheet.want("width of the shared expert", sheet.stated(key), "expert_shared_feed_forward_length", default)


def _enter_window(sheet: Sheet) -> None:
    def narrowing(window: int | None) -> int | None:
        """A window as long as the context hides nothing."""
        return window if window and window < sheet.value("max_position_embeddings") else None

    architecture = sheet.architecture
    if sheet.config.get("model_type") in ("mistral", "mixtral", "phi3"):
        sliding = list(_layers(sheet))
    elif architecture == "qwen3moe":
        sliding = list(_layers(sheet)) if sheet.value("use_sliding_window") else []
    else:
        sliding = [at for at, kind in enumerate(sheet.value("layer_types", ())) if kind == "sliding_attention"]
    own_window = sheet.own("attention.sliding_window", 4096 if architecture == "gemma2" else None)
    pattern = sheet.own("attention.sliding_window_pattern", _FULL_EVERY.get(architecture, 0))
    if isinstance(pattern, list):
        own_sliding = [at for at, slides in enumerate(pattern) if slides]
    else:
        own_sliding = [at for at in _layers(sheet) if not pattern or (at + 1) % pattern]
    window = Stated("sliding_window", sheet.value("sliding_window") if sliding else None)
    if not own_sliding:
        own_window = None
    if narrowing(window.value) or narrowing(own_window):
        sheet.enter("sliding window", window, "attention.sliding_window", own_window)
    if narrowing(window.value) and narrowing(own_window):
        sheet.enter("sliding layers", Stated("layer_types", sliding), "attention.sliding_window_pattern", own_sliding)


def _enter_gemma(sheet: Sheet) -> None:
    if sheet.architecture == "gemma2":
        sheet.want("soft cap of attention", sheet.stated("attn_logit_softcapping", 0), "attn_logit_softcapping", 50.0)
    usual = 30.0 if sheet.architecture == "gemma2" else 0
    sheet.want("soft cap of the logits", sheet.stated("final_logit_softcapping", 0), "final_logit_softcapping", usual)
    scalar = sheet.wanted["attention.key_length"]
    if sheet.value("num_hidden_layers") == _LAYERS_OF_27B[sheet.architecture]:
        scalar = sheet.value("hidden_size") // sheet.value("num_attention_heads")
    sheet.fixed("scale of the queries", sheet.stated("query_pre_attn_scalar"), scalar)


def _enter_granite(sheet: Sheet) -> None:
    usual = 1 / math.sqrt(sheet.wanted["attention.key_length"])
    sheet.want("attention multiplier", sheet.stated("attention_multiplier"), "attention.scale", usual)
    sheet.want("embedding multiplier", sheet.stated("embedding_multiplier"), "embedding_scale", 1.0)
    sheet.want("residual multiplier", sheet.stated("residual_multiplier"), "residual_scale", 1.0)
    sheet.want("scale of the logits", sheet.stated("logits_scaling"), "logit_scale")


def _enter_layers_without_rope(sheet: Sheet) -> None:
    every = sheet.value("no_rope_layer_interval")
    rotates = sheet.value("no_rope_layers") or [(at + 1) % every for at in _layers(sheet)]
    without = Stated("no_rope_layers", [at for at in _layers(sheet) if not rotates[at]])
    sheet.fixed("layers without rope", without, [at for at in _layers(sheet) if (at + 1) % 4 == 0])
    if pattern := sheet.own("attention.rope_pattern"):
        own = [at for at, does_rotate in enumerate(pattern) if not does_rotate]
        sheet.enter("layers without rope", without, "attention.rope_pattern", own)


def _enter_linear_attention(sheet: Sheet) -> None:
    value_heads = sheet.stated("linear_num_value_heads")
    inner = Stated(
        f"{value_heads.key} × linear_value_head_dim", value_heads.value * sheet.value("linear_value_head_dim")
    )
    sheet.want("convolution", sheet.stated("linear_conv_kernel_dim"), "ssm.conv_kernel")
    sheet.want("size of a key head", sheet.stated("linear_key_head_dim"), "ssm.state_size")
    sheet.want("key heads", sheet.stated("linear_num_key_heads"), "ssm.group_count")
    sheet.want("value heads", value_heads, "ssm.time_step_rank")
    sheet.want("inner width", inner, "ssm.inner_size")

    if kinds := sheet.config.get("layer_types"):
        linear = [at for at, kind in enumerate(kinds) if kind == "linear_attention"]
    else:
        linear = [at for at in _layers(sheet) if (at + 1) % sheet.value("full_attention_interval", 4)]
    every = sheet.own("full_attention_interval", 4)
    recurs = sheet.own("attention.recurrent_layers") or [(at + 1) % every for at in _layers(sheet)]
    own = [at for at, does_recur in enumerate(recurs) if does_recur]
    sheet.enter("layers of linear attention", Stated("layer_types", linear), "attention.recurrent_layers", own)


def _enter_mamba(sheet: Sheet) -> None:
    width, rank = sheet.value("hidden_size"), sheet.stated("time_step_rank")
    if rank.value == "auto":
        rank = rank._replace(value=math.ceil(width / 16))
    sheet.want("convolution", sheet.stated("conv_kernel"), "ssm.conv_kernel")
    sheet.want("inner width", sheet.stated("intermediate_size", sheet.value("expand") * width), "ssm.inner_size")
    sheet.want("state size", sheet.stated("state_size"), "ssm.state_size")
    sheet.want("rank of the time step", rank, "ssm.time_step_rank")
    is_falcon = Stated("whether model_type is falcon_mamba", sheet.config["model_type"] == "falcon_mamba")
    sheet.want("norms in the mixer", is_falcon, "ssm.dt_b_c_rms", False)
    sheet.pass_over("attention.head_count")
