"""How a tokenizer splits text before it merges, in the terms of tokenizer.json and by llama.cpp's names."""

from typing import Any

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_DIGIT, _DIGITS = r"\p{N}", r"\p{N}{1,3}"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def _by_words(numbers: str, letters: str = r"\p{L}", signs: str = r"[^\s\p{L}\p{N}]") -> str:
    return rf"{_CONTRACTIONS}|{_LEAD}{letters}+|{numbers}| ?{signs}+[\r\n]*|{_SPACES}"


def _by_case(numbers: str, ending: str = "") -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return rf"{words}|{numbers}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


# The patterns that are applied in turn, and the values of tokenizer.ggml.pre that stand for them.
_NAMES = {
    (_GPT2,): "gpt-2 phi-2 mpt olmo jais roberta-bpe trillion granite-docling exaone4 modern-bert mellum gigachat",
    (_DIGIT, _GPT2): "smollm starcoder refact command-r codeshell exaone minerva-7b",
    (_by_words(_DIGITS),): "llama-bpe llama3 llama-v3 dbrx smaug-bpe falcon3 falcon-h1 midm-2.0 lfm2 glm4 chatglm-bpe",
    (_by_words(_DIGIT),): "qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan kormo solar-open",
    (_by_words(_DIGIT, r"[\p{L}\p{M}]", r"[^\s\p{L}\p{M}\p{N}]"),): "qwen35",
    (_by_case(_DIGIT),): "tekken pixtral",
    (_by_case(_DIGITS, f"{_CONTRACTIONS}?"),): "gpt-4o llama4 minimax-m2",
    (r" ?[^(\s|[.,!?…。，、।۔،])]+",): "bloom poro-chat gpt3-finnish",  # noqa: RUF001
}
# They split in ways that none of the above does.
_OTHERS = "default falcon deepseek-llm deepseek-coder deepseek-v3 viking chameleon"
KNOWN_NAMES = frozenset(" ".join([*_NAMES.values(), _OTHERS]).split())
ADDING_BOS = ("llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "midm-2.0", "lfm2", "tekken", "pixtral")


def names_for(steps: list[dict[str, Any]]) -> list[str]:
    """Those that split as these steps of a pre-tokenizer do, the usual one first. Empty if none is known to."""
    patterns = []
    for step in steps:
        match step:
            case {"type": "ByteLevel", "use_regex": False}:
                pass
            case {"type": "ByteLevel"}:
                patterns.append(_GPT2)
            case {"type": "Digits", "individual_digits": True}:
                patterns.append(_DIGIT)
            case {"type": "Split", "pattern": {"Regex": str(pattern)}}:
                patterns.append(pattern.replace("\r", r"\r").replace("\n", r"\n"))
            case _:
                return []
    return _NAMES.get(tuple(patterns), "").split()
