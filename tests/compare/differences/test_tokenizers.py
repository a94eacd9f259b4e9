"""A tokenizer is compared by what it means, in whichever files it is kept."""

import base64
import json

import jsonschema
import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support import weight_files
from tests.support.folder_files import (
    BYTE_LEVEL,
    FILES,
    PIECES,
    TEMPLATE,
    TOKENS,
    WEIGHTS,
    WITH_BOS,
    added_token,
    sentencepiece,
    tokenizer_json,
    traded,
    write_folder,
)
from tests.support.running import cli, refusal

TRADED = traded(TOKENS, "a", "b")
CONFIG = FILES["tokenizer_config.json"]
NO_COPIES = dict.fromkeys(("vocab.json", "merges.txt", "special_tokens_map.json"))
NO_TOKENIZER = NO_COPIES | dict.fromkeys(("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"))


def schema(name):
    return json.loads((ROOT / f"protodump/schemas/{name}.schema.json").read_text())


def with_model(**options):
    return tokenizer_json() | {"model": tokenizer_json()["model"] | options}


def pair(tmp_path, edit, base=None):
    return write_folder(tmp_path / "old", FILES, base or {}), write_folder(tmp_path / "new", FILES, base or {}, edit)


# What is edited, what the report must say, and whether that breaks callers.
EDITS = [
    ({"tokenizer.json": tokenizer_json(TRADED)}, 'vocabulary: 2 tokens traded ids  breaking\n    "a": 2 → 3', True),
    ({"vocab.json": {token: at for at, token in enumerate(TRADED)}}, "vocabulary in vocab.json: 2 tokens traded", True),
    ({"tokenizer.json": tokenizer_json([*TOKENS, "d"])}, 'added "d"', False),
    ({"tokenizer.json": tokenizer_json(TOKENS[:-1])}, 'removed "<pad>"', True),
    ({"vocab.json": {token: at for at, token in enumerate(TOKENS[:-1])}}, 'removed "<pad>"', True),
    ({"vocab.json": FILES["vocab.json"] | {"<pad>": 2}}, "in vocab.json", True),
    ({"added_tokens.json": {"<tool>": 8}}, 'added "<tool>"', False),
    ({"tokenizer.json": with_model(merges=["ab c", "a b"])}, "merges: of 2 merges, 2 moved", False),
    ({"tokenizer.json": with_model(merges=[])}, "merges: 2 → 0 merges", False),
    ({"merges.txt": "a b\n"}, "merges in merges.txt: 2 → 1 merges", False),
    ({"tokenizer.json": with_model(byte_fallback=True)}, "model.byte_fallback: false → true", False),
    ({"tokenizer.json": tokenizer_json(normalizer={"type": "NFC"})}, "normalizer: [] → [NFC]", False),
    (
        {"tokenizer.json": tokenizer_json(pre_tokenizer=BYTE_LEVEL | {"add_prefix_space": True})},
        "add_prefix_space",
        False,
    ),
    ({"tokenizer.json": tokenizer_json(post_processor=WITH_BOS)}, "adds BOS: false → true", False),
    ({"tokenizer.json": tokenizer_json(decoder=None)}, "decoder: [ByteLevel] → []", False),
    (
        {"tokenizer.json": tokenizer_json(added_tokens=[added_token(0, "<s>") | {"lstrip": True}])},
        '"<s>": "special" → "special, lstrip"',
        False,
    ),
    ({"tokenizer_config.json": CONFIG | {"eos_token": "<pad>"}}, "EOS in tokenizer_config.json: </s> → <pad>", False),
    ({"special_tokens_map.json": CONFIG | {"eos_token": "<pad>"}}, "EOS: </s> → <pad>", False),
    ({"tokenizer_config.json": CONFIG | {"add_bos_token": True}}, "adds BOS in tokenizer_config.json", False),
    ({"tokenizer_config.json": CONFIG | {"padding_side": "left"}}, 'padding_side: "right" → "left"', False),
    ({"tokenizer_config.json": CONFIG | {"chat_template": "x"}}, "chat template in tokenizer_config.json", False),
    ({"chat_template.jinja": TEMPLATE.replace("</s>", "")}, "-{{ m.content }}</s>\n    +{{ m.content }}\n", False),
    ({"chat_template.jinja": None}, "→ (none)", False),
    ({"additional_chat_templates/tools.jinja": "x"}, 'chat template tools: (none) → "x"', False),
    (NO_COPIES | {"tokenizer.json": None}, "removed tokenizer: 8 tokens", True),
    (NO_TOKENIZER, "removed tokenizer: 8 tokens", True),
]


