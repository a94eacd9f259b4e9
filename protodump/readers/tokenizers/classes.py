"""What a tokenizer's class in transformers supplies where the files are silent. A later saving spells it out."""

from dataclasses import dataclass, field
from typing import Any

from protodump.model.tokenizer import Notation, Tokenizer
from protodump.readers.tokenizers import steps
from protodump.readers.tokenizers.configs import MORE_SPECIAL

_CLASS = "tokenizer_class"
_NO_LIMIT = 10**18


@dataclass
class _Usual:
    special: str = ""  # each role and its token
    settings: dict[str, Any] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # by role, where that is not just "special"


_ANY_CLASS: dict[str, Any] = {
    "padding_side": "right",
    "truncation_side": "right",
    "clean_up_tokenization_spaces": False,
}
_ANY_CLASS |= {"split_special_tokens": False, "add_prefix_space": False}
_WORD_PIECES = {"do_lower_case": True, "do_basic_tokenize": True, "tokenize_chinese_chars": True}
_BYTES = {"errors": "replace"}
_ROBERTA = "bos <s> eos </s> sep </s> cls <s> unk <unk> pad <pad> mask <mask>"
_GPT2 = "bos <|endoftext|> eos <|endoftext|> unk <|endoftext|>"
_LLAMA = {"padding_side": "left", "use_default_system_prompt": False, "spaces_between_special_tokens": False}
_USUAL = {
    "BertTokenizer": _Usual("unk [UNK] sep [SEP] pad [PAD] cls [CLS] mask [MASK]", _WORD_PIECES),
    "MPNetTokenizer": _Usual(_ROBERTA.replace("<unk>", "[UNK]"), _WORD_PIECES),
    "GPT2Tokenizer": _Usual(_GPT2, _BYTES),
    "WhisperTokenizer": _Usual(_GPT2, _BYTES | {"predict_timestamps": False}),
    "Qwen2Tokenizer": _Usual("eos <|endoftext|> unk <|endoftext|> pad <|endoftext|>", _BYTES),
    "RobertaTokenizer": _Usual(_ROBERTA, _BYTES | {"trim_offsets": True}),
    "XLMRobertaTokenizer": _Usual(_ROBERTA, {"add_prefix_space": True}),
    "T5Tokenizer": _Usual("eos </s> unk <unk> pad <pad>", {"extra_ids": 100}),
    "Wav2Vec2CTCTokenizer": _Usual(
        "bos <s> eos </s> unk <unk> pad <pad> word_delimiter |",
        {"do_lower_case": False, "replace_word_delimiter_char": " "},
        dict.fromkeys(("bos", "eos", "unk", "pad"), "added, lstrip, rstrip, not normalized"),
    ),
    "LlamaTokenizer": _Usual("bos <s> eos </s> unk <unk>", _LLAMA),
    "GemmaTokenizer": _Usual("bos <bos> eos <eos> unk <unk> pad <pad> mask <mask>", _LLAMA),
}
# Models name these classes for tokenizers whose steps are a little different, which transformers 5 then replaces.
_REBUILDING = ("GPT2Tokenizer", "LlamaTokenizer", "T5Tokenizer", "XLMRobertaTokenizer")
_SAME_CLASS = dict.fromkeys(("DistilBertTokenizer", "ElectraTokenizer", "MobileBertTokenizer"), "BertTokenizer")
_SAME_CLASS |= {"BartTokenizer": "RobertaTokenizer", "PreTrainedTokenizer": "TokenizersBackend"}
_BY_MODEL_TYPE = dict.fromkeys(("bert", "distilbert", "electra", "mobilebert"), "BertTokenizer")
_BY_MODEL_TYPE |= dict.fromkeys(("roberta", "bart"), "RobertaTokenizer")
_BY_MODEL_TYPE |= {"gpt2": "GPT2Tokenizer", "xlm-roberta": "XLMRobertaTokenizer", "t5": "T5Tokenizer"}
_BY_MODEL_TYPE |= {"mpnet": "MPNetTokenizer", "whisper": "WhisperTokenizer", "qwen2": "Qwen2Tokenizer"}
_BY_MODEL_TYPE |= {"wav2vec2": "Wav2Vec2CTCTokenizer"}


