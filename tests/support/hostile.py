"""Small files of each format, and what must hold however they are damaged. Shared with the fuzzer."""

import contextlib
import struct
from unittest import mock

import numpy as np
import onnx
from google.protobuf import json_format, text_format
from onnx import helper, numpy_helper
from tensorboard.compat.proto.event_pb2 import Event

import protodump
from benchmarks.inputs import ROOT
from protodump.analysis.analysis import Analysis
from protodump.analysis.summary.costs import Costs
from protodump.base.errors import Unreadable
from protodump.model.blob import MemoryBlob
from protodump.readers.coreml.schema import model_class as coreml_model
from protodump.readers.load import load
from protodump.readers.protobuf.wire import varint
from protodump.readers.smaug.schema import messages as smaug_messages
from protodump.readers.tensorflow.checksums import masked_crc
from protodump.readers.tensorflow.records import frame
from protodump.readers.tensorflow.schema import messages as tensorflow_messages
from protodump.readers.tensorflow.table import read_table
from protodump.sources.source import Folder, Source
from protodump.viewer.page import diff_page
from tests.support import folder_files, mobile_files
from tests.support import weight_files as writing
from tests.support.building import graph, model, node
from tests.support.full_messages import NETWORK, ONNX, PROGRAM, SAVED_MODEL, TOPOLOGY


def table_block(entries):
    body = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in entries)
    return body + struct.pack("<II", 0, 1)


def table_of(block, compression=0):
    """A checkpoint index around one data block, with the right checksums."""

    def sealed(content, compression):
        content += bytes([compression])
        return content + struct.pack("<I", masked_crc([content]))

    data, index = sealed(block, compression), table_block([(b"\xff", varint(0) + varint(len(block)))])
    handles = b"\0\0" + varint(len(data)) + varint(len(index))
    return data + sealed(index, 0) + handles.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")


def _samples():
    branch = graph([node("Reshape", "x s", "z")], (), ("z",), s=np.array([2, -1]))
    control = model([node("If", "x", "y", then_branch=branch, else_branch=branch)])
    plain = text_format.Parse(ONNX, onnx.ModelProto())
    saved = text_format.Parse(SAVED_MODEL, tensorflow_messages()["SavedModel"]())
    tf_graph = saved.meta_graphs[0].graph_def
    topology = text_format.Parse(TOPOLOGY, smaug_messages()["GraphProto"]())
    entry = tensorflow_messages()["BundleEntry"](dtype=1, shape={"dim": [{"size": 2}]}, size=8)
    event = Event(wall_time=1, graph_def=tf_graph.SerializeToString()).SerializeToString()
    block = table_block([(b"", b"\x08\x01"), (b"w", entry.SerializeToString())])
    tiny = model([node("Elu", "x", "y", alpha=2.0)], w=np.ones(2, np.float32))
    protos = {
        "onnx": plain,
        "onnx with subgraphs": control,
        "onnx-graph": tiny.graph,
        "onnx-tensor": helper.make_tensor("t", onnx.TensorProto.INT4, [3], [1, -2, 3]),
        "onnx-sequence": numpy_helper.from_list([np.ones(2, np.float32)], "s"),
        "tf-graph": tf_graph,
        "tf-saved-model": saved,
        "tf-tensor": tf_graph.node[2].attr["value"].tensor,
        "smaug": topology,
        "smaug-params": smaug_messages()["TensorDataArray"](data_array=[{"name": "data/in", "float_data": [1, 2]}]),
        "coreml network": text_format.Parse(NETWORK, coreml_model()()),
        "coreml program": text_format.Parse(PROGRAM, coreml_model()()),
    }
    texts = {
        "onnx text": text_format.MessageToString(tiny, as_one_line=True),
        "onnx json": json_format.MessageToJson(tiny, indent=None),
        "onnx syntax": onnx.printer.to_text(tiny),
        "snapshot": protodump.dump(tiny, "json"),
    }
    framed = {"tfevents": frame(event), "tf-checkpoint": table_of(block)}
    first_format = read_table(MemoryBlob((ROOT / "fixtures/tensorflow/before/sliced_v1.ckpt").read_bytes()))
    v1_block = table_block([(key, blob.whole()) for key, blob in first_format.entries.items()])
    inner = {"event": event, "index block": block, "V1 block": v1_block}
    weights = {"w": np.arange(6, dtype=np.float32).reshape(2, 3), "b": np.ones(2, np.float32)}
    quantized = {"q": (8, (1, 32), np.float16(0.5).tobytes() + bytes(range(32)))}
    weight_files = {
        "safetensors": writing.safetensors(weights, note="a"),
        "pytorch": writing.pytorch(weights, epoch=3),
        "legacy pytorch": writing.legacy_pytorch(weights, rates=[0.1, {"a": None}]),
        "gguf": writing.gguf({"b": weights["b"]} | quantized, {"general.architecture": "llama", "tokens": ["a", "b"]}),
    }
    binaries = {name: each.SerializeToString(deterministic=True) for name, each in protos.items()}
    binaries["tflite"] = mobile_files.packed(mobile_files.small_tflite())
    return binaries | {name: each.encode() for name, each in texts.items()} | framed | inner | weight_files


