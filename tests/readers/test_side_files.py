"""External data: where it may be read from, and what happens when it cannot be."""

import os

import onnx
import pytest

import protodump
from tests.support.building import noise, save_with_side_file, verdict, weighted
from tests.support.running import cli, refusal


@pytest.fixture
def stored(tmp_path):
    return save_with_side_file(weighted(noise(40, 40)), tmp_path / "a" / "m.onnx")


def edit_entry(path, key, text):
    message = onnx.load(path, load_external_data=False)
    next(entry for entry in message.graph.initializer[0].external_data if entry.key == key).value = text
    path.write_bytes(message.SerializeToString())


def reason(path):
    result = protodump.diff(weighted(noise(40, 40)), path)
    assert result.verdict == "incomplete"
    return result.not_compared[0].reason


def test_storage_is_no_change(stored):
    assert verdict(weighted(noise(40, 40)), stored, fail_on="all") == "same"


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("location", "../a/../m.onnx.data", "outside"),
        ("location", "/m.onnx.data", "outside"),
        ("location", ".", "outside"),
        ("location", "a\0b", "not a path"),
        ("offset", "-4", "not sizes"),
        ("offset", "4", "cut short"),
        ("length", "9" * 18, "cut short"),
        ("length", "8", "shape needs"),
    ],
)
def test_bad_references(stored, key, text, cause):
    edit_entry(stored, key, text)
    assert cause in reason(stored)


def test_a_link_out_of_the_folder_is_not_followed(stored, tmp_path):
    side = stored.with_name("m.onnx.data")
    side.rename(tmp_path / "elsewhere")
    side.symlink_to(tmp_path / "elsewhere")
    assert "outside" in reason(stored)


def test_links_into_one_store_are_followed(stored, tmp_path):
    (tmp_path / "snapshot").mkdir()
    for name in ("m.onnx", "m.onnx.data"):
        (tmp_path / "snapshot" / name).symlink_to(stored.with_name(name))
    assert verdict(stored, tmp_path / "snapshot/m.onnx") == "same"


def test_a_pipe_is_not_opened(stored):
    stored.with_name("m.onnx.data").unlink()
    os.mkfifo(stored.with_name("m.onnx.data"))
    assert "not a regular file" in reason(stored)


def test_unread_is_not_equal(stored):
    stored.with_name("m.onnx.data").unlink()
    assert "m.onnx.data does not exist" in refusal("diff", stored, stored)
    assert verdict(stored, stored, ignore="weights") == verdict(stored, stored, fail_on="structure") == "allowed"
    assert cli("dump", stored, "--style", "json", "-o", "s.json").err.count("lacks some weights") == 1
    assert verdict("s.json", "s.json") == "incomplete"


def test_ignored_weights_are_not_read(stored, monkeypatch):
    from protodump.sources.files import FileBlob

    old, new = protodump.load(stored), protodump.load(stored)
    monkeypatch.setattr(FileBlob, "chunks_between", lambda *_: pytest.fail("a weight was read"))
    assert verdict(old, new, ignore="weights") == "allowed"


def test_a_file_overwritten_after_loading_does_not_pass_for_the_old_one(tmp_path):
    onnx.save(weighted(noise(400, 400)), tmp_path / "m.onnx")
    old = protodump.load(tmp_path / "m.onnx")
    onnx.save(weighted(noise(400, 400, seed=1)), tmp_path / "new.onnx")
    os.replace(tmp_path / "new.onnx", tmp_path / "m.onnx")
    assert "changed after it was opened" in protodump.diff(old, tmp_path / "m.onnx").not_compared[0].reason