def fill_in(tokenizer: Tokenizer, config: dict[str, Any], ids: dict[str, int]) -> None:
    """`config` is the model's, which names the class if the tokenizer does not."""
    stated = tokenizer.settings.get(_CLASS) or config.get(_CLASS) or _BY_MODEL_TYPE.get(str(config.get("model_type")))
    name = str(stated or "").removesuffix("Fast")
    name = _SAME_CLASS.get(name, name)
    usual = _USUAL.get(name, _Usual())
    words = usual.special.split()
    special = dict(zip(words[::2], words[1::2], strict=True)) | tokenizer.special
    tokenizer.special = {role: token for role, token in special.items() if token}
    tokenizer.settings = _ANY_CLASS | usual.settings | _said(tokenizer) | ({_CLASS: name} if name else {})
    if name == "T5Tokenizer" and type(count := tokenizer.settings["extra_ids"]) is int and count <= len(ids):
        tokenizer.settings.setdefault(MORE_SPECIAL, sorted(f"<extra_id_{number}>" for number in range(count)))
    marked = dict.fromkeys([*tokenizer.special.values(), *tokenizer.settings.get(MORE_SPECIAL, ())], "special")
    marked |= {tokenizer.special[role]: sort for role, sort in usual.types.items() if role in tokenizer.special}
    tokenizer.types = {ids[token]: sort for token, sort in marked.items() if token in ids} | tokenizer.types
    built = _class_steps(name, tokenizer, ids)
    if tokenizer.notation == Notation.VOCABULARY and "model" in built and tokenizer.tokens:
        tokenizer.notation, tokenizer.steps = Notation.TOKENIZERS, built | tokenizer.steps
        tokenizer.adds = steps.added_ends(built["post_processor"]) | tokenizer.adds
    if name in _REBUILDING:
        stages = [stage for stage in ("normalizer", "pre_tokenizer") if stage in built]
        tokenizer.class_steps = [stage for stage in stages if tokenizer.steps.get(stage) == built[stage]]


def _said(tokenizer: Tokenizer) -> dict[str, Any]:
    """The settings, without those that are empty or that only repeat tokenizer.json."""
    repeated = _repeated(tokenizer.steps.get("truncation"), tokenizer.steps.get("padding"))
    said = {key: value for key, value in tokenizer.settings.items() if value not in (None, [], {}, repeated.get(key))}
    # A number of over 64 bits is kept in hexadecimal.
    length = said.get("model_max_length", 0)
    if str(length).startswith("0x") or (isinstance(length, int | float) and length > _NO_LIMIT):
        del said["model_max_length"]
    return said


def _repeated(truncation: Any, padding: Any) -> dict[str, Any]:
    found = {}
    if isinstance(padding, dict):
        found["pad_token_type_id"] = padding.get("pad_type_id")
        found["pad_to_multiple_of"] = padding.get("pad_to_multiple_of")
        found["max_length"] = padding["strategy"].get("Fixed") if isinstance(padding.get("strategy"), dict) else None
    if isinstance(truncation, dict):
        strategies = {"LongestFirst": "longest_first", "OnlyFirst": "only_first", "OnlySecond": "only_second"}
        found["truncation_strategy"] = strategies.get(str(truncation.get("strategy")))
        found["max_length"], found["stride"] = truncation.get("max_length"), truncation.get("stride")
    return found


def _class_steps(name: str, tokenizer: Tokenizer, ids: dict[str, int]) -> dict[str, Any]:
    """All the steps, or only some, or none."""
    settings = tokenizer.settings
    if name == "BertTokenizer":
        return _word_piece_steps(tokenizer, ids)
    if name == "GPT2Tokenizer" and not any(tokenizer.adds.values()):
        return {
            "model": steps.model_step({"type": "BPE"}),
            "normalizer": [],
            "pre_tokenizer": [
                {"type": "ByteLevel", "add_prefix_space": settings["add_prefix_space"], "use_regex": True}
            ],
            "post_processor": [],
            "decoder": [{"type": "ByteLevel"}],
        }
    if name == "LlamaTokenizer":
        scheme = "always" if settings.get("legacy") else "first"
        metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
        return {"normalizer": [], "pre_tokenizer": [metaspace]}
    if name in ("T5Tokenizer", "XLMRobertaTokenizer"):
        metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
        character_map = [step for step in tokenizer.steps.get("normalizer", ()) if _is_character_map(step)]
        return {"normalizer": character_map, "pre_tokenizer": [{"type": "WhitespaceSplit"}, metaspace]}
    return {}


def _is_character_map(step: Any) -> bool:
    return isinstance(step, dict) and step.get("type") == "Precompiled"


def _word_piece_steps(tokenizer: Tokenizer, ids: dict[str, int]) -> dict[str, Any]:
    settings, special = tokenizer.settings, tokenizer.special
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": settings["tokenize_chinese_chars"],
        "strip_accents": settings.get("strip_accents"),
        "lowercase": settings["do_lower_case"],
    }
    model = {"unk_token": special.get("unk"), "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    ends = [f"{special.get(role)}={ids.get(special.get(role, ''))}" for role in ("cls", "sep")]
    return {
        "model": steps.model_step(model | {"type": "WordPiece"}),
        "normalizer": steps.stage_steps("normalizer", normalizer),
        "pre_tokenizer": [{"type": "BertPreTokenizer"}],
        "post_processor": [steps.bert_template(*ends)],
        "decoder": [{"type": "WordPiece", "prefix": "##", "cleanup": True}],
    }