SAMPLES = _samples()
# Too long to damage at every byte, so only the fuzzer starts from these.
LARGER_SAMPLES = {
    "tflite with rare parts": mobile_files.packed(mobile_files.small_tflite(with_rare_parts=True)),
    "tflite with state": (mobile_files.TFLITE / "counter.tflite").read_bytes(),
    "coreml pipeline": (mobile_files.COREML / "pipeline.mlmodel").read_bytes(),
    "coreml blocks": (mobile_files.COREML / "blocks.mlpackage" / mobile_files.SPEC).read_bytes(),
    "coreml compression": (mobile_files.COREML / "ios16.mlpackage" / mobile_files.SPEC).read_bytes(),
}
# Each of these is read as part of a model's folder, with all the others whole.
_FOLDER = folder_files.FILES | {
    "model.safetensors": None,
    "model.safetensors.index.json": {"metadata": {"total_size": 128}, "weight_map": {"embed.weight": "a.safetensors"}},
    "a.safetensors": folder_files.FILES["model.safetensors"],
    "config.json": folder_files.FILES["config.json"] | {"rope_parameters": {"rope_type": "yarn"}, "dtype": "float32"},
    "generation_config.json": {"top_k": 1},
    "tokenizer.json": folder_files.tokenizer_json(post_processor=folder_files.WITH_BOS),
    "tokenizer_config.json": {
        "tokenizer_class": "T5Tokenizer",
        "extra_ids": 0,
        "eos_token": {"content": "</s>"},
        "added_tokens_decoder": {"1": {"content": "</s>"}},
        "additional_special_tokens": ["a"],
        "chat_template": [{"name": "tools", "template": "x"}],
    },
    "added_tokens.json": {"<tool>": 8},
    "tokenizer.model": folder_files.sentencepiece(folder_files.PIECES),
    "words/vocab.txt": "[UNK]\n[CLS]\na\n",
    "words/tokenizer_config.json": {"tokenizer_class": "BertTokenizer", "max_len": 8},
    "words/ranks.tiktoken": "YQ== 0\nYg== 1\n",
    "modules.json": [{"type": "sentence_transformers.models.Pooling"}],
    "train.yaml": "a: &b {c: [1, 2024-01-02]}\nd: *b\n",
}
FOLDER = {path: folder_files.content_of(given) for path, given in _FOLDER.items() if given is not None}
FOLDER_SAMPLES = {path: content for path, content in FOLDER.items() if not path.endswith((".safetensors", ".md"))}
LARGER_SAMPLES |= FOLDER_SAMPLES
# Damage would stop at a checksum, so these samples are sealed after they are damaged.
SEALS = {"event": frame, "index block": table_of, "V1 block": table_of}


class _AnyFile(Folder):
    def open(self, path):
        return MemoryBlob(SAMPLES["smaug-params"] if path.endswith("_params.pb") else bytes(range(8)))

    def files(self, under="", deep=False):
        return []


class _InMemory(Folder):
    def __init__(self, contents):
        self._contents = contents

    def open(self, path):
        if path not in self._contents:
            raise Unreadable(f"{path} does not exist")
        return MemoryBlob(self._contents[path])

    def files(self, under="", deep=False):
        return sorted(path for path in self._contents if deep or "/" not in path)

    def tree(self):
        return mock.Mock(files=lambda: self.files(deep=True))


def read(content, name=""):
    if name in FOLDER_SAMPLES:
        return load(Source("sample", "", None, _InMemory(FOLDER | {name: content})))
    return load(Source("sample", "sample", MemoryBlob(SEALS.get(name, bytes)(content)), _AnyFile()))


def exercise(content, name, original, draw=False):
    """Whether the content was read. Anything but a result or a ProtodumpError is a fault."""
    with contextlib.suppress(protodump.ProtodumpError):
        protodump.dump(content, "raw")
    try:
        loaded = read(content, name)
    except protodump.ProtodumpError as error:
        assert str(error).startswith("sample"), error
        return False
    for style in ("torch", "pbtxt"):
        with contextlib.suppress(protodump.ProtodumpError):
            protodump.dump(loaded, style)
    from protodump.printers import info
    from protodump.printers.info import info_data, info_lines
    from protodump.printers.listing import ListingPrinter

    list(ListingPrinter(loaded, infer=False).lines())
    protodump.check(loaded, max_size=1, max_parameters=1, max_opset=1, allow_ops="Relu").report()
    # Counting multiply-adds starts inference, which is too slow for every byte.
    with contextlib.nullcontext() if draw else mock.patch.object(info, "costs_of", lambda side, _: Costs(side, {}, {})):
        list(info_lines(loaded, info_data(Analysis(loaded), {}), 80))
    for other in (loaded, protodump.dump(loaded, "json").encode()):
        changes = protodump.diff(loaded, other).changes
        assert all(change.category in ("name", "metadata") for change in changes), changes
    if loaded.dialect.name == original.dialect.name:
        result = protodump.diff(original, loaded, ignore=() if draw else "shape")
        result.report(full=True), result.report("json")
        if draw:
            diff_page(result._found)
    return True
