"""The steps of tokenizer.json in one spelling, whichever version of `tokenizers` wrote them.

Each of normalizer, pre_tokenizer, post_processor and decoder becomes a flat list, without the options that do nothing.
"""

from typing import Any

import xxhash

from protodump.base.errors import Malformed
from protodump.model.text import encode

TokenizerStep = dict[str, Any]

# With the key under which a Sequence lists its steps.
STAGES = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
_PLAIN_TEMPLATE = {"type": "Template", "single": "$A", "pair": "$A $B:1"}
_MODEL_DEFAULTS: dict[str, TokenizerStep] = {
    "BPE": {"fuse_unk": False, "byte_fallback": False, "ignore_merges": False},
    "Unigram": {"byte_fallback": False},
}


def stage_steps(stage: str, stated: Any) -> list[TokenizerStep]:
    if stated is None:
        return []
    if not isinstance(stated, dict):
        raise Malformed(f"its {stage} is no JSON object")
    try:
        if stated.get("type") == "Sequence":
            return [step for inner in stated[STAGES[stage]] for step in stage_steps(stage, inner)]
        step = _respelled(stage, {key: value for key, value in stated.items() if value is not None})
    except (KeyError, TypeError, ValueError, AttributeError):
        raise Malformed(f"a step of its {stage} lacks what its type needs") from None
    return [step] if step and step != _PLAIN_TEMPLATE else []


def _respelled(stage: str, step: TokenizerStep) -> TokenizerStep | None:
    match step.get("type"):
        case "ByteLevel":
            return _byte_level(stage, step)
        case "Metaspace":
            scheme = step.get("prepend_scheme", "always") if step.get("add_prefix_space", True) else "never"
            rest = {key: value for key, value in step.items() if key not in ("str_rep", "add_prefix_space")}
            return {"split": True} | rest | {"prepend_scheme": scheme}
        case "Precompiled":
            digest = xxhash.xxh3_128_hexdigest(encode(step.get("precompiled_charsmap", "")))
            return step | {"precompiled_charsmap": f"#{digest}"}
        case "Punctuation":
            return {"behavior": "Isolated"} | step
        case "TemplateProcessing":
            texts = {name: _template(step[name], step["special_tokens"]) for name in ("single", "pair")}
            return {"type": "Template"} | texts
        case "BertProcessing":
            return bert_template(*(f"{token}={token_id}" for token, token_id in (step["cls"], step["sep"])))
    return step


def _byte_level(stage: str, step: TokenizerStep) -> TokenizerStep | None:
    """One class serves three stages, and each reads only some of its options."""
    if stage == "pre_tokenizer":
        options = {"add_prefix_space": step["add_prefix_space"], "use_regex": step.get("use_regex", True)}
        return {"type": "ByteLevel"} | options
    if stage == "post_processor":
        return {"type": "TrimOffsets", "add_prefix_space": step["add_prefix_space"]} if step["trim_offsets"] else None
    return {"type": "ByteLevel"}


def bert_template(first: str, last: str) -> TokenizerStep:
    return {"type": "Template", "single": f"{first} $A {last}", "pair": f"{first} $A {last} $B:1 {last}:1"}


def _template(pieces: list[TokenizerStep], special: dict[str, TokenizerStep]) -> str:
    """[CLS]=101 $A [SEP]=102"""
    words = []
    for piece in pieces:
        ((sort, stated),) = piece.items()
        if sort == "Sequence":
            word = f"${stated['id']}"
        else:
            listed = special[stated["id"]]
            word = "+".join(map(str, listed["tokens"])) + "=" + "+".join(map(str, listed["ids"]))
        words.append(f"{word}:{stated['type_id']}" if stated["type_id"] else word)
    return " ".join(words)


def model_step(stated: TokenizerStep) -> TokenizerStep:
    """The options of the model, without its vocabulary. Early files do not name its type."""
    if "type" in stated:
        method = str(stated["type"])
    elif "merges" in stated:
        method = "BPE"
    elif isinstance(stated["vocab"], list):
        method = "Unigram"
    else:
        method = "WordPiece" if "max_input_chars_per_word" in stated else "WordLevel"
    options = {
        key: value for key, value in stated.items() if key not in ("vocab", "merges") and value not in (None, "")
    }
    return _MODEL_DEFAULTS.get(method, {}) | options | {"type": method}


def added_ends(post_processor: list[TokenizerStep]) -> dict[str, bool]:
    """Whether a token is put before a text, and one after it."""
    adds = {"bos": False, "eos": False}
    for step in post_processor:
        if step.get("type") == "RobertaProcessing":
            return {"bos": True, "eos": True}
        if step.get("type") == "Template":
            words = str(step.get("single")).split(" ")
            adds = {"bos": not words[0].startswith("$"), "eos": not words[-1].startswith("$")}
    return adds
