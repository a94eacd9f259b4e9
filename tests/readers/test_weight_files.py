"""safetensors, PyTorch and GGUF files: what is read from them, and what is refused."""

import json
import shutil
import struct

import numpy as np
import pytest

import protodump
from benchmarks.inputs import table
from benchmarks.speed import measure
from benchmarks.weight_files import large_safetensors
from tests.support import weight_files as writing
from tests.support.building import found, noise, only, verdict
from tests.support.running import PROGRAM, cli, refusal, rows, run, strict_json
from tests.support.schemas import SCHEMAS

WRITERS = {
    "safetensors": writing.safetensors,
    "pt": writing.pytorch,
    "pth": writing.legacy_pytorch,
    "gguf": writing.gguf,
}
ROLES = ("q_proj", "k_proj", "v_proj")
LAYERS = {
    f"layers.{at}.attn.{role}.weight": noise(32, 32, seed=3 * at + number)
    for at in range(4)
    for number, role in enumerate(ROLES)
}
EDITED = "layers.2.attn.k_proj.weight"
each_format = pytest.mark.parametrize("suffix", WRITERS)


def edited(tensors=LAYERS, name=EDITED):
    moved = tensors[name].copy()
    moved[3, 5] += 0.5
    return tensors | {name: moved}


def report(old, new, **options):
    return protodump.diff(old, new, **options).report(width=200)


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return name


@each_format
def test_one_value_is_found(suffix):
    change = only(WRITERS[suffix](LAYERS), WRITERS[suffix](edited()))
    assert (change["category"], change["delta"]["changed"], change["delta"]["max_at"]) == ("weights", 1, [3, 5])
    assert EDITED in report(WRITERS[suffix](LAYERS), WRITERS[suffix](edited()))


@each_format
def test_the_order_of_tensors_is_no_change(suffix):
    assert verdict(WRITERS[suffix](LAYERS), WRITERS[suffix](dict(reversed(LAYERS.items())))) == "same"


@each_format
def test_every_command(suffix, tmp_path):
    old, new = (saved(tmp_path, f"{n}.{suffix}", WRITERS[suffix](each)) for n, each in enumerate((LAYERS, edited())))
    assert strict_json(cli("info", old, "--json").out)["parameters"] == 12 * 32 * 32
    assert f"tensor {EDITED}: float32[32,32]" in cli("dump", old, "--style", "listing").out
    assert cli("dump", old).out.count("TensorProto shape: [32 32]") == 12
    assert cli("tensor", new, EDITED, "-o", "k.npy").returncode == 0
    np.testing.assert_array_equal(np.load("k.npy"), edited()[EDITED])
    assert cli("dump", old, "--style", "json", "-o", "old.json").returncode == 0
    SCHEMAS["snapshot"].validate(json.loads((tmp_path / "old.json").read_text()))
    assert [cli("diff", "old.json", each).returncode for each in (old, new)] == [0, 1]
    for command in (("view", old), ("diff", old, new, "--format", "html")):
        assert cli(*command, "-o", "page.html").returncode in (0, 1)
        assert EDITED in (tmp_path / "page.html").read_text(encoding="utf-8")


@each_format
def test_git(suffix, repo):
    name = saved(repo, f"model.{suffix}", WRITERS[suffix](LAYERS))
    run("git", "add", "-A"), run("git", "commit", "-qm", "Add")
    assert cli("git", "install").returncode == 0
    saved(repo, name, WRITERS[suffix](edited()))
    assert "1 of 1,024 values changed" in run("git", "diff").out
    done = cli("git", "diff")
    assert done.returncode == 1 and EDITED in done.out
    run("git", "commit", "-qam", "Edit")
    assert f"+tensor {EDITED}" in run("git", "show").out


def test_install_again_adds_the_new_patterns(repo):
    cli("git", "install")
    attributes = repo / ".git/info/attributes"
    whole = attributes.read_text()
    attributes.write_text("".join(each for each in whole.splitlines(True) if "safetensors" not in each))
    assert cli("git", "install").returncode == 0
    assert sorted(attributes.read_text().splitlines()) == sorted(whole.splitlines())
    assert "protodump" in run("git", "check-attr", "diff", "a.safetensors").out


def test_a_prefix_is_said_once_and_hides_no_edit():
    new = writing.safetensors({f"module.{name}": each for name, each in edited().items()})
    text = report(writing.safetensors(LAYERS), new)
    assert "all 12 names gain the prefix module." in text and "1 of 1,024 values changed" in text


def test_a_merged_adapter_is_told_by_its_rank():
    merged = {
        name: each + 0.01 * noise(32, 2, seed=at + 50) @ noise(2, 32, seed=at + 90) if "k_proj" not in name else each
        for at, (name, each) in enumerate(LAYERS.items())
    }
    text = report(writing.safetensors(LAYERS), writing.safetensors(merged))
    assert "rank-2 update" in text and "q_proj and v_proj in all 4 layers" in text


