"""Coverage-guided fuzzing of the parsers. Run with `make fuzz`; further arguments go to libFuzzer.

PROTODUMP_FUZZ_ONLY is a regular expression for the samples to start from.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["protodump"]):
    from protodump.readers.protobuf import skeleton
    from tests.support import hostile_folders
    from tests.support.hostile import LARGER_SAMPLES, SAMPLES, exercise, read

    SAMPLES = SAMPLES | LARGER_SAMPLES
    ORIGINALS = {name: read(content, name) for name, content in SAMPLES.items()}
    for name, content in SAMPLES.items():
        exercise(content, name, ORIGINALS[name])
    SAMPLES |= hostile_folders.SAMPLES
    for name, content in hostile_folders.SAMPLES.items():
        hostile_folders.exercise(content, name)

NAMES = [name for name in SAMPLES if re.search(os.environ.get("PROTODUMP_FUZZ_ONLY", ""), name)]


def try_one(data):
    """The first byte chooses a sample to compare with, and whether the wire scan takes even small messages."""
    if data:
        name = NAMES[(data[0] & 0x7F) % len(NAMES)]
        skeleton.LARGE = 4 if data[0] & 0x80 else 4096
        if name in hostile_folders.SAMPLES:
            hostile_folders.exercise(data[1:], name)
        else:
            exercise(data[1:], name, ORIGINALS[name])


def main():
    with tempfile.TemporaryDirectory() as corpus:
        for number, name in enumerate(NAMES):
            for scan in (0, 0x80):
                Path(corpus, str(number | scan)).write_bytes(bytes([number | scan]) + SAMPLES[name])
        atheris.Setup([sys.argv[0], "-max_total_time=300", "-timeout=30", *sys.argv[1:], corpus], try_one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
