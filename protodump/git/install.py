"""Set git up to call protodump, and undo exactly that."""

import os
import re
import shlex
import shutil
import sysconfig
from collections.abc import Iterator
from fnmatch import fnmatchcase

from protodump.base.errors import ProtodumpError
from protodump.base.saving import save
from protodump.model.text import first_few
from protodump.readers import registry
from protodump.sources import git

_BEGIN, _END = "# Added by `protodump git install`", "# End of protodump's lines"
_NEW_FILE, _NEW_FOLDER, _ENDED_LINE = "made this file", "made its folder", "ended the line above"
_BLOCK = re.compile(rf"{re.escape(_BEGIN)}([^\n]*)\n(.*?){re.escape(_END)}\r?\n?", re.DOTALL)
_KEYS = {
    "diff.protodump.textconv": "textconv",
    "diff.protodump.command": "driver",
    "difftool.protodump.cmd": "difftool",
}
_MISSING = "protodump is not installed here; install it, or remove diff.protodump from the git configuration"


def _program() -> str:
    return shutil.which("protodump", path=sysconfig.get_path("scripts")) or shutil.which("protodump") or "protodump"


def _hook_command(hook: str) -> str:
    """A missing program would abort git, so the command looks for it first."""
    places = " ".join(map(shlex.quote, dict.fromkeys([_program().replace(os.sep, "/"), "protodump"])))
    # Equal text would hide a changed file.
    fallback = f'echo "{_MISSING}"' + ('; git hash-object --no-filters -- "$1"' if hook == "textconv" else "")
    attempt = f'command -v "$p" >/dev/null && {{ "$p" git {hook} -- "$@"; return; }}'
    function = f"f() {{ for p in {places}; do {attempt}; done; {fallback}; }}; f"
    return function + (' "$LOCAL" "$REMOTE" "$MERGED"' if hook == "difftool" else "")


def _is_ours(value: str) -> bool:
    return _MISSING in value


class Setup:
    def __init__(self, is_global: bool, dry_run: bool = False) -> None:
        self._scope, self._dry_run = "--global" if is_global else "--local", dry_run
        self._patterns = registry.git_patterns(with_local=not is_global)
        if is_global:
            home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
            chosen = git.attempt("config", "--global", "--includes", "--type=path", "core.attributesFile")
            self.attributes = chosen or os.path.join(home, "git", "attributes")
        else:
            git.repository_root()
            # This file outranks .gitattributes, where `git lfs track` puts diff=lfs.
            self.attributes = git.output("rev-parse", "--git-path", "info/attributes")

    def _get(self, key: str) -> str | None:
        return git.attempt("config", self._scope, "--get", key)

    def _set(self, key: str, value: str | None) -> str:
        if not self._dry_run:
            git.output(
                "config", self._scope, *(("--unset-all", key) if value is None else ("--replace-all", key, value))
            )
        return self._said("unset" if value is None else "set", key)

    def _said(self, verb: str, what: str) -> str:
        return f"{'would ' if self._dry_run else ''}{verb} {what}"

    def _read(self) -> str | None:
        try:
            with open(self.attributes, "rb") as file:
                return os.fsdecode(file.read())
        except FileNotFoundError:
            return None

    def patterns(self) -> list[str]:
        block = _BLOCK.search(self._read() or "")
        return [line.rpartition(" ")[0] for line in block[2].splitlines()] if block else []

    def install(self, extra_patterns: list[str]) -> Iterator[str]:
        for key, hook in _KEYS.items():
            current, wanted = self._get(key), _hook_command(hook)
            if current is not None and not _is_ours(current):
                yield self._set(f"{key}BeforeInstall", current)
            if current != wanted:
                yield self._set(key, wanted)
        present = self.patterns()
        quoted = [_quoted(pattern) for pattern in extra_patterns]
        patterns = list(dict.fromkeys([*present, *self._patterns, *quoted]))
        if patterns != present:
            if not self._dry_run:
                self._write_patterns(patterns)
            yield self._said("add", f"to {self.attributes}: {' '.join(patterns[len(present) :])}")

    def _write_patterns(self, patterns: list[str]) -> None:
        text, folder = self._read(), os.path.dirname(self.attributes) or "."
        lines = "".join(f"{pattern} diff=protodump\n" for pattern in patterns)
        if block := _BLOCK.search(text or ""):
            text = block.string[: block.start(2)] + lines + block.string[block.end(2) :]
        else:
            # The first line records what else was done, for uninstall to undo.
            done = {
                _NEW_FILE: text is None,
                _NEW_FOLDER: not os.path.isdir(folder),
                _ENDED_LINE: bool(text) and not (text or "").endswith("\n"),
            }
            deeds = "".join(f"; it {deed}" for deed, happened in done.items() if happened)
            line_end = "\n" if done[_ENDED_LINE] else ""
            text = f"{text or ''}{line_end}{_BEGIN}{deeds}\n{lines}{_END}\n"
        os.makedirs(folder, exist_ok=True)
        save(self.attributes, [os.fsencode(text)])

    def uninstall(self) -> Iterator[str]:
        for key in _KEYS:
            current, earlier = self._get(key), self._get(f"{key}BeforeInstall")
            if current is not None and _is_ours(current):
                yield self._set(key, earlier)
            if earlier is not None:
                yield self._set(f"{key}BeforeInstall", None)
        if block := _BLOCK.search(self._read() or ""):
            if not self._dry_run:
                self._remove(block)
            yield self._said("remove", f"protodump's lines from {self.attributes}")

    def _remove(self, block: re.Match[str]) -> None:
        before, after = block.string[: block.start()], block.string[block.end() :]
        text = (before.removesuffix("\n") if _ENDED_LINE in block[1] and not after else before) + after
        if text or _NEW_FILE not in block[1]:
            save(self.attributes, [os.fsencode(text)])
            return
        os.unlink(self.attributes)
        if _NEW_FOLDER in block[1] and not os.listdir(folder := os.path.dirname(self.attributes)):
            os.rmdir(folder)

    def is_configured(self) -> bool:
        return all(self._get(key) for key in _KEYS)


