"""Time protodump and its peers as whole processes, in turn. Run with `make bench`."""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import onnx

from benchmarks import language_models, large, scaling, weight_files
from benchmarks.inputs import ROOT, SHARED, hub_model
from benchmarks.optimizing import fuse_minilm, zero_one_attention

GIB = 1 << 30
HEADING = "| Work | Time ratio | Processor time ratio | Memory ratio | protodump | Against |\n|---|---|---|---|---|---|"
RELEASE = "70d739b"
SETS = ["onnx", "weights", "mobile", "release", "growth", "language"]
PROGRAM = Path(sys.executable).with_name("protodump")
# A child's peak memory starts from its parent's, so a bare Python stands in between.
_LAUNCHER = """import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
seconds = time.perf_counter() - start
print(seconds, usage.ru_maxrss, os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime)"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    code: int
    processor_seconds: float  # on all cores together. Other work on the machine disturbs it less


class Contest(NamedTuple):
    title: str
    ours: list
    theirs: list
    exit_codes: tuple[int, int]
    time_target: float
    memory_target: float | None  # a ratio; without one, the cap in megabytes applies
    memory_cap: int = 200


def measure(command):
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    seconds, peak, code, processor_seconds = subprocess.run(launch, capture_output=True, check=True).stdout.split()
    megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Run(float(seconds), megabytes, int(code), float(processor_seconds))


def hold(contest, rounds):
    # The first round only warms the caches.
    pairs = [(measure(contest.ours), measure(contest.theirs)) for _ in range(rounds + 1)][1:]
    if any((ours.code, theirs.code) != contest.exit_codes for ours, theirs in pairs):
        sys.exit(f"{contest.title}: the exit codes were {pairs[0][0].code} and {pairs[0][1].code}")
    time_ratio, memory_ratio = (statistics.median(ours[at] / theirs[at] for ours, theirs in pairs) for at in (0, 1))
    processor_ratio = statistics.median(ours.processor_seconds / theirs.processor_seconds for ours, theirs in pairs)
    ours, theirs = ([statistics.median(pair[side][at] for pair in pairs) for at in (0, 1)] for side in (0, 1))
    memory, met = f"{ours[1]:.0f} MB (at most {contest.memory_cap} MB)", ours[1] <= contest.memory_cap
    if contest.memory_target:
        memory, met = (
            f"{memory_ratio:.2f} (at most {contest.memory_target:.2g})",
            memory_ratio <= contest.memory_target,
        )
    met &= time_ratio <= contest.time_target
    figures = " | ".join(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in (ours, theirs))
    time = f"{time_ratio:.2f} (at most {contest.time_target:.2g})"
    row = f"| {contest.title} | {time} | {processor_ratio:.2f} | {memory} | {figures} |"
    print(row if met else f"{row} MISSED", flush=True)
    return met


def onnx_contests(peers, folder):
    minilm, voices = hub_model("minilm"), [hub_model("ljspeech"), hub_model("john")]
    inspect = [peers / "bin/polygraphy", "inspect", "model", minilm, "--show", "layers", "attrs"]
    compare = [peers / "bin/python", "-m", "onnx_diagnostic", "compare"]
    yield Contest("`git textconv` of MiniLM", [PROGRAM, "git", "textconv", "--", minilm], inspect, (0, 0), 0.25, 0.5)
    yield Contest("`dump` of MiniLM", [PROGRAM, "dump", minilm], inspect, (0, 0), 0.3, 0.5)
    old, new = folder / "old.onnx", folder / "new.onnx"
    edited = onnx.load(minilm)
    next(node for node in edited.graph.node if node.op_type == "Softmax").attribute[0].i = 2
    onnx.save(edited, new)
    yield Contest(
        "`diff`, MiniLM, one attribute", [PROGRAM, "diff", minilm, new], [*compare, minilm, new], (1, 0), 0.4, 0.5
    )
    fuse_minilm(minilm, old)
    yield Contest(
        "`diff`, MiniLM against fused MiniLM",
        [PROGRAM, "diff", minilm, old],
        [PROGRAM, "diff", minilm, new],
        (1, 1),
        2,
        2,
    )
    marked = f"{peers}/bin/polygraphy run --onnxrt --onnx-outputs mark all"
    shapes = " ".join(f"{name}:[2,11]" for name in ("input_ids", "attention_mask", "token_type_ids"))
    both = f"cd {folder} && {marked} --input-shapes {shapes} --save-inputs in.json --save-outputs out.json -- {minilm}"
    both += f" && {marked} --load-inputs in.json --load-outputs out.json -- "
    zeroed = folder / "zeroed.onnx"
    zero_one_attention(old, zeroed)
    for title, path, peers_code in (("fused MiniLM", old, 1), ("the same with a zeroed weight", zeroed, 1)):
        ours, theirs = [PROGRAM, "diff", minilm, path, "--run"], ["sh", "-fc", f"{both}{path}"]
        yield Contest(f"`diff --run`, MiniLM against {title}", ours, theirs, (1, peers_code), 0.5, 1)
    yield Contest("`diff` of the two voices", [PROGRAM, "diff", *voices], [*compare, *voices], (1, 0), 0.25, 0.5)
    diff = [PROGRAM, "diff", old, new]
    sides = [large.with_external_data(path, 4 * GIB, last) for path, last in ((old, 1), (new, 2))]
    yield Contest("`diff`, 4 GiB of external data", diff, ["cmp", *sides], (1, 1), 1.2, None)
    for side in sides:
        side.unlink()
    large.in_one_file(old, 5 * GIB // 2, 1, "float_data")
    large.in_one_file(new, 5 * GIB // 2, 2, "float_data")
    yield Contest("`diff`, 2.5 GiB of `float_data` in one file", diff, ["cmp", old, new], (1, 1), 1.2, None)


def weight_file_contests(folder):
    pair, loop = (
        [hub_model("distilbert"), hub_model("distilbert-sst2")],
        [sys.executable, "-c", weight_files.NUMPY_LOOP],
    )
    yield Contest("`diff` of the DistilBERT checkpoints", [PROGRAM, "diff", *pair], [*loop, *pair], (1, 0), 1, 0.2)
    pair = [folder / "old.safetensors", folder / "new.safetensors"]
    for last, path in enumerate(pair):
        weight_files.large_safetensors(path, 4 * GIB, last)
    yield Contest("`diff`, 4 GiB checkpoints", [PROGRAM, "diff", *pair], ["cmp", *pair], (1, 1), 1.2, None)
    weight_files.gguf_with_vocabulary(path := folder / "tokens.gguf", 150_000)
    reader = [sys.executable, "-c", weight_files.GGUF_READER, path]
    yield Contest("`info`, a GGUF checkpoint with 150,000 tokens", [PROGRAM, "info", path], reader, (0, 0), 0.1, 1)


def language_contests(folder, quantizer):
    """The peer of a quantized copy only turns a file into real numbers, in C and on two threads."""
    if quantizer is None:
        sys.exit("the 1B model needs llama.cpp's llama-quantize; put it on PATH, or give --llama-quantize")
    language_models.write_all(folder, language_models.Llama(), quantizer)

    def contest(title, copy, theirs, time_target):
        ours = [PROGRAM, "diff", folder / "source", folder / copy]
        return Contest(f"`diff`, a 1B model against {title}", ours, theirs, (1, 0), time_target, None, 300)

    def dequantizing(kind):
        return [quantizer, "--allow-requantize", folder / f"{kind}.gguf", os.devnull, "F32", 2]

    for kind in language_models.GGUF_TYPES:
        yield contest(f"its {kind} file", f"{kind}.gguf", dequantizing(kind), 1)
    yield contest("a GPTQ copy", "gptq", dequantizing("Q4_K_M"), 1)
    equal_files = folder / "source/model.safetensors", folder / "equal.safetensors"
    yield contest("a fine-tuned copy", "fine-tuned", ["cmp", *equal_files], 3)


def growth_contests(folder):
    """Each against itself at a tenth of the size."""

    def writing(make):
        def write(old, new, count):
            old.write_bytes(make(count, False))
            new.write_bytes(make(count, True))

        return write

    def write_tokens(old, new, count):
        llama = language_models.Llama(layers=1, width=32, inner_width=32, heads=1, key_heads=1, tokens=count)
        language_models.write_fine_tuned(old, llama)
        language_models.write_gguf(new, llama)

    for things, write, count, suffixes in (
        ("tensors", writing(scaling.a_checkpoint_renamed), 20_000, (".safetensors", ".safetensors")),
        ("experts", writing(scaling.experts_against_their_stacks), 19_200, (".safetensors", ".gguf")),
        ("tokens", write_tokens, 500_000, ("", ".gguf")),
        ("nodes", large.deep_pair, 100_000, (".onnx", ".onnx")),
    ):
        commands = []
        for size in (count, count // 10):
            pair = folder / f"old-{size}-{things}{suffixes[0]}", folder / f"new-{size}-{things}{suffixes[1]}"
            write(*pair, size)
            commands.append([PROGRAM, "diff", *pair])
        yield Contest(f"`diff`, {count:,} {things} against {count // 10:,}", *commands, (1, 1), 11, 11)


def release_contests(folder):
    """Against the first release, which comes from this repository's history."""
    (source := folder / "release").mkdir()
    archive = subprocess.run(["git", "archive", RELEASE, "protodump"], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=source, input=archive, check=True)
    compileall.compile_dir(source, quiet=1)
    release = ["env", f"PYTHONPATH={source}", sys.executable, "-P", "-m", "protodump"]

    def contest(title, arguments, code, time_target, memory_target):
        commands = [PROGRAM, *arguments], [*release, *arguments]
        return Contest(f"{title}, against the first release", *commands, (code, code), time_target, memory_target)

    pair = [folder / "old.onnx", folder / "new.onnx"]
    large.deep_pair(*pair, 100_000)
    yield contest("`diff`, a scrambled chain of 100,000 nodes", ["diff", *pair], 1, 0.5, 0.5)
    for side in ("before", "after"):
        (folder / side).mkdir()
        for at in range(100):
            shutil.copyfile(ROOT / f"fixtures/{side}.onnx", folder / side / f"{at}.onnx")
    yield contest("`diff`, folders of 100 small models", ["diff", folder / "before", folder / "after"], 1, 0.4, 1)
    large.event_file(events := folder / "events.out.tfevents.1", 200_000)
    yield contest("`dump`, an event file with 200,000 scalars", ["dump", events], 0, 0.1, 1)
    large.text_graph(text := folder / "graph.pbtxt", 500_000)
    yield contest("`dump`, a pbtxt with one weight of 2 MB", ["dump", text], 0, 1, 0.2)


