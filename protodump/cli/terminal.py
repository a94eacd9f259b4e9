"""Standard output and standard error: encodings, colour, width, closed pipes and the progress bar."""

import codecs
import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.base.saving import is_closed_pipe
from protodump.model.text import defuse, escape

_PIPED_WIDTH, _LEAST_WIDTH = 120, 40
_BATCH = 1 << 16
_QUIET_SECONDS, _REFRESH_SECONDS = 1.0, 0.1
_ASCII = {"→": "->", "×": "x", "↳": "`-", "…": "~", "·": "-", "█": "#"} | dict.fromkeys("▏▎▍▌▋▊▉", "|")

_bar: "_ProgressBar | None" = None
_may_page = False  # git has a pager of its own for its hooks


def _substitute(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    stretch = error.object[error.start : error.end]
    return "".join(_ASCII.get(each) or each.encode("ascii", "backslashreplace").decode() for each in stretch), error.end


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def width() -> int:
    columns = os.environ.get("COLUMNS", "")
    if columns.isascii() and columns.isdecimal() and int(columns):
        return max(_LEAST_WIDTH, int(columns))
    return max(_LEAST_WIDTH, os.get_terminal_size(sys.stdout.fileno()).columns or 80) if is_terminal() else _PIPED_WIDTH


def wants_colour(choice: str, output: str | None = None) -> bool:
    if choice != "auto":
        return choice == "always"
    to_terminal = output in (None, "-") and is_terminal()
    return to_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def encoded(pieces: Iterable[str], encoding: str = "utf-8", errors: str = "surrogateescape") -> Iterator[bytes]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece)
        if size >= _BATCH:
            yield _encode("".join(batch), encoding, errors)
            batch, size = [], 0
    yield _encode("".join(batch), encoding, errors)


def _encode(text: str, encoding: str, errors: str = "strict") -> bytes:
    """What the encoding lacks is spelled in ASCII."""
    try:
        return text.encode(encoding, errors)
    except UnicodeEncodeError:
        codecs.register_error("protodump", _substitute)
        return text.encode(encoding, "protodump")


def allow_pager() -> None:
    global _may_page
    _may_page = True


def _unless_paged(pieces: Iterable[str]) -> Iterable[str]:
    """What is left to be written here."""
    import shutil

    from protodump.cli import pager

    command = pager.command()
    if command is None:
        return pieces
    rest, start, room = iter(pieces), [], shutil.get_terminal_size().lines
    for piece in rest:
        start.append(piece)
        if (room := room - piece.count("\n")) <= 0:
            hide_progress()
            pager.page(command, (_encode(each, sys.stdout.encoding) for each in itertools.chain(start, rest)))
            return []
    return start


def show(pieces: Iterable[str], for_people: bool = True) -> None:
    """Text for people follows the locale. Text for programs is UTF-8, with a model's stray bytes as they were."""
    if sys.stdout is None:
        return
    local = for_people or is_terminal()
    if _may_page and is_terminal():
        pieces = _unless_paged(pieces)
    try:
        chunks = encoded(pieces, sys.stdout.encoding, "strict") if local else encoded(pieces)
        for chunk in chunks:
            if is_terminal():
                hide_progress()
            sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
    except OSError as error:
        # What is left in the buffer must not fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not is_closed_pipe(error):
            raise ProtodumpError(f"the output cannot be written: {(error.strerror or str(error)).lower()}") from None


def complain(message: str, kind: str = "") -> None:
    hide_progress()
    with contextlib.suppress(OSError, AttributeError):
        line = defuse(f"protodump: {kind}{escape(message)}\n")
        sys.stderr.buffer.write(_encode(line, sys.stderr.encoding))
        sys.stderr.buffer.flush()


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        complain(warning, "warning: ")


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            stream.flush()


class _ProgressBar:
    """Waits a second in a thread of its own, so that quick runs never import Rich."""

    def __init__(self) -> None:
        import threading

        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        if self._stop.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        options: Any = {"transient": True, "auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
        with Progress(*columns, console=Console(stderr=True), **options) as bar:
            task = bar.add_task(progress.stage, total=progress.total)
            while not self._stop.is_set():
                # Set directly, since update() cannot go back to an unknown total.
                bar.tasks[0].total = progress.total
                bar.update(task, description=progress.stage, completed=progress.done, refresh=True)
                self._stop.wait(_REFRESH_SECONDS)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()


def hide_progress() -> None:
    global _bar
    if _bar is not None:
        _bar.close()
        _bar = None


@contextlib.contextmanager
def progress_bar() -> Iterator[None]:
    global _bar
    _bar = _ProgressBar() if sys.stderr is not None and sys.stderr.isatty() else None
    try:
        yield
    finally:
        hide_progress()
