"""Run the real program, and other programs, as a user would."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import sysconfig

import pytest

from benchmarks.inputs import ROOT, table

PROGRAM = shutil.which("protodump", path=sysconfig.get_path("scripts"))
BEFORE, AFTER, RENAMED = (ROOT / "fixtures" / f"{name}.onnx" for name in ("before", "after", "renamed"))


def missing(reason):
    if os.environ.get("PROTODUMP_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(program):
    return shutil.which(program, path=environment()["PATH"]) or missing(f"{program} is not installed")


def rows(name, key, keep=lambda row: True):
    """Parameters from one of the corpus's tables. Without the corpus there is one, which `shared` skips."""
    return [pytest.param(row, id=key(row)) for row in table(name) if keep(row)] or [None]


def environment(**extra):
    return os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]} | extra


def run(*command, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 600} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(each) for each in command], env=environment(**(env or {})), **options)
    done.out, done.err = ((each or b"").decode(errors="surrogateescape") for each in (done.stdout, done.stderr))
    return done


def cli(*arguments, **options):
    done = run(PROGRAM, *arguments, **options)
    assert "Traceback" not in done.err and "internal error" not in done.err, done.err
    return done


def refusal(*arguments, **options):
    """The message of a run that must exit with 2, in a line or two."""
    done = cli(*arguments, **options)
    assert done.returncode == 2, done.out + done.err
    assert 1 <= len(done.err.splitlines()) <= 2, done.err
    return done.err


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@contextlib.contextmanager
def on_terminal(*command, env=None):
    """Yields the process, and a function that reads its terminal until some text, or the end."""
    import pty

    master, slave = pty.openpty()
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    process = subprocess.Popen(
        [str(each) for each in command],
        env=environment(TERM="xterm", **(env or {})),
        # A shell starts a background job with Ctrl-C ignored, and every child would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **streams,
    )
    os.close(slave)

    def read(until=None):
        seen = b""
        with contextlib.suppress(OSError):
            while not (until and until.encode() in seen) and select.select([master], [], [], 120)[0]:
                seen += (piece := os.read(master, 1 << 16))
                if not piece:
                    break
        return seen.decode(errors="replace")

    try:
        yield process, read
    finally:
        process.kill()
        process.wait()
        os.close(master)


PYTORCH, TENSORFLOW = ROOT / "fixtures/pytorch", ROOT / "fixtures/tensorflow"
