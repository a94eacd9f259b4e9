"""Every call to huggingface_hub, which brings the cache, the token and the offline mode."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers, httpx, tqdm

from protodump.base import process
from protodump.base.errors import ProtodumpError, Unresolved
from protodump.base.progress import progress
from protodump.base.saving import save
from protodump.sources.disk import DiskFolder
from protodump.sources.hub.addresses import FORM, PREFIX

_SECONDS_TO_ANSWER = 30
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


class ListedFile(NamedTuple):
    size: int
    git_id: str = ""
    sha256: str = ""  # of a file that is kept in LFS

    @property
    def digest(self) -> str | None:
        return self.sha256 or self.git_id or None


class Repository:
    """At one commit, so that a push cannot mix the files of two."""

    def __init__(self, address: str) -> None:
        if process.is_ours() and "HF_HUB_VERBOSITY" not in os.environ:
            hub.logging.set_verbosity_error()
        self._name, self._revision, self.path = _parsed(address)
        self.label = PREFIX + self._name + (f"@{self._revision}" if self._revision else "")
        self.warnings: list[str] = []
        self._is_reached = True
        with self._explaining(self.label):
            try:
                self._commit, self.files = self._listed_by_hub()
            except Exception as error:
                if not _is_unreachable(error):
                    raise
                self._is_reached = False
                self._commit, self.files = self._listed_by_cache()

    def _listed_by_hub(self) -> tuple[str, dict[str, ListedFile]]:
        # Anyone may list a gated repository, so a refusal would otherwise come once for each file.
        if hub.model_info(self._name, revision=self._revision, timeout=_SECONDS_TO_ANSWER).gated:
            hub.auth_check(self._name)
        commit = hub.resolve_revision(self._name, revision=self._revision).resolved
        files = {
            entry.path: ListedFile(entry.size, entry.blob_id, entry.lfs.sha256 if entry.lfs else "")
            for entry in hub.list_repo_tree(self._name, revision=commit, recursive=True)
            if isinstance(entry, hub.RepoFile)
        }
        # The cache may be read-only.
        with contextlib.suppress(OSError, ProtodumpError):
            save(str(self._kept_list(commit)), [json.dumps(files).encode()], [])
        return commit, files

    def _kept_list(self, commit: str) -> Path:
        """Without it, a file that was never needed would seem, offline, to have been removed."""
        return Path(hub.cached_assets_path("protodump", self._name, "files"), f"{commit}.json")

    def _listed_by_cache(self) -> tuple[str, dict[str, ListedFile]]:
        commit = hub.resolve_revision(self._name, revision=self._revision, local_files_only=True).resolved
        if not hub.is_offline_mode():
            self.warnings.append(f"{self.label}: the hub cannot be reached, so this is the cached commit {commit[:7]}")
        with contextlib.suppress(OSError, ValueError):
            kept = json.loads(self._kept_list(commit).read_bytes())
            return commit, {path: ListedFile(*fields) for path, fields in kept.items()}
        folder = hub.snapshot_download(self._name, revision=commit, local_files_only=True, allow_patterns=[])
        if not self.path:
            self.warnings.append(f"{self.label}: only the files in the cache are read; the hub may have others")
        paths = DiskFolder(folder).files(deep=True)
        return commit, {path: ListedFile(os.path.getsize(os.path.join(folder, path))) for path in paths}

    def cached(self, path: str) -> str | None:
        """Where the file lies on disk, if it has been downloaded."""
        found = hub.try_to_load_from_cache(self._name, path, revision=self._commit)
        return found if isinstance(found, str) else None

    def download(self, path: str) -> str:
        with self._explaining(f"{self.label}/{path}"), _progress_of(path, self.files[path].size) as bar:
            on_disk: str = hub.hf_hub_download(
                self._name, path, revision=self._commit, local_files_only=not self._is_reached, tqdm_class=bar
            )
        return on_disk

    def read_part(self, path: str, start: int, end: int) -> bytes | None:
        """None where only the whole file can be had."""
        if not self._is_reached:
            return None
        with self._explaining(f"{self.label}/{path}"):
            url = hub.hf_hub_url(self._name, path, revision=self._commit)
            headers = build_hf_headers() | {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            request = hub.get_session().stream(
                "GET", url, headers=headers, follow_redirects=True, timeout=_SECONDS_TO_ANSWER
            )
            # A download tries again after a passing fault, and knows the cause of a lasting one.
            with contextlib.suppress(httpx.TransportError), request as response:
                if response.status_code == httpx.codes.PARTIAL_CONTENT and len(part := response.read()) == end - start:
                    return bytes(part)
        return None

    @contextlib.contextmanager
    def _explaining(self, label: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise Unresolved(f"{label} {self._cause(error)}") from None

    def _cause(self, error: Exception) -> str:
        """Never in the library's words, which may quote a request with its token."""
        if isinstance(error, errors.GatedRepoError):
            return f"is gated; ask for access on its page, and {_LOG_IN}"
        if isinstance(error, errors.RevisionNotFoundError):
            return f"does not exist: the repository has no branch, tag or commit {self._revision}"
        if isinstance(error, errors.RepositoryNotFoundError):
            return f"does not exist, or is private; check the name, or {_LOG_IN}"
        if isinstance(error, errors.DisabledRepoError):
            return "has been disabled on the hub"
        if hub.is_offline_mode():
            return "is not in the cache, and HF_HUB_OFFLINE is set; unset it to fetch the model"
        if isinstance(error, httpx.LocalProtocolError | UnicodeEncodeError):
            return f"cannot be asked for: the token has characters that are not allowed; {_LOG_IN}"
        if not self._is_reached or _is_unreachable(error):
            return "is not in the cache, and the hub cannot be reached; check the connection, or try again later"
        if isinstance(error, errors.HfHubHTTPError):
            status = error.response.status_code
            if status == httpx.codes.NOT_FOUND:
                return "does not exist on the hub; check the name and the revision"
            return f"was refused by the hub, with status {status}; check the name, or {_LOG_IN}"
        if isinstance(error, OSError) and error.strerror:
            return f"cannot be kept in the cache: {error.strerror.lower()}; set HF_HOME to another folder"
        return f"cannot be fetched ({type(error).__name__}); try again, or see what `hf download {self._name}` says"


def _parsed(address: str) -> tuple[str, str | None, str]:
    """The repository, the revision and the path."""
    try:
        parsed = hub.parse_hf_uri(PREFIX + address[len(PREFIX) :].rstrip("/"))
    except ValueError:
        raise ProtodumpError(f"{address} is no address on the hub; write {FORM}") from None
    if parsed.type != "model":
        raise ProtodumpError(f"{address} is a {parsed.type}, not a model; write {FORM}")
    return parsed.id, parsed.revision, parsed.path_in_repo


def _is_unreachable(error: Exception) -> bool:
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        return bool(status == httpx.codes.TOO_MANY_REQUESTS or httpx.codes.is_server_error(status))
    if isinstance(error, httpx.LocalProtocolError):
        return False
    return isinstance(error, httpx.TransportError | errors.OfflineModeIsEnabled | errors.LocalEntryNotFoundError)


class _Counter(tqdm):  # type: ignore[misc]
    """Counts for the command line's own bar, and draws none."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **(options | {"disable": True}))

    def update(self, n: float | None = 1) -> None:
        progress.advance(int(n or 0))


@contextlib.contextmanager
def _progress_of(path: str, size: int) -> Iterator[type[tqdm] | None]:
    """In someone else's program, the library draws its bar as that program has set it to."""
    with progress.aside(f"Fetching {path}", size):
        yield _Counter if process.is_ours() else None
