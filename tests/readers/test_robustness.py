"""Damaged and hostile files end in a result or a clear error, in bounded time and memory."""

import os
import resource

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import protodump
from benchmarks import large
from benchmarks.speed import measure
from protodump.base import process
from protodump.base.guards import Failure
from protodump.base.isolation import Isolated
from protodump.readers.protobuf import skeleton
from protodump.readers.protobuf.wire import header, varint
from tests.support.building import constant, model, node, verdict
from tests.support.hostile import SAMPLES, exercise, read, table_of
from tests.support.running import AFTER, BEFORE, PROGRAM, cli, refusal

# Trying all 255 other values at each place is slow; set this to do it.
EVERY_VALUE = bool(os.environ.get("PROTODUMP_EVERY_BYTE"))


@pytest.mark.parametrize("name", SAMPLES)
def test_every_prefix_and_a_change_of_every_byte(name):
    content = SAMPLES[name]
    original = read(content, name)
    assert exercise(content, name, original, draw=True)
    for at, octet in enumerate(content):
        exercise(content[:at], name, original)
        for flip in range(1, 256) if EVERY_VALUE else (0x01, 0x08, 0x80):
            damaged = content[:at] + bytes([octet ^ flip]) + content[at + 1 :]
            exercise(damaged, name, original, draw=flip == 0x01 and "onnx" in name)


def digests(loaded):
    return sorted((str(tensor.type), tensor.digest()) for _, tensor in loaded.tensors())


@settings(max_examples=600)
@given(
    st.sampled_from(list(SAMPLES)),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.binary(max_size=10)), max_size=4),
)
def test_spliced_files(name, splices):
    content = SAMPLES[name]
    for at, removed, added in splices:
        at %= len(content) + 1
        content = content[:at] + added + content[at + removed :]
    original = read(SAMPLES[name], name)
    was_read = exercise(content, name, original)
    assert was_read or content != SAMPLES[name]
    # Damage that passes for no change must leave a model that is the same to the last digest.
    spliced = read(content, name) if was_read else None
    if spliced and spliced.format == original.format and verdict(original, spliced) == "same":
        assert digests(spliced) == digests(original)
        assert sorted(each.op for each in spliced.nodes()) == sorted(each.op for each in original.nodes())


@pytest.mark.parametrize("name", SAMPLES)
def test_the_wire_scan_gives_what_protobuf_gives(name, monkeypatch):
    whole = read(SAMPLES[name], name)
    monkeypatch.setattr(skeleton, "LARGE", 4)
    assert protodump.diff(whole, read(SAMPLES[name], name), fail_on="all").changes == []


def nested_graphs(depth):
    inner = b""
    for _ in range(depth):
        for number in (6, 5, 1):
            inner = header(number, len(inner)) + inner
    return b"\x08\x09" + header(7, len(inner)) + inner


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


BOMBS = {
    "deep binary": (nested_graphs(2000), "nest more than"),
    "deep small binary": (nested_graphs(40), "nest more than|does not parse"),
    "deep text": (b"ir_version: 9 graph {" + b"node { attribute { g {" * 5000, "nest more than"),
    "deep json": (b'{"protodump_snapshot": 1, "notes": ' + b"[" * 100_000, "nest more than"),
    "deep syntax": (b"<ir_version: 9> g (" + b"seq(" * 50_000 + b") => ()", "nest more than"),
    "a huge length": (b"\x08\x09\x3a" + varint(1 << 60), "truncated"),
    "a huge fill": (
        constant("dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } }").SerializeToString(),
        "16 GiB",
    ),
    "a huge rank": (onnx.TensorProto(dims=[1 << 60] * 1000, data_type=1).SerializeToString(), "64 dimensions"),
    "a huge snappy block": (table_of(varint(1 << 31) + b"\0", compression=1), "unpacks to over"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_bombs_are_refused_under_a_cap(tmp_path, name):
    import re

    (tmp_path / "bomb").write_bytes(BOMBS[name][0])
    assert re.search(BOMBS[name][1], refusal("dump", "bomb", "--style", "listing", preexec_fn=capped))


def test_a_huge_text_file_is_refused_unread(tmp_path):
    with open("huge.pbtxt", "wb") as file:
        file.write(b"ir_version: 9\n" + b" " * (2 << 20))
        file.truncate(600 << 20)
    assert "512 MiB" in refusal("dump", "huge.pbtxt", preexec_fn=capped)


def test_the_deepest_model_that_protobuf_takes(tmp_path):
    (tmp_path / "deep").write_bytes(nested_graphs(32))
    assert cli("dump", "deep", "--style", "json", "-o", "deep.json").returncode == 0
    assert cli("diff", "deep", "deep.json").returncode == 0


def test_a_shape_with_no_data_behind_it_allocates_nothing():
    old, new = (
        model(
            [node("Mul", "x w", "y")],
            w=onnx.TensorProto(name="w", dims=[1 << 40, 1 << 20], data_type=22, raw_data=each),
        )
        for each in (b"a", b"b")
    )
    assert verdict(old, new) == "different"


@pytest.mark.parametrize("forks", [True, False])
@pytest.mark.parametrize(
    ("work", "arguments", "reason"),
    [
        (os.abort, (), "it crashed"),
        (bytearray, (8 << 30,), "it ran out of memory"),
        (sum, (range(1 << 60),), "it took over 1 s"),
        (int, ("x",), "invalid literal for int() with base 10: 'x'"),
    ],
)
def test_native_trouble_stays_in_the_child(monkeypatch, forks, work, arguments, reason):
    monkeypatch.setattr(process, "_is_ours", forks)
    assert Isolated(work, lambda: arguments, seconds=1).result() == Failure(reason)
    assert Isolated(abs, lambda: (-7,)).result() == 7


def test_the_python_api_never_forks_its_host(monkeypatch):
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("the host was forked"))
    assert "shape" in {change.category for change in protodump.diff(BEFORE, AFTER).changes}
    assert protodump.load(SAMPLES["onnx syntax"]).format == "onnx"
    protodump.view(BEFORE, "page.html")


@pytest.mark.parametrize("field", ["raw_data", "float_data"])
def test_memory_does_not_grow_with_the_weights(tmp_path, field):
    for name, last in (("old", 1), ("new", 2)):
        large.in_one_file(tmp_path / name, 256 << 20, last, field)
    for arguments, code in (
        (["diff", "old", "new"], 1),
        (["dump", "old", "--style", "listing"], 0),
        (["tensor", "old", "w"], 0),
    ):
        run = measure([PROGRAM, *arguments])
        assert run.code == code and run.megabytes < 150
    for name in ("old", "new"):
        (tmp_path / name).unlink()


def test_a_single_file_of_over_2_gb(tmp_path, monkeypatch):
    def leave_a_hole(file, size, last):
        file.seek(size - 4, os.SEEK_CUR)
        file.write(bytes([0, 0, last, 0x40]))

    monkeypatch.setattr(large, "_write_values", leave_a_hole)
    for name, last in (("old", 0), ("new", 0x40)):
        large.in_one_file(tmp_path / name, 9 << 28, last, "raw_data")
    assert f"by 1 at [{(9 << 26) - 1}]: 2.0 → 3.0" in cli("diff", "old", "new", preexec_fn=capped).out
