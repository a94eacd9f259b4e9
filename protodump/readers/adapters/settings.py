"""What adapter_config.json says of how an adapter is merged."""

import math
import re
from typing import Any

from protodump.base.errors import Malformed

# Settings that change how an adapter is trained, and not how it is merged.
_FOR_TRAINING = (
    "eva_config",
    "loftq_config",
    "megatron_config",
    "monteclora_config",
    "runtime_config",
    "velora_config",
)
_APPLIED = ("use_dora", "use_rslora")
_NOT_APPLIED = ("alora_invocation_tokens", "layer_replication", "target_parameters")
# Any other, such as PiSSA, first takes a part out of the base's weights.
_PLAIN_STARTS = (True, False, None, "gaussian", "eva", "orthogonal", "mica")
_REPEATED_GROUP = re.compile(r"(?<!\\)\)[*+{]")


class LoraSettings:
    """Raises Malformed with the rest of a sentence about the adapter."""

    def __init__(self, config: dict[str, Any]) -> None:
        _refuse_other_kinds(config)
        self._config = config
        self.uses_dora = bool(config.get("use_dora"))
        self.is_fan_in_fan_out = bool(config.get("fan_in_fan_out"))
        self.keeps_tying = bool(config.get("ensure_weight_tying"))

    def rank(self, module: str) -> float:
        return self._number("r", "rank_pattern", module)

    def scale(self, module: str) -> float:
        rank = self.rank(module)
        divisor = math.sqrt(rank) if self._config.get("use_rslora") else rank
        return self._number("lora_alpha", "alpha_pattern", module) / divisor

    def saves(self, module: str) -> bool:
        """Whether it is in one of the modules that were trained whole."""
        saved = self._config.get("modules_to_save")
        return isinstance(saved, list) and any(f"{name}." in f"{module}." for name in saved)

    def trained_tokens(self, module: str) -> list[int]:
        tokens = self._config.get("trainable_token_indices")
        if isinstance(tokens, dict):
            # A tied head has the embedding's.
            tokens = next(
                (own for name, own in tokens.items() if module.endswith(name)), next(iter(tokens.values()), 0)
            )
        if not isinstance(tokens, list) or not all(type(token) is int for token in tokens):
            raise Malformed(f"has trained tokens for {module}, and its trainable_token_indices does not list them")
        return tokens

    def _number(self, key: str, patterns_key: str, module: str) -> float:
        """That of the first pattern which matches the end of the name, or else the general one."""
        patterns = self._config.get(patterns_key) or {}
        if not isinstance(patterns, dict):
            raise Malformed(f"has a {patterns_key} that is no table of numbers")
        # Both default to 8.
        number = next((own for pattern, own in patterns.items() if _matches(pattern, module)), self._config.get(key, 8))
        if type(number) not in (int, float) or not abs(number) < 1e30:
            raise Malformed(f"gives {module} the {key} {str(number)[:20]!r}, which is no usable number")
        return float(number)


def _matches(pattern: str, module: str) -> bool:
    if _REPEATED_GROUP.search(pattern):
        raise Malformed(
            f"has the pattern {pattern[:80]!r}, which could take too long to match; list the modules by name"
        )
    try:
        return re.match(rf"(.*\.)?({pattern})$", module) is not None
    except (re.error, RecursionError, OverflowError):
        raise Malformed(f"has the pattern {pattern[:80]!r}, which is no regular expression") from None


def _refuse_other_kinds(config: dict[str, Any]) -> None:
    fix = "merge it with peft, and compare with the result"
    kind = str(config.get("peft_type") or "unknown")
    if kind.upper() != "LORA":
        raise Malformed(f"is of the kind {kind[:40]}, and only peft's LoRA can be applied; {fix}")
    start = config.get("init_lora_weights")
    if start not in _PLAIN_STARTS:
        raise Malformed(
            f"was started with {str(start)[:40]}, which changes the base; save it as a plain LoRA adapter,"
            " with peft's path_initial_model_for_weight_conversion"
        )
    for key, value in config.items():
        # peft names each new variant in one of these two ways.
        is_variant = (key.startswith("use_") or key.endswith("_config")) and key not in (*_APPLIED, *_FOR_TRAINING)
        if value and (is_variant or key in _NOT_APPLIED):
            raise Malformed(f"uses {key[:40]}, which cannot be applied; {fix}")