@pytest.mark.parametrize(("edit", "says", "breaks"), EDITS)
def test_an_edit_shows_against_the_folder_and_against_its_snapshot(tmp_path, edit, says, breaks):
    old, new = pair(tmp_path, edit)
    snapshots = [protodump.dump(folder, "json").encode() for folder in (old, new)]
    jsonschema.validate(json.loads(snapshots[1]), schema("snapshot"))
    assert protodump.diff(snapshots[1], new).verdict == "same"
    for sides in ((old, new), (snapshots[0], new), snapshots):
        found = protodump.diff(*sides)
        assert (found.verdict, {change.category for change in found.changes}) == ("different", {"tokenizer"})
        assert says in found.report()
    jsonschema.validate(json.loads(found.report("json")), schema("report"))
    assert protodump.diff(old, new, fail_on="breaking").verdict == ("different" if breaks else "allowed")
    assert protodump.diff(new, old).verdict == "different"


@pytest.mark.parametrize(
    "edit",
    [
        NO_COPIES,
        {"tokenizer.json": with_model(merges=["a b", "ab c"], continuing_subword_prefix="", ignore_merges=False)},
        {"tokenizer.json": tokenizer_json(pre_tokenizer={"type": "Sequence", "pretokenizers": [BYTE_LEVEL]})},
        {"tokenizer.json": tokenizer_json(post_processor=WITH_BOS | {"single": WITH_BOS["single"][1:]})},
        {"chat_template.jinja": None, "tokenizer_config.json": CONFIG | {"chat_template": TEMPLATE}},
        {"chat_template.jinja": None, "chat_template.json": {"chat_template": TEMPLATE}},
        {"chat_template.jinja": TEMPLATE.replace("\n", "\r\n") + "\r\n", "merges.txt": "\ufeffa b\r\nab c"},
        {"special_tokens_map.json": {"eos_token": added_token(1, "</s>")}},
        {"tokenizer_config.json": CONFIG | {"backend": "tokenizers", "is_local": True, "model_max_length": int(1e30)}},
    ],
)
def test_saving_again_is_no_change(tmp_path, edit):
    assert protodump.diff(*pair(tmp_path, edit)).changes == []


def test_an_edit_of_both_copies_is_said_once(tmp_path):
    edit = {"tokenizer.json": tokenizer_json(TRADED), "vocab.json": {token: at for at, token in enumerate(TRADED)}}
    assert len(protodump.diff(*pair(tmp_path, edit)).changes) == 1


def test_a_stale_copy_shows_though_the_other_side_has_none(tmp_path):
    old, new = pair(tmp_path, {"vocab.json": {token: at for at, token in enumerate(TRADED)}}, NO_COPIES)
    assert protodump.diff(old, new).verdict == protodump.diff(new, old).verdict == "different"


