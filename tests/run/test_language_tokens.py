"""Each side tokenizes a text, and renders a chat, with its own tokenizer and template."""

from pathlib import Path

import pytest

import protodump
from benchmarks.inputs import ROOT
from protodump.run.language.chats import rendered_chats
from protodump.run.language.texts import given_text
from tests.support import conversions
from tests.support.language_models import CHAT, START, TEXT, TOKENS, speaking
from tests.support.running import refusal


def differences(old_keys, new_keys, **options):
    """Between two files with the same weights."""
    for name, keys in (("old.gguf", old_keys), ("new.gguf", new_keys)):
        made = speaking(conversions.decoder())
        made.tokenizer = {key: value for key, value in (made.tokenizer | keys).items() if value is not None}
        Path(name).write_bytes(made.gguf())
    result = protodump.diff("old.gguf", "new.gguf", fail_on="outputs", **options)
    found = [difference["summary"] for difference in result.to_dict()["run"]["language"]["differences"]]
    assert result.exit_code == bool(found)
    return found


ADDS_BOS, WRITES_BOS = {"ggml.add_bos_token": True}, {"chat_template": "{{ bos_token }}" + CHAT}
CASES = {
    "a merge": (
        {},
        {"ggml.merges": ["t h", "th e", "o x"]},
        [f'" the" tokenizes differently: "Ġthe"=260 → "Ġ"={TOKENS.index("Ġ")} "the"=259'],
    ),
    "no BOS": (ADDS_BOS, {}, [f'BOS is missing before a text: "{START}"=0 → (none)']),
    "BOS twice": (WRITES_BOS, WRITES_BOS | ADDS_BOS, ["BOS is added", "BOS is doubled in a chat"]),
    "BOS twice on both sides": (WRITES_BOS | ADDS_BOS, WRITES_BOS | ADDS_BOS | {"ggml.padding_token_id": 1}, []),
    "EOS": ({}, {"ggml.add_eos_token": True}, ["EOS is added after a text"]),
    "a chat": ({}, {"chat_template": CHAT.replace(": ", ":")}, ['A chat renders differently: …"user: When']),
    "the same chat, written otherwise": ({}, {"chat_template": "{# A note #}\n" + CHAT}, []),
    "no template": ({}, {"chat_template": None}, ["Only the old model renders a chat; the other: it has no chat"]),
    "a broken template": ({}, {"chat_template": "{% for"}, ["Only the old model renders a chat"]),
}


@pytest.mark.parametrize("name", CASES)
def test_what_differs_is_shown(llama_cpp, name):
    old, new, wanted = CASES[name]
    found = differences(old, new)
    assert len(found) == len(wanted) and all(map(str.startswith, found, wanted)), found


def test_the_tokenizer_can_be_ignored(llama_cpp):
    assert differences({}, {"chat_template": None}, ignore="tokenizer") == []


def test_a_template_stays_in_the_sandbox():
    escaping = "{{ cycler.__init__.__globals__.os.mkdir('escaped') }}"
    assert all("unsafe" in chat.error for chat in rendered_chats(escaping, {}))
    assert not Path("escaped").exists()


def test_a_template_renders_as_in_transformers():
    chat_templates = pytest.importorskip("transformers.utils.chat_template_utils")
    template = """{% for message in messages %}
        {%- if message.role == 'system' %}{% continue %}{% endif %}
        {% generation %}{{ message | tojson }}<é>{% endgeneration %}
    {% endfor %}{{ eos_token }}{% if tools is defined and tools %}tools{% endif %}"""
    ours = rendered_chats(template, {"eos_token": "</s>"})[0]
    turns = [{"role": role, "content": content} for role, content in _TURNS]
    (theirs,), _ = chat_templates.render_jinja_template([turns], chat_template=template, eos_token="</s>")
    assert ours.text == theirs


_TURNS = [
    ("user", "When does the ferry leave?"),
    ("assistant", "At 7:15, from the north pier."),
    ("user", "Thanks! And on Sundays?"),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_as_people_save_it(encoding):
    Path("text.txt").write_bytes(f"{TEXT}é\n".replace("\n", "\r\n").encode(encoding))
    assert given_text("text.txt") == f"{TEXT}é\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b" \n", "it is empty"), ("café au lait".encode("latin-1"), "not UTF-8"), (None, "does not exist")],
)
def test_a_text_that_cannot_be_fed(content, cause):
    if content:
        Path("text.txt").write_bytes(content)
    with pytest.raises(protodump.ProtodumpError, match=cause):
        given_text("text.txt")


@pytest.mark.parametrize("name", ["../secret.txt", ".git/config"])
def test_a_policy_file_names_no_text_from_elsewhere(name):
    Path("m.gguf").write_bytes(speaking(conversions.decoder()).gguf())
    Path("protodump.toml").write_text(f'run = true\ntext = "{name}"\n')
    assert "hidden or outside" in refusal("diff", "m.gguf", "m.gguf")


def test_the_space_that_llama_cpp_puts_after_a_special_token_passes(llama_cpp, torch):
    result = protodump.diff(ROOT / "fixtures/guide/llm", ROOT / "fixtures/guide/llm.gguf", fail_on="outputs")
    assert result.exit_code == 0 and "puts a space after a special token" in result.report(width=300)
