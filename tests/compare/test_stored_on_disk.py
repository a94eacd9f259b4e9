"""Large tensors on disk, whose stretches threads compare side by side, and small ones that are read by the page."""

import pytest

from protodump.base import cores
from protodump.base.errors import Unreadable
from protodump.compare.differences.stored import first_difference
from protodump.model.blob import CHUNK, Slice
from protodump.model.tensor import Tensor
from protodump.sources.files import FileBlob

SIZE = 40 * CHUNK + 5


def tensor_in(path, content):
    path.write_bytes(b"abc" + content + path.name.encode())
    return Tensor("w", "uint8", (len(content),), Slice(FileBlob(str(path), path.name), 3, len(content)))


@pytest.mark.parametrize("edited", [[], [0], [2000], [8 * CHUNK - 1, 8 * CHUNK], [17 * CHUNK, 25 * CHUNK], [SIZE - 1]])
def test_the_first_chunk_that_differs_is_found(tmp_path, monkeypatch, edited):
    monkeypatch.setattr(cores, "core_count", lambda: 4)
    content = bytearray(SIZE)
    old = tensor_in(tmp_path / "old", content)
    for offset in edited:
        content[offset] = 1
    expected = edited[0] // CHUNK * CHUNK if edited else None
    assert first_difference(old, tensor_in(tmp_path / "new", content)) == expected


def test_a_file_that_was_replaced_is_not_read(tmp_path):
    old, new = (tensor_in(tmp_path / name, bytes(SIZE)) for name in ("old", "new"))
    assert first_difference(old, new) is None
    (tmp_path / "new").write_bytes(bytes(SIZE + 99))
    with pytest.raises(Unreadable, match="changed after it was opened"):
        first_difference(old, new)


def test_short_reads_are_right_at_the_ends_of_pages_and_of_the_file(tmp_path):
    content = bytes(at % 251 for at in range(40_000))
    (tmp_path / "file").write_bytes(content)
    blob = FileBlob(str(tmp_path / "file"), "file")
    for offset in (0, 16_380, 16_384, 32_767, 39_999, 40_000, 70_000):
        for length in (0, 1, 4, 5, 4096, 4097):
            assert blob.read(offset, length) == content[offset : offset + length]
            assert b"".join(blob.chunks_between(offset, offset + length, 1000)) == content[offset : offset + length]
