"""Small weight files, written by hand to the formats' descriptions, so that tests need none of their makers."""

import io
import json
import pickle
import struct
import zipfile

import numpy as np

_CODES = {"bfloat16": "BF16"} | {"float32": "F32", "float16": "F16", "int64": "I64", "uint8": "U8"}


def with_header(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors(tensors, **metadata):
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, each in tensors.items():
        offsets = [len(data), len(data) + each.nbytes]
        header[name] = {"dtype": _CODES[each.dtype.name], "shape": each.shape, "data_offsets": offsets}
        data += each.tobytes()
    return with_header(header, data)


def model_folder(folder, tensors, shards=1, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    names = [f"model-{at + 1:05d}-of-{shards:05d}.safetensors" for at in range(shards)]
    places = {name: names[at % shards] if shards > 1 else "model.safetensors" for at, name in enumerate(tensors)}
    for shard in set(places.values()):
        (folder / shard).write_bytes(safetensors({name: tensors[name] for name in places if places[name] == shard}))
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))
    return folder


def pickled(value):
    """Its opcodes, to be put into a larger pickle."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file, 2)
    pickler.fast = True
    pickler.dump(value)
    return file.getvalue()[2:-1]


def tensor_pickle(key, count, shape, strides, offset=0):
    storage = (
        b"(" + pickled("storage") + b"ctorch\nFloatStorage\n" + b"".join(map(pickled, (key, "cpu", count))) + b"tQ"
    )
    view = b"".join(map(pickled, (offset, shape, strides, False, None)))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"tR"


def archive(opcodes, **storages):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        entries = {"data.pkl": b"\x80\x02" + opcodes + b"."} | {f"data/{key}": each for key, each in storages.items()}
        for name, content in entries.items():
            zipped.writestr(zipfile.ZipInfo(f"m/{name}"), content)
    return file.getvalue()


def _entries(tensors, plain):
    """Of a dict of float32 tensors, each stored under its name, and plain values."""
    views = {name: (each.size, each.shape, tuple(n // 4 for n in each.strides)) for name, each in tensors.items()}
    items = [pickled(name) + tensor_pickle(name, *view) for name, view in views.items()]
    return b"}(" + b"".join(items + [pickled(key) + pickled(each) for key, each in plain.items()]) + b"u"


def pytorch(tensors, **plain):
    tensors = {name: np.ascontiguousarray(each) for name, each in tensors.items()}
    return archive(_entries(tensors, plain), **{name: each.tobytes() for name, each in tensors.items()})


def legacy_pytorch(tensors, **plain):
    parts = [*map(pickled, (0x1950A86A20F9469CFC6C, 1001, {})), _entries(tensors, plain), pickled(list(tensors))]
    data = [struct.pack("<q", each.size) + each.tobytes() for each in tensors.values()]
    return b"".join([*(b"\x80\x02" + each + b"." for each in parts), *data])


def _text(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _gguf_value(value):
    if isinstance(value, np.ndarray):
        return 9, struct.pack("<IQ", 5, len(value)) + value.astype("<i4").tobytes()
    if isinstance(value, bool):
        return 7, bytes([value])
    if isinstance(value, list):
        items = [_gguf_value(each) for each in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(each for _, each in items)
    if isinstance(value, str):
        return 8, _text(value)
    return (4, struct.pack("<I", value)) if isinstance(value, int) else (6, struct.pack("<f", value))


def gguf(tensors, metadata=None):
    """A tensor is a float32 array, or a type's number, a shape and bytes."""
    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata or {})), b""
    for key, (kind, content) in ((key, _gguf_value(each)) for key, each in (metadata or {}).items()):
        head += _text(key) + struct.pack("<I", kind) + content
    for name, each in tensors.items():
        kind, shape, content = each if isinstance(each, tuple) else (0, each.shape, each.tobytes())
        data += bytes(-len(data) % 32)
        head += _text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], kind, len(data))
        data += content
    return head + bytes(-len(head) % 32) + data
