"""Weight files that are too large to keep, and the peers that they are timed against."""

import json
import math
import struct

# What a user would write in place of protodump.
NUMPY_LOOP = """import sys
import numpy as np
from safetensors import safe_open
with safe_open(sys.argv[1], "np") as old, safe_open(sys.argv[2], "np") as new:
    for name in sorted(set(old.keys()) & set(new.keys())):
        before = old.get_tensor(name)
        moved = new.get_tensor(name) - before
        print(name, np.abs(moved).max(), np.linalg.norm(moved) / np.linalg.norm(before))"""
GGUF_READER = "import sys, gguf; gguf.GGUFReader(sys.argv[1])"


def large_safetensors(path, size, last, tensors=8):
    """Zeros that take no room on disk, but for the last value."""
    shape = [size // tensors // 4 // 4096, 4096]
    step = 4 * math.prod(shape)
    entries = {
        f"layers.{at}.weight": {"dtype": "F32", "shape": shape, "data_offsets": [at * step, (at + 1) * step]}
        for at in range(tensors)
    }
    header = json.dumps(entries).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(tensors * step - 4, 1)
        file.write(struct.pack("<f", last))


def gguf_with_vocabulary(path, tokens):
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([f"token{at}" for at in range(tokens)])
    writer.add_token_merges([f"to ken{at}" for at in range(tokens)])
    writer.add_token_types([1] * tokens)
    writer.add_tensor("token_embd.weight", np.ones((2, 32), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
