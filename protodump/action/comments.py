"""Keep one comment on a pull request up to date."""

import itertools
import json
import urllib.request
from typing import Any, NamedTuple

import xxhash

_PAGE, _SECONDS = 100, 30


class PullRequest(NamedTuple):
    api: str  # the address of the repository in GitHub's API
    number: int
    token: str

    def comment(self, key: str, text: str, only_update: bool) -> None:
        """`key` tells this check's comment from another's. May raise OSError or ValueError."""
        marker = f"<!-- protodump {xxhash.xxh3_64_hexdigest(key.encode())} -->\n"
        if (found := self._find(marker)) is not None:
            self._ask("PATCH", f"issues/comments/{found}", {"body": marker + text})
        elif not only_update:
            self._ask("POST", f"issues/{self.number}/comments", {"body": marker + text})

    def _find(self, marker: str) -> int | None:
        for page in itertools.count(1):
            comments = self._ask("GET", f"issues/{self.number}/comments?per_page={_PAGE}&page={page}")
            for comment in comments:
                if (comment.get("body") or "").startswith(marker.rstrip()):
                    return int(comment["id"])
            if len(comments) < _PAGE:
                break
        return None

    def _ask(self, method: str, path: str, data: Any = None) -> Any:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        body = None if data is None else json.dumps(data).encode()
        request = urllib.request.Request(f"{self.api}/{path}", body, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urllib.request.urlopen(request, timeout=_SECONDS) as answer:
            return json.load(answer)