def test_a_list_of_word_pieces_equals_the_tokenizer_that_transformers_builds_from_it(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##b"]
    listed = NO_TOKENIZER | {"config.json": {"model_type": "bert"}, "vocab.txt": "\n".join(tokens) + "\n"}
    built = {
        "added_tokens": [added_token(at, token) for at, token in enumerate(tokens[:5])],
        "normalizer": {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, "lowercase": True},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
    }
    built["model"]["vocab"] = {token: at for at, token in enumerate(tokens)}
    assert protodump.diff(*pair(tmp_path / "1", {"tokenizer.json": built, "vocab.txt": None}, listed)).changes == []
    cased = pair(tmp_path / "2", {"tokenizer_config.json": {"do_lower_case": False}}, listed)
    assert "do_lower_case: true → false" in protodump.diff(*cased).report()


def test_a_step_that_transformers_5_replaced_is_named_and_any_other_change_of_it_fails(tmp_path):
    with_digits = {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": True}, BYTE_LEVEL]}
    config = CONFIG | {"tokenizer_class": "GPT2Tokenizer"}
    base = {"tokenizer.json": tokenizer_json(pre_tokenizer=with_digits), "tokenizer_config.json": config}
    edit = {"tokenizer.json": tokenizer_json()}
    assert protodump.diff(*pair(tmp_path / "1", edit, base)).verdict == "different"
    done = cli(
        "diff", *pair(tmp_path / "2", edit | {"tokenizer_config.json": config | {"backend": "tokenizers"}}, base)
    )
    assert done.returncode == 0 and "tokenizer.pre_tokenizer" in done.out and "may split text differently" in done.err


@pytest.mark.parametrize("base", [NO_TOKENIZER, {}], ids=["alone", "beside tokenizer.json"])
@pytest.mark.parametrize(
    ("content", "says"),
    [
        (sentencepiece([*PIECES[:2], PIECES[3], PIECES[2]]), "2 tokens traded ids"),
        (sentencepiece([*PIECES[:3], ("b", -3, 1)]), '"b": -2.5 → -3.0'),
        (sentencepiece([*PIECES[:3], ("b", -2.5, 5)]), '"b": "ordinary" → "unused"'),
        (sentencepiece(PIECES, add_dummy_prefix=False), "normalizer.add_dummy_prefix"),
    ],
    ids=["ids", "score", "type", "normalizer"],
)
def test_sentencepiece(tmp_path, base, content, says):
    found = protodump.diff(
        *pair(tmp_path, {"tokenizer.model": content}, base | {"tokenizer.model": sentencepiece(PIECES)})
    )
    assert says in found.report() and len(found.changes) == 1


def test_ranks_as_tiktoken_keeps_them(tmp_path):
    def ranks(tokens):
        return "".join(f"{base64.b64encode(token.encode()).decode()} {at}\n" for at, token in enumerate(tokens))

    sides = pair(tmp_path, {"original/tokenizer.model": ranks(TRADED)}, {"original/tokenizer.model": ranks(TOKENS)})
    assert "original: vocabulary: 2 tokens traded ids" in protodump.diff(*sides).report()


def test_steps_in_two_notations_are_not_compared(tmp_path):
    scored = {"model": {"type": "Unigram", "vocab": [[text, score] for text, score, _ in PIECES]}}
    base = NO_TOKENIZER | {"tokenizer.model": sentencepiece(PIECES)}
    assert (
        protodump.diff(*pair(tmp_path, {"tokenizer.model": None, "tokenizer.json": scored}, base)).verdict
        == "incomplete"
    )


def test_a_tokenizer_that_lfs_did_not_fetch_is_not_compared(tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    old, new = pair(tmp_path, {"tokenizer.json": pointer})
    assert protodump.diff(old, new).verdict == "incomplete" and cli("check", new).returncode == 1


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json", "vocab.json", "tokenizer.model"])
def test_a_cut_file_is_named(tmp_path, name):
    old, new = pair(tmp_path, {}, {"tokenizer.model": sentencepiece(PIECES)})
    (new / name).write_bytes((new / name).read_bytes()[:-4])
    assert name in refusal("diff", old, new)
    done = cli("check", new)
    assert done.returncode == 2 and name in done.out


def gguf(tokens=TOKENS, **keys):
    usual = {"model": "gpt2", "tokens": tokens, "token_type": [3, 3, 1, 1, 1, 1, 1, 1], "eos_token_id": 1}
    return weight_files.gguf(WEIGHTS, {f"tokenizer.ggml.{key}": value for key, value in (usual | keys).items()})


@pytest.mark.parametrize(
    ("new", "key", "says"),
    [
        (gguf(TRADED), "tokens", "2 tokens traded ids  breaking"),
        (gguf(eos_token_id=7), "eos_token_id", "EOS (tokenizer.ggml.eos_token_id): </s> → <pad>"),
        (gguf(eos_token_id=99), "eos_token_id", "99"),
        (gguf(token_type=[3, 1, 1, 1, 1, 1, 1, 1]), "token_type", '"</s>": "special" → "ordinary"'),
        (gguf(pre="qwen2"), "pre", 'pre-tokenizer (tokenizer.ggml.pre): (none) → "qwen2"'),
        (gguf(merges=["a b"]), "merges", 'added "a b"'),
        (gguf(novelty=1), "novelty", "novelty"),
    ],
)
def test_gguf(new, key, says):
    for old in (gguf(), protodump.dump(gguf(), "json").encode()):
        found = protodump.diff(old, new)
        assert {(change.category, change.field) for change in found.changes} == {("tokenizer", f"tokenizer.ggml.{key}")}
        assert says in found.report()
    assert protodump.diff(gguf(), new, ignore_properties=f"tokenizer.ggml.{key}").verdict == "allowed"


def test_a_pattern_names_a_part(tmp_path):
    sides = pair(tmp_path, {"chat_template.jinja": "x"})
    assert protodump.diff(*sides, ignore_properties="tokenizer.chat_template").verdict == "allowed"
    assert protodump.diff(*sides, ignore_properties="tokenizer.eos_token").verdict == "different"


@pytest.mark.parametrize("report_format", ["text", "markdown", "json", "junit", "github", "html"])
def test_every_report_says_it(tmp_path, report_format):
    done = cli(
        "diff",
        *pair(tmp_path, {"tokenizer.json": tokenizer_json(TRADED)}),
        "--format",
        report_format,
        "-o",
        tmp_path / "out",
    )
    assert done.returncode == 1 and "2 tokens traded ids" in (tmp_path / "out").read_text()
