"""Send output that is longer than the screen to a pager, as git does."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterable


def command() -> str | None:
    chosen = next((os.environ[name] for name in ("PROTODUMP_PAGER", "PAGER") if name in os.environ), None)
    if chosen is None:
        # A terminal that has no size is driven by a program, which would wait for ever.
        return "less" if shutil.which("less") and shutil.get_terminal_size((0, 0)).lines else None
    program = chosen.split(maxsplit=1)[0] if chosen.strip() else "cat"
    is_missing = program.isidentifier() and not shutil.which(program)
    return None if chosen.strip() in ("", "cat") or is_missing else chosen


def page(pager: str, chunks: Iterable[bytes]) -> None:
    process = subprocess.Popen(pager, shell=True, stdin=subprocess.PIPE, env={"LESS": "FRX", "LV": "-c"} | os.environ)
    assert process.stdin is not None
    try:
        # The reader may quit before the end.
        with contextlib.suppress(BrokenPipeError), process.stdin:
            for chunk in chunks:
                process.stdin.write(chunk)
                process.stdin.flush()
    finally:
        # Ctrl-C is the pager's from here on.
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        process.wait()
        signal.signal(signal.SIGINT, before)
