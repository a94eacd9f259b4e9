"""JSON and YAML files as plain data."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.readers.plain import plain_json, plain_number
from protodump.readers.protobuf import text_forms
from protodump.sources.text import read_text


class NotPlainData(Exception):
    """A sound file that holds more than plain data, or too much of it."""


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    """Say in which file of a folder a fault lies."""
    try:
        yield
    except Malformed as error:
        raise Malformed(f"in {name}, {error}") from None


def limited_text(blob: Blob) -> str:
    if blob.size > limits.MAX_HEADER_BYTES:
        raise Malformed(f"it takes over {limits.MAX_HEADER_BYTES // limits.MIB} MiB")
    return read_text(blob)


def json_data(blob: Blob) -> Any:
    return plain_json(text_forms.load_json(limited_text(blob)))


def json_object(blob: Blob) -> dict[str, Any]:
    return _an_object(json_data(blob))


def large_json_object(blob: Blob) -> dict[str, Any]:
    """For a vocabulary, whose size makes each pass count. Its numbers and its depth are left to the caller."""
    try:
        return _an_object(json.loads(limited_text(blob), object_pairs_hook=text_forms.without_duplicates))
    except json.JSONDecodeError as error:
        raise text_forms.SyntaxFault(error.lineno, error.colno, error.msg.removesuffix(" at").lower()) from None
    except ValueError as error:
        raise Malformed(str(error)[:200]) from None
    except RecursionError:
        raise Malformed(f"it nests more than {limits.MAX_NESTING} deep") from None


def _an_object(data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise Malformed("there is no JSON object")
    return data


def any_data(blob: Blob, name: str) -> Any:
    """Of a file that only its suffix says anything about."""
    if name.lower().endswith(".json"):
        return _any_json(blob)
    return _yaml_data(blob)


def _any_json(blob: Blob) -> Any:
    if blob.size > limits.MAX_JSON_BYTES:
        raise NotPlainData
    try:
        return json_data(blob)
    except text_forms.SyntaxFault:
        # Logs have a record on each line, and are often named .json too.
        with contextlib.suppress(ValueError, RecursionError):
            if [json.loads(line) for line in read_text(blob).split("\n") if line.strip()]:
                raise NotPlainData from None
        raise


def _yaml_data(blob: Blob) -> Any:
    import yaml

    if blob.size > limits.MAX_YAML_BYTES:
        raise NotPlainData
    try:
        documents = list(yaml.safe_load_all(read_text(blob)))
    except (yaml.constructor.ConstructorError, ValueError, TypeError, AttributeError, KeyError, RecursionError):
        # A tag for a class of the program that reads it, or a value that is not what its tag says.
        raise NotPlainData from None
    except yaml.YAMLError as error:
        raise Malformed("it is not valid YAML: " + " ".join(str(error).split())[:200]) from None
    # An alias costs a few bytes, however much it stands for.
    return _plain_yaml(documents[0] if len(documents) == 1 else documents, iter(range(limits.MAX_YAML_BYTES)))


def _plain_yaml(value: Any, room: Iterator[int], depth: int = 0) -> Any:
    if depth > limits.MAX_NESTING or next(room, None) is None:
        raise NotPlainData
    if isinstance(value, dict):
        entries = {str(key): _plain_yaml(item, room, depth + 1) for key, item in value.items()}
        if len(entries) < len(value):
            raise NotPlainData
        return entries
    if isinstance(value, list | tuple):
        return [_plain_yaml(item, room, depth + 1) for item in value]
    if isinstance(value, set | bytes):
        raise NotPlainData
    return plain_number(value) if value is None or isinstance(value, str | int | float) else value.isoformat()
