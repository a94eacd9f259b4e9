"""SMAUG's messages, which no package ships."""

from functools import cache
from typing import Any

from protodump.readers.protobuf.schemas import build

_OPS = """UnknownOp Convolution3d ConvolutionDepthwise MaxPooling AveragePooling InnerProduct BatchNorm Data ReLU
LReLU ELU SELU Tanh HardTanh Sigmoid Softmax EltwiseAdd Reorder EltwiseMul Concat Split Reshape Repeat Less
LessEqual Greater GreaterEqual Switch Merge Padding"""


def _counted(names: str) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split())}


_ENUMS = {
    "OpType": _counted(_OPS),
    "DataType": _counted("UnknownDataType Int32 Int64 Float16 Float32 Float64 Bool"),
    "DataLayout": _counted("UnknownLayout NCHW NHWC")
    | {"NC": 4, "CN": 8, "NCT": 16, "NTC": 32, "N": 64, "X": 127, "EndDataLayout": 64},
    "DataStorageFormat": _counted("UnknownStorageFormat Uncompressed CSR PackedCSR UncompressedHalfPrecision"),
    "PaddingType": _counted("UnknownPadding SamePadding ValidPadding"),
    # AllCache was withdrawn in 2021, and older files still name it.
    "HostMemoryAccessPolicy": _counted("UnknownMemoryPolicy AllDma AllAcp AllCache AllAcpWithDmaForWeights"),
}
_MESSAGES = {
    "GraphProto": "1 name string; 2 nodes NodeProto[]; 3 backend string; 4 mem_policy HostMemoryAccessPolicy",
    "NodeProto": """1 name string; 2 op OpType; 3 parents string[]; 5 src_tensors_indices int32[];
        6 input_tensors TensorProto[]; 7 output_tensors TensorProto[]; 8 params Params""",
    "Params": """1 conv_params ConvParams|; 2 pool_params PoolParams|; 4 concat_params ConcatParams|;
        5 split_params SplitParams|; 6 padding_params PaddingParams|; 3 act_params ActivationParams""",
    "ConvParams": "1 padding PaddingType; 2 stride int32[]",
    "PoolParams": "1 stride int32[]; 2 pool_size int32[]",
    "PaddingParams": "1 padding_size int32[]",
    "ConcatParams": "1 concat_axis int32",
    "SplitParams": "1 split_axis int32",
    "ActivationParams": """1 activation OpType; 2 lrelu_params LreluParams|; 3 elu_params EluParams|;
        4 hard_tanh_params HardTanhParams|""",
    "LreluParams": "1 slope float",
    "EluParams": "1 alpha float; 2 lambda_param float",
    "HardTanhParams": "1 min float; 2 max float",
    "TensorShapeProto": "1 dims int32[]; 2 layout DataLayout; 3 alignment int32",
    "TensorProto": """1 name string; 2 data_type DataType; 3 shape TensorShapeProto;
        4 data_format DataStorageFormat; 5 data TensorData""",
    "TensorData": """1 name string; 2 half_data int32[]; 3 float_data float[]; 4 double_data double[];
        5 int_data int32[]; 6 int64_data int64[]; 7 bool_data bool[]""",
    "TensorDataArray": "1 data_array TensorData[]",
}


@cache
def messages() -> dict[str, Any]:
    return build("smaug", _MESSAGES, _ENUMS)