def test_what_breaks_a_loader():
    old = writing.safetensors(LAYERS)
    less = {name: each for name, each in LAYERS.items() if name != EDITED}
    for tensors, expected in (
        (less, "different"),
        (LAYERS | {EDITED: np.concatenate([LAYERS[EDITED]] * 2)}, "different"),
        (less | {"other": LAYERS[EDITED]}, "different"),
        (LAYERS | {"head": noise(3)}, "allowed"),
        (edited(), "allowed"),
    ):
        assert verdict(old, writing.safetensors(tensors), fail_on="breaking") == expected


def test_shards_are_no_change_and_a_configuration_is_one(tmp_path):
    old = writing.model_folder(tmp_path / "old", LAYERS, eps=1e-5)
    assert verdict(old, writing.model_folder(tmp_path / "sharded", LAYERS, 3, eps=1e-5)) == "same"
    new = writing.model_folder(tmp_path / "new", LAYERS, 2, eps=1e-6)
    assert (only(old, new)["field"], only(old, new)["after"]) == ("config.eps", 1e-6)
    assert verdict(old, new, ignore_properties="config.eps") != "different"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(tmp_path, encoding):
    old, new = (writing.model_folder(tmp_path / name, LAYERS, 2, name="é") for name in ("old", "new"))
    for path in new.glob("*.json"):
        path.write_text(
            json.dumps(json.loads(path.read_text()), indent=2, ensure_ascii=False), encoding, newline="\r\n"
        )
    assert verdict(old, new) == verdict(*(each / "model.safetensors.index.json" for each in (old, new))) == "same"


def test_a_lost_shard_is_not_compared(tmp_path):
    old, new = (writing.model_folder(tmp_path / name, LAYERS, 2) for name in ("old", "new"))
    (new / "model-00002-of-00002.safetensors").unlink()
    done = cli("diff", old, new)
    assert done.returncode == 2 and "model-00002-of-00002.safetensors" in done.out and "removed" not in done.out


def test_a_changed_shard_finds_its_model_in_git_and_in_folders(repo, tmp_path):
    writing.model_folder(repo / "models/llm", LAYERS, 3)
    shutil.copytree(repo / "models", tmp_path / "before")
    run("git", "add", "-A"), run("git", "commit", "-qm", "Add")
    writing.model_folder(repo / "models/llm", edited(), 3)
    for command in (("git", "diff"), ("diff", tmp_path / "before", "models")):
        done = cli(*command)
        assert done.returncode == 1 and "1 of 12 tensors changed" in done.out, done.out + done.err


@pytest.mark.parametrize("shard", ["../secret.safetensors", "/etc/secret.safetensors"])
def test_a_shard_outside_the_folder(tmp_path, shard):
    saved(tmp_path, "secret.safetensors", writing.safetensors({"w": noise(2)}))
    (tmp_path / "m").mkdir()
    (tmp_path / "m/model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": shard}}))
    assert "outside the model's folder" in refusal("info", "m")


@pytest.mark.parametrize("shard", ["a\0b", "\ud800"])
def test_a_shard_whose_name_no_file_can_have(tmp_path, shard):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": shard}}))
    (finding,) = protodump.check("m").findings
    assert finding.rule == "present" and "is not a path" in finding.message


def test_plain_data_is_compared_by_its_path():
    old, new = (writing.pytorch(LAYERS, epoch=3, groups=[{"lr": rate}]) for rate in (0.1, 0.01))
    change = only(old, new)
    assert (change["category"], change["field"], change["after"]) == ("other", "groups[0].lr", 0.01)
    assert found(old, new, ignore_properties="groups") == []


def test_a_view_equals_its_copy():
    stored = noise(4, 6)
    for view, layout in ((stored.T, ((6, 4), (1, 6))), (stored[1::2, 2:5], ((2, 3), (12, 1), 8))):
        opcodes = b"}" + writing.pickled("w") + writing.tensor_pickle("s", 24, *layout) + b"s"
        assert verdict(writing.archive(opcodes, s=stored.tobytes()), writing.pytorch({"w": view})) == "same"


@pytest.mark.parametrize("module", ["os", "planted"])
def test_a_pickle_is_never_run(tmp_path, module):
    (tmp_path / "planted.py").write_text("open('imported', 'w')\ndef mkdir(name): open(name, 'w')")
    call = f"c{module}\nmkdir\n".encode() + writing.pickled(("called",)) + b"R"
    name = saved(tmp_path, "a.pt", writing.archive(b"}" + writing.pickled("hook") + call + b"s"))
    assert f"{module}.mkdir" in cli("dump", name, "--style", "listing", env={"PYTHONPATH": str(tmp_path)}).out
    assert not (tmp_path / "called").exists() and not (tmp_path / "imported").exists()