def mobile_contests():
    """The samples are tiny, so these time the start."""
    samples = SHARED / "formats"
    for name in ("tflite/tiny.{}.tflite", "coreml/tiny.{}.mlmodel", "coreml/tiny.{}.mlpackage"):
        for edit in ("stride", "weight"):
            ours, theirs = (
                [PROGRAM, "diff", samples / each.format("base"), samples / each.format(edit)]
                for each in (name, "onnx/tiny.{}.onnx")
            )
            title = f"`diff`, a tiny {Path(name).suffix} with another {edit}, against the same in ONNX"
            yield Contest(title, ours, theirs, (1, 1), 1.3, None)


def contests_of(name, folder, arguments):
    """Each set makes its files only as its contests are drawn."""
    return {
        "onnx": onnx_contests(arguments.peers.resolve(), folder),
        "weights": weight_file_contests(folder),
        "mobile": mobile_contests(),
        "release": release_contests(folder),
        "growth": growth_contests(folder),
        "language": language_contests((arguments.keep or folder) / "llama", arguments.llama_quantize),
    }[name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="a virtual environment with the peers")
    parser.add_argument("--llama-quantize", default=shutil.which("llama-quantize"), help="that program of llama.cpp")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the 1B model's files for the next run")
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS, help="which sets of contests to prepare")
    parser.add_argument("--only", default="", help="a part of the titles of the contests to hold")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    # pip compiled the peers. An editable install may have no bytecode, and would compile on every run.
    compileall.compile_dir(ROOT / "protodump", quiet=1)
    print(HEADING)
    met = []
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as folder:
            for contest in contests_of(name, Path(folder), arguments):
                if arguments.only in contest.title:
                    met.append(hold(contest, arguments.rounds))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
