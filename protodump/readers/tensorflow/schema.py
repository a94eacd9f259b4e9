"""The messages that TensorBoard's copy of TensorFlow's schemas leaves out."""

from functools import cache
from typing import Any

from tensorboard.compat.proto import meta_graph_pb2, tensor_pb2, tensor_shape_pb2

from protodump.readers.protobuf.schemas import build

_MESSAGES = {
    "SavedModel": "1 saved_model_schema_version int64; 2 meta_graphs tensorboard.MetaGraphDef[]",
    "BundleHeader": "1 num_shards int32; 2 endianness int32",
    "BundleEntry": """1 dtype int32; 2 shape tensorboard.TensorShapeProto; 3 shard_id int32; 4 offset int64;
        5 size int64; 6 crc32c fixed32; 7 slices TensorSlice[]""",
    "TensorSlice": "1 extent Extent[]",
    "Extent": "1 start int64; 2 length int64|",
    # A V1 checkpoint's first entry lists its tensors, and each later one holds a slice.
    "V1Entry": "1 header V1Header; 2 part V1Part",
    "V1Header": "1 tensors V1Tensor[]",
    "V1Tensor": "1 name string; 2 shape tensorboard.TensorShapeProto; 3 dtype int32; 4 slices TensorSlice[]",
    "V1Part": "1 name string; 2 slice TensorSlice; 3 values tensorboard.TensorProto",
}


@cache
def messages() -> dict[str, Any]:
    return build("protodump_tensorflow", _MESSAGES, imports=(meta_graph_pb2, tensor_pb2, tensor_shape_pb2))
