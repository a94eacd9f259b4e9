"""The error of each of llama.cpp's searching quantizers on real weights. readers/gguf/blocks.py has bands from this.

python -m benchmarks.bands PATH/TO/libggml-base.so
"""

import ctypes
import sys

import gguf
import numpy as np

import protodump
from benchmarks.inputs import hub_model
from protodump.analysis.values.views import Stored

TYPES = "Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K"
TYPES += " IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S IQ4_NL IQ4_XS MXFP4"
MODELS, ROWS, EVERY = ("smollm2", "minilm-source", "distilbert"), 8, 5


def samples():
    """A few rows of every fifth matrix, cut to whole blocks."""
    for name in MODELS:
        matrices = [tensor for _, tensor in protodump.load(hub_model(name)).tensors() if len(tensor.shape) == 2]
        for tensor in [tensor for tensor in matrices if min(tensor.shape) >= 256][::EVERY]:
            box = [range(128, 128 + ROWS), range(tensor.shape[1] // 256 * 256)]
            yield np.ascontiguousarray(Stored(tensor).read(box), np.float32)


def error_of(library, kind, rows, importance):
    values, size = gguf.GGML_QUANT_SIZES[kind]
    stored = np.zeros((len(rows), rows.shape[1] // values * size), np.uint8)
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (rows, stored)]
    weights = None if importance is None else importance.ctypes.data_as(ctypes.c_void_p)
    library.ggml_quantize_chunk(int(kind), *pointers, *map(ctypes.c_int64, (0, *rows.shape)), weights)
    return np.linalg.norm(gguf.dequantize(stored, kind) - rows) / np.linalg.norm(rows)


def main():
    library, matrices = ctypes.CDLL(sys.argv[1]), list(samples())
    random = np.random.default_rng(0)
    print(f"{len(matrices)} samples. Median and worst error, without and with an importance matrix")
    for name in TYPES.split():
        kind, figures = gguf.GGMLQuantizationType[name], []
        for is_weighted in (False, True):
            if not is_weighted and name.startswith(("IQ1", "IQ2")):
                figures.append("-")
                continue
            errors = []
            for rows in matrices:
                # A few channels matter far more than the rest.
                importance = random.lognormal(0, 1.5, rows.shape[1]).astype(np.float32) if is_weighted else None
                errors.append(error_of(library, kind, rows, importance))
            figures.append(f"{np.median(errors):.2%} {max(errors):.2%}")
        print(f"{name:8} {figures[0]:14} {figures[1]}", flush=True)


if __name__ == "__main__":
    main()
