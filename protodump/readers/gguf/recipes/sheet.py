"""A sheet on which each setting of a source is entered beside what a GGUF file has for it."""

from typing import Any, NamedTuple

from protodump.analysis.configs.implied import ModelConfig, value_of
from protodump.analysis.weights.prescription import SettingPair


class Stated(NamedTuple):
    key: str
    value: Any


class Sheet:
    def __init__(self, architecture: str, config: ModelConfig, own: dict[str, Any]) -> None:
        """`own` has the file's settings, by their keys without the architecture's name."""
        self.architecture, self.config, self._own = architecture, config, own
        self.pairs: list[SettingPair] = []
        self.wanted: dict[str, Any] = {}  # the source's values, by the file's keys
        self._seen: set[str] = set()

    def stated(self, key: str, default: Any = None) -> Stated:
        """By the source, or implied."""
        value = value_of(self.config, key)
        return Stated(key, default if value is None else value)

    def value(self, key: str, default: Any = None) -> Any:
        return self.stated(key, default).value

    def own(self, key: str, default: Any = None) -> Any:
        """The file's value. One that is given for each layer counts as one, if all are alike."""
        self._seen.add(key)
        value = self._own.get(key, default)
        is_by_layer = isinstance(value, list) and key.endswith(("_count", "_count_kv", "_length"))
        return value[0] if is_by_layer and value and value.count(value[0]) == len(value) else value

    def want(self, label: str, source: Stated, key: str, default: Any = None) -> None:
        """`default` is what llama.cpp takes if the file lacks the key."""
        self.wanted[key] = source.value
        self.enter(label, source, key, self.own(key, default))

    def want_if_stated(self, label: str, source: Stated, key: str) -> None:
        if self.own(key) is not None and source.value is not None:
            self.want(label, source, key)

    def enter(self, label: str, source: Stated, key: str, value: Any) -> None:
        """With a value that was worked out from the file's key."""
        self._seen.add(key)
        self.pairs.append(SettingPair(label, *source, f"{self.architecture}.{key}", value, key in self._own))

    def fixed(self, label: str, source: Stated, value: Any) -> None:
        """For what no key can say, since llama.cpp has it in its code."""
        self.pairs.append(SettingPair(label, *source, f"llama.cpp's for {self.architecture}", value))

    def pass_over(self, *keys: str) -> None:
        """They change nothing in this model."""
        self._seen.update(keys)

    def unknown_keys(self) -> list[str]:
        return [f"{self.architecture}.{key}" for key in self._own if key not in self._seen]
