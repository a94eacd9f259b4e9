"""The text that both models are fed: the built-in one, or the user's."""

from importlib import resources

from protodump.base import limits
from protodump.base.errors import Malformed, ProtodumpError, Unreadable
from protodump.sources.files import FileBlob
from protodump.sources.text import read_text


def built_in_text(special_tokens: list[str]) -> str:
    """The special tokens do not end it, since a last token is fed to no prediction."""
    text = resources.files(__package__).joinpath("text.txt").read_text(encoding="utf-8")
    return text + "".join(special_tokens) + "\nThe end.\n"


def given_text(path: str) -> str:
    try:
        blob = FileBlob(path, path)
        if blob.size > limits.MAX_FED_TEXT_BYTES:
            raise Malformed(f"it has over {limits.MAX_FED_TEXT_BYTES // limits.MIB} MiB; give a part of it")
        text = read_text(blob)
        text.encode()
    except Unreadable as error:
        raise ProtodumpError(f"--text: {error}") from None
    except Malformed as error:
        raise ProtodumpError(f"--text {path}: {error}") from None
    except UnicodeEncodeError:
        raise ProtodumpError(f"--text {path}: it is not UTF-8; save it as that") from None
    if "\0" in text:
        raise ProtodumpError(f"--text {path}: it is not text, since it has zero bytes")
    if not text.strip():
        raise ProtodumpError(f"--text {path}: it is empty")
    return text
