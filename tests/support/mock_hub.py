"""A stand-in for the Hugging Face hub on loopback, which counts the bytes that it gives out."""

import contextlib
import hashlib
import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree|auth-check)(?:/(.+))?)?")
_FILE = re.compile(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_LEAST_IN_LFS = 1 << 16


def git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.refs = {}, {}
        self.gated = {}  # a repository's token
        self.requests, self.sent = [], Counter()
        self.is_down, self.knows_ranges = False, True
        self.pause = None  # an event for which the download of a large file waits

    def publish(self, name, files, revision="main"):
        commit = git_id(repr(sorted((path, git_id(content)) for path, content in files.items())).encode())
        self.commits[name, commit] = files
        self.refs[name, revision] = self.refs[name, commit] = commit
        return commit

    def handle_error(self, *_):
        """A client may hang up on a file."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        if hub.is_down:
            return self._send(503)
        if found := _API.fullmatch(path):
            name, asked, revision = found.groups()
        elif found := _FILE.fullmatch(path):
            name, asked, revision = found[1], "file", found[2]
        else:
            return self._send(404)
        if (name, "main") not in hub.refs:
            return self._send(401, X_Error_Code="RepoNotFound")
        commit = hub.refs.get((name, unquote(revision or "main")))
        if commit is None:
            return self._send(404, X_Error_Code="RevisionNotFound")
        is_shut = name in hub.gated and self.headers["Authorization"] != f"Bearer {hub.gated[name]}"
        if is_shut and asked in ("file", "auth-check"):
            return self._send(403, X_Error_Code="GatedRepo")
        files = hub.commits[name, commit]
        if asked == "file":
            return self._send_file(name, commit, unquote(found[3]), files)
        if asked == "tree":
            return self._send(200, json.dumps([_entry(*file) for file in files.items()]).encode())
        return self._send(200, json.dumps({"id": name, "sha": commit, "gated": name in hub.gated}).encode())

    do_HEAD = do_GET

    def _send_file(self, name, commit, path, files):
        if path not in files:
            return self._send(404, X_Error_Code="EntryNotFound")
        content, status, entry = files[path], 200, _entry(path, files[path])
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if wanted and self.server.knows_ranges:
            content, status = content[int(wanted[1]) : int(wanted[2]) + 1], 206
        if self.command == "GET":
            if self.server.pause and status == 200 and "lfs" in entry:
                self.server.pause.wait()
            self.server.sent[f"{name}/{path}"] += len(content)
        return self._send(status, content, ETag=f'"{entry.get("lfs", entry)["oid"]}"', X_Repo_Commit=commit)


def _entry(path, content):
    entry = {"type": "file", "path": path, "size": len(content), "oid": git_id(content)}
    if len(content) >= _LEAST_IN_LFS:
        entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 134}
    return entry


@contextlib.contextmanager
def running_hub():
    with MockHub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
