"""Time awkward shapes of model at N and at 10 N. Work that grows in step with them takes ten times as long."""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import protodump

MOST_RATIO = 20


def _model(nodes, outputs, tensors=()):
    def ports(names):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", 4]) for name in names]

    stored = [numpy_helper.from_array(np.asarray(values), name) for name, values in dict(tensors).items()]
    graph = helper.make_graph(nodes, "g", ports(["x"]), ports(outputs), stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def _noise(seed):
    return np.random.default_rng(seed).normal(size=(4, 4)).astype(np.float32)


def _chain(layers):
    """Each layer is a list of nodes: an op, its constants by name, and its own name."""
    nodes, tensors, names = [], {}, (f"v{at}" for at in itertools.count())
    last = "x"
    for op, constants, name in itertools.chain(*layers):
        nodes.append(helper.make_node(op, [last, *constants], [last := next(names)], name=name))
        tensors |= constants
    nodes[-1].output[0] = "y"
    return _model(nodes, ["y"], tensors)


def split_with_renamed_outputs(count, is_new):
    names = [f"{'ab'[is_new]}{at}" for at in range(count)]
    return _model([helper.make_node("Split", ["x"], names, num_outputs=count)], names)


def shared_constant_against_copies(count, is_new):
    nodes, tensors = [], {}
    for at in range(count):
        copy = at if is_new else 0
        name = f"q{copy}"
        tensors |= {name: np.full((4, 4), copy % 100, np.int8), f"s{at}": np.float32(at + 1)}
        nodes.append(helper.make_node("DequantizeLinear", [name, f"s{at}"], [f"w{at}"]))
        nodes.append(helper.make_node("MatMul", [f"v{at}" if at else "x", f"w{at}"], [f"v{at + 1}"]))
    return _model(nodes, [f"v{count}"], tensors)


def every_weight_retrained(count, is_new):
    return _chain([("MatMul", {f"w{at}": _noise(at) + is_new / 99}, f"/layer.{at}/MatMul")] for at in range(count))


def every_layer_folded(count, is_new):
    def layer(at):
        product = ("MatMul", {f"w{at}": _noise(at) * (1 + is_new)}, f"/layer.{at}/MatMul")
        scaling = [] if is_new else [("Mul", {f"f{at}": np.full(4, 2, np.float32)}, f"/layer.{at}/Mul")]
        return [product, *scaling, ("Relu", {}, f"/layer.{at}/Relu")]

    return _chain(map(layer, range(count)))


def every_op_replaced(count, is_new):
    op, first_seed = ("Gemm", count) if is_new else ("MatMul", 0)
    return _chain([(op, {f"w{at}": _noise(first_seed + at)}, "")] for at in range(count))


def a_checkpoint_renamed(count, is_new):
    from safetensors.numpy import save

    prefix, shift = ("module.", 1 / 99) if is_new else ("", 0.0)
    return save({f"{prefix}layer.{at}.weight": _noise(at) + shift for at in range(count)})


def a_checkpoint_against_its_export(count, is_new):
    return every_weight_retrained(count, False) if is_new else a_checkpoint_renamed(count, False)


def experts_against_their_stacks(count, is_new):
    """Ten layers, each with three matrices for an expert."""
    from safetensors.numpy import save

    parts = list(itertools.product(range(10), ("gate", "up", "down")))
    stacks = np.random.default_rng(0).normal(size=(len(parts), count // len(parts), 32, 32)).astype(np.float32)
    if not is_new:
        return save(
            {
                f"model.layers.{layer}.mlp.experts.{number}.{part}_proj.weight": expert
                for (layer, part), stack in zip(parts, stacks, strict=True)
                for number, expert in enumerate(stack)
            }
        )
    import gguf

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.gguf")
        writer = gguf.GGUFWriter(path, "qwen3moe")
        for (layer, part), stack in zip(parts, stacks, strict=True):
            writer.add_tensor(f"blk.{layer}.ffn_{part}_exps.weight", stack.astype(np.float16))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path.read_bytes()


def _seconds(make, count):
    old, new = make(count, False), make(count, True)
    start = time.process_time()
    protodump.diff(old, new, check=True, max_error=1e-9).report()
    protodump.info(new)
    return time.process_time() - start


def main():
    shapes = [split_with_renamed_outputs, shared_constant_against_copies, every_weight_retrained, every_layer_folded]
    shapes += [every_op_replaced, a_checkpoint_renamed, a_checkpoint_against_its_export, experts_against_their_stacks]
    print("| Shape | N | At N | At 10 N | Ratio |\n|---|---|---|---|---|")
    ratios = []
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    for make in shapes:
        if wanted not in make.__name__:
            continue
        count = {split_with_renamed_outputs: 1200, experts_against_their_stacks: 1920}.get(make, 300)
        _, small, large = (_seconds(make, each) for each in (30, count, 10 * count))
        ratios.append(large / small)
        print(
            f"| {make.__name__.replace('_', ' ')} | {count} | {small:.2f} s | {large:.2f} s | {ratios[-1]:.0f} |",
            flush=True,
        )
    sys.exit(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    main()