def test_a_vocabulary_and_a_template():
    def file(tokens, template):
        return writing.gguf({"w": noise(2)}, {"tokenizer.ggml.tokens": tokens, "tokenizer.chat_template": template})

    words = [f"t{at}" for at in range(100)]
    text = report(file(words, "a\nb\nc"), file([*words[:-1], "<pad>", "<eos>"], "a\nB\nc"))
    assert "100 → 101 tokens, 2 added and 1 removed" in text and 'added "<pad>", "<eos>"' in text
    assert "    -b\n    +B\n" in text
    assert "2 tokens traded ids" in report(file(words, ""), file([words[1], words[0], *words[2:]], ""))


def test_a_type_that_cannot_be_undone_is_not_compared():
    old, new = (writing.gguf({"w": (99, (1, 32), bytes([fill]) * 32)}) for fill in (0, 1))
    assert verdict(old, old) == "same"
    result = protodump.diff(writing.gguf({"w": noise(1, 32)}), new)
    assert result.exit_code and "GGML type 99" in result.report() and "%" not in result.report()
    assert protodump.diff(old, new).exit_code


def entry(**fields):
    return {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | fields


def doubled(times):
    """Each tuple holds the one before it twice."""
    return b"K\x01" + b"2\x86" * times


BAD = {
    "cut.safetensors": (writing.safetensors(LAYERS)[:-9], "cut short"),
    "header.safetensors": (struct.pack("<Q", 1 << 31) + b'{"a', "the limit is 100 MiB"),
    "size.safetensors": (writing.with_header({"a": entry(shape=[1 << 40])}, bytes(8)), "not the size of"),
    "overlap.safetensors": (writing.with_header({"a": entry(), "b": entry()}, bytes(8)), "overlaps"),
    "negative.safetensors": (writing.with_header({"a": entry(data_offsets=[-8, 0])}), "no proper"),
    "cut.pt": (writing.pytorch(LAYERS)[:-900], "cut short"),
    "cut.pth": (writing.legacy_pytorch(LAYERS)[:-9], "cut short"),
    "strides.pt": (writing.archive(writing.tensor_pickle("s", 2, (2,), (5,)), s=bytes(8)), "past its storage"),
    "expanded.pt": (writing.archive(writing.tensor_pickle("s", 2, (1 << 40,), (0,)), s=bytes(8)), "16 GiB"),
    "nested.pt": (writing.archive(b"N" + b"\x85" * 100_000), "nests more than 100 deep"),
    "circle.pt": (writing.archive(b"]2a"), "holds itself"),
    "repeats.pt": (writing.archive(doubled(60)), "repeats over 1,000,000 items"),
    "cut.gguf": (writing.gguf(LAYERS)[:-9], "cut short"),
    "count.gguf": (b"GGUF" + struct.pack("<IQQ", 3, 1 << 60, 0), "past the limit"),
    "text.gguf": (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1 << 60), "cut short"),
    "size.gguf": (writing.gguf({"w": (0, (1 << 40,), bytes(32))}), "ends past the file"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input(tmp_path, name):
    content, cause = BAD[name]
    message = refusal("info", saved(tmp_path, name, content))
    assert cause in message and name in message


def test_memory_does_not_grow_with_a_checkpoint(tmp_path):
    for last, name in enumerate(("old", "new")):
        large_safetensors(tmp_path / name, 512 << 20, last)
    done = measure([PROGRAM, "diff", "old", "new"])
    assert done.code == 1 and done.megabytes < 150


def test_many_float32_values_measure_as_in_float64():
    old = noise(300, 700)
    new = old + 0.01 * noise(300, 700, seed=1) * (old > 0)
    old[0, 0], new[0, 0] = 0.0, -0.0
    delta = only(*(writing.safetensors({"w": each}) for each in (old, new)))["delta"]
    moved = np.abs(new.astype(float) - old)
    assert (delta["changed"], delta["max_abs"]) == (np.count_nonzero(moved) + 1, moved.max())
    assert tuple(delta["max_at"]) == np.unravel_index(moved.argmax(), moved.shape)
    assert delta["relative_l2"] == pytest.approx(np.linalg.norm(moved) / np.linalg.norm(old.astype(float)), 1e-5)


FORMATS = ("safetensors", "pytorch", "gguf")


@pytest.mark.parametrize(
    "row", rows("formats/counts.tsv", lambda row: row["file"], lambda row: row["file"].startswith(FORMATS))
)
def test_counts(shared, row):
    count = len(list(protodump.load(shared / "formats" / row["file"]).tensors()))
    later_parts = [
        each for each in table("formats/counts.tsv") if each["file"] == row["file"].replace("00001-of", "00002-of")
    ]
    assert count == sum(int(each["tensors"]) for each in [row, *(each for each in later_parts if each != row)])


@pytest.mark.external
def test_the_distilberts(hub):
    done = cli("diff", hub("distilbert"), hub("distilbert-sst2"), env={"COLUMNS": "120"})
    assert done.returncode == 1 and len(done.out.splitlines()) <= 30
    for words in ("100 of 100 tensors changed", "removed (5 tensors", "added (4 tensors"):
        assert words in done.out