def _quoted(pattern: str) -> str:
    if not pattern or not pattern.isprintable() or pattern.startswith("!"):
        raise ProtodumpError(f"{pattern!r} is not a pattern that git's attributes take; give one such as '*.model'")
    is_plain = not re.search(r'[\s"]', pattern) and not pattern.startswith("#")
    return pattern if is_plain else '"' + pattern.replace("\\", "\\\\").replace('"', '\\"') + '"'


def in_repository() -> bool:
    return git.attempt("rev-parse", "--show-toplevel") is not None


def drivers_in_effect() -> dict[str, str]:
    """The diff attribute that git gives each tracked model, and a would-be model.onnx."""
    root = git.repository_root()
    tracked = git.records("ls-files", "-z", cwd=root)
    patterns = registry.git_patterns(with_local=False)
    models = [path for path in tracked if any(fnmatchcase(os.path.basename(path), each) for each in patterns)]
    given = b"".join(os.fsencode(path) + b"\0" for path in models or ["model.onnx"])
    answer = git.records("check-attr", "-z", "--stdin", "diff", cwd=root, given=given)
    return dict(zip(answer[::3], answer[2::3], strict=True))


def overruled() -> str | None:
    """Why git will not call protodump for some model of this repository, if it will not."""
    others = {path: driver for path, driver in drivers_in_effect().items() if driver != "protodump"}
    if not others:
        return None
    driver, paths = next(iter(others.values())), first_few(list(others), 1)
    return f"git has diff={driver} for {paths}; run `protodump git install` here, without --global"


def status() -> Iterator[str]:
    scopes = {"global": Setup(True)} | ({"repository": Setup(False)} if in_repository() else {})
    for name, setup in scopes.items():
        patterns = setup.patterns()
        state = {(True, True): "installed", (False, False): "not installed"}.get(
            (setup.is_configured(), bool(patterns)), "partly installed"
        )
        yield f"{name}: {state}" + (f", for {' '.join(patterns)}" if patterns else "")
    if "repository" in scopes:
        is_configured = all(git.attempt("config", "--get", key) for key in _KEYS)
        problem = overruled() if is_configured else "run `protodump git install`"
        yield (
            f"not active here: {problem}"
            if problem
            else "active here: git diff, git log -p, git show, git difftool -t protodump"
        )
