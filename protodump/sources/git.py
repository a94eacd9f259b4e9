"""Run git."""

import os
import subprocess
import tempfile
from collections.abc import Iterator

from protodump.base.errors import ProtodumpError, Unreadable
from protodump.model.blob import CHUNK

_NO_GIT = "git is not installed, or not on PATH; install it"


def run(
    *arguments: str, cwd: str | None = None, given: bytes = b"", index: str = ""
) -> subprocess.CompletedProcess[bytes]:
    env = os.environ | {"GIT_INDEX_FILE": index} if index else None
    try:
        return subprocess.run(["git", *arguments], cwd=cwd, input=given, capture_output=True, env=env)
    except FileNotFoundError:
        raise ProtodumpError(_NO_GIT) from None


def _complaint(stderr: bytes) -> str:
    lines = [line for line in os.fsdecode(stderr).splitlines() if line.strip()]
    return lines[0].removeprefix("fatal: ").removeprefix("error: ") if lines else "it gave no reason"


def output(*arguments: str, cwd: str | None = None, given: bytes = b"") -> str:
    done = run(*arguments, cwd=cwd, given=given)
    if done.returncode:
        raise ProtodumpError(f"git {arguments[0]} failed: {_complaint(done.stderr)}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def attempt(*arguments: str, cwd: str | None = None) -> str | None:
    """None where git says no."""
    done = run(*arguments, cwd=cwd)
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def records(*arguments: str, cwd: str | None = None, given: bytes = b"") -> list[str]:
    """For commands run with -z."""
    return output(*arguments, cwd=cwd, given=given).split("\0")[:-1]


def matching(paths: list[str], pathspecs: list[str], root: str) -> list[str]:
    """Which of any paths git would select. It does that only for an index, so it is given one."""
    with tempfile.TemporaryDirectory() as folder:
        index, empty = os.path.join(folder, "index"), output("hash-object", "--stdin")
        rows = b"".join(os.fsencode(f"100644 {empty}\t{path}\0") for path in paths)
        run("-c", "core.splitIndex=false", "update-index", "-z", "--index-info", cwd=root, given=rows, index=index)
        done = run("ls-files", "-z", "--full-name", "--", *pathspecs, index=index)
    if done.returncode:
        raise ProtodumpError(f"git ls-files failed: {_complaint(done.stderr)}")
    return os.fsdecode(done.stdout).split("\0")[:-1]


def stream(*arguments: str, cwd: str, given: bytes = b"") -> Iterator[bytes]:
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            ["git", *arguments], cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        ) as child,
    ):
        assert child.stdin is not None and child.stdout is not None
        try:
            child.stdin.write(given)
            child.stdin.close()
        except BrokenPipeError:
            pass
        while chunk := child.stdout.read(CHUNK):
            yield chunk
        if child.wait():
            errors.seek(0)
            raise Unreadable(_complaint(errors.read()))


def repository_root() -> str:
    root = attempt("rev-parse", "--show-toplevel")
    if root is None and attempt("rev-parse", "--is-bare-repository") == "true":
        return os.getcwd()
    if root is None:
        raise ProtodumpError(
            f"{_complaint(run('rev-parse', '--show-toplevel').stderr)}; run this inside a git work tree"
        )
    return root
