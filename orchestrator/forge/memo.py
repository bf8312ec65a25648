"""What we must remember of a pull request and the forge does not keep: one small JSON blob a branch, under a ref.

It outlives the process but not the clone, so each entry's absence must be safe.
"""

import json
from typing import Any
from urllib.parse import quote

from orchestrator.git.repository import Git

_REFS = "refs/orchestrator/memos"


class Memos:
    def __init__(self, git: Git) -> None:
        self._git = git

    def read(self, branch: str) -> dict[str, Any]:
        """Read afresh, since one process may propose what another lands."""
        _, _, text = self._git.run("cat-file", "--batch", stdin=f"{_ref(branch)}\n").partition("\n")
        return dict(json.loads(text or "{}"))

    def update(self, branch: str, **entries: object) -> None:
        if (known := self.read(branch)) != known | entries:
            blob = self._git.run("hash-object", "-w", "--stdin", stdin=json.dumps(known | entries))
            self._git.set_ref(_ref(branch), blob)

    def forget(self, branch: str) -> None:
        self._git.delete_refs([_ref(branch)])


def _ref(branch: str) -> str:
    return f"{_REFS}/{quote(branch, safe='')}"
