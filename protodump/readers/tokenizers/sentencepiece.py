"""A SentencePiece model: a protobuf message with the pieces, and how text is prepared for them."""

from functools import cache
from typing import Any

import xxhash

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.text import decode
from protodump.model.tokenizer import TOKEN_TYPES, Notation, Tokenizer
from protodump.readers.plain import plain_number

_METHODS = {1: "Unigram", 2: "BPE", 3: "Word", 4: "Char"}
# A field whose default is not zero is declared as a list, which is empty if the field was not given.
_MESSAGES = {
    "Model": "1 pieces Piece[]; 2 training Training; 3 normalizer Normalizer; 5 denormalizer Normalizer",
    "Piece": "1 text bytes; 2 score float; 3 type int32",
    "Training": "3 method int32; 24 space_is_suffix bool; 35 byte_fallback bool; 44 unknown_text bytes[]; "
    "45 unk bytes[]; 46 bos bytes[]; 47 eos bytes[]; 48 pad bytes[]",
    "Normalizer": "2 character_map bytes; 3 add_dummy_prefix bool[]; 4 remove_extra_whitespaces bool[]; "
    "5 escape_whitespaces bool[]",
}
_SPECIAL = {"unk": b"<unk>", "bos": b"<s>", "eos": b"</s>", "pad": b"<pad>"}


@cache
def model_class() -> Any:
    from protodump.readers.protobuf.schemas import build

    return build("pieces", _MESSAGES)["Model"]


def read_sentencepiece(blob: Blob) -> Tokenizer:
    from google.protobuf.message import DecodeError

    if blob.size > limits.MAX_HEADER_BYTES:
        raise Malformed(f"it takes over {limits.MAX_HEADER_BYTES // limits.MIB} MiB")
    try:
        message = model_class().FromString(blob.whole())
    except DecodeError:
        raise Malformed("the SentencePiece model is cut short or damaged") from None
    # These come after the pieces, so a file that is cut between two fields lacks them.
    if not (message.pieces and message.HasField("training") and message.HasField("normalizer")):
        raise Malformed("the SentencePiece model is cut short: it lacks its pieces or its settings")
    found = Tokenizer(notation=Notation.SENTENCEPIECE, steps=_steps(message))
    for token_id, piece in enumerate(message.pieces):
        found.tokens[token_id], found.scores[token_id] = decode(piece.text), plain_number(piece.score)
        if piece.type not in (0, 1):
            found.types[token_id] = TOKEN_TYPES.get(piece.type, f"type {piece.type}")
    return found


def _last(values: Any, default: Any) -> Any:
    return values[-1] if values else default


def _steps(message: Any) -> dict[str, Any]:
    training = message.training
    model = {
        "type": _METHODS.get(training.method or 1, training.method),
        "byte_fallback": training.byte_fallback,
        "treat_whitespace_as_suffix": training.space_is_suffix,
        "unk_surface": decode(_last(training.unknown_text, " ⁇ ")),
    }
    model |= {f"{role}_piece": decode(_last(getattr(training, role), usual)) for role, usual in _SPECIAL.items()}
    return {"model": model, "normalizer": _normalizer(message.normalizer), "decoder": _normalizer(message.denormalizer)}


def _normalizer(message: Any) -> dict[str, Any]:
    switches = ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces")
    found: dict[str, Any] = {name: _last(getattr(message, name), True) for name in switches}
    if message.character_map:
        found["precompiled_charsmap"] = f"#{xxhash.xxh3_128_hexdigest(message.character_map)}"
    return found
