"""Finds, opens and rewords our pull requests. Each is looked for before every try, so none is opened twice."""

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.gitea.posts import gitea_title
from orchestrator.forge.memo import Memos

_DRAFT = "WIP: "
"""Gitea has no other kind of draft, and merges nothing whose title starts so."""


class Pulls:
    def __init__(self, client: Client, memos: Memos) -> None:
        self._client, self._memos = client, memos
        self._lock = threading.RLock()
        self._numbers: dict[str, set[int]] = {}
        self._newest = 0

    def find(self, branch: str) -> Json | None:
        """The branch's newest pull request, read afresh."""
        # Listing is dear for Gitea, and we open no other pull request while one is open.
        if (known := next(self._of(branch), None)) and known["state"] == "open":
            return known
        self._list_new()
        return next(self._of(branch), None)

    def merge_commits(self, branches: Iterable[str]) -> dict[str, str]:
        self._list_new()
        merged = {branch: next((pull for pull in self._of(branch) if pull["merged"]), None) for branch in branches}
        return {branch: pull["merge_commit_sha"] for branch, pull in merged.items() if pull}

    def offer(
        self, branch: str, base: str, title: str, body: str, draft: bool, is_past: Callable[[Json], bool]
    ) -> Json:
        """The pull request, open and with this text, unless a person closed or merged it and that is not past."""
        titles = gitea_title(title), gitea_title(_DRAFT + title)

        def attempt() -> Json:
            pull = self.find(branch)
            if not pull or is_past(pull):
                self._memos.forget(branch)
                self._memos.update(branch, titles=[titles[draft]])
                return self._open(branch, base, titles[draft], body)
            if pull["state"] == "open":
                self._reword(branch, pull, titles, body, draft)
            return pull

        return self._client.retrying(attempt)

    def corrected_title(self, branch: str, pull: Json) -> str:
        """Its title, if that is known not to be the one that we gave it."""
        title = str(pull["title"])
        return "" if title in self._memos.read(branch).get("titles", [title]) else title

    def _reword(self, branch: str, pull: Json, titles: tuple[str, str], body: str, draft: bool) -> None:
        """A person's title stays, and so does a `WIP:` that a person put there."""
        shown, memo = pull["title"], self._memos.read(branch)
        if is_ours := shown in memo.get("titles", titles):
            title = titles[draft]
            self._memos.update(branch, titles=[shown, title])
        elif draft and not pull["draft"]:
            title = _DRAFT + shown
            self._memos.update(branch, drafted=title)
        else:
            title = shown.removeprefix(_DRAFT) if not draft and shown == memo.get("drafted") else shown
        if (shown, pull["body"]) != (title, body):
            self._client.write("PATCH", f"/pulls/{pull['number']}", title=title, body=body)
        if is_ours:
            self._memos.update(branch, titles=[title])
        elif not draft:
            self._memos.update(branch, drafted=None)

    def _open(self, branch: str, base: str, title: str, body: str) -> Json:
        try:
            return dict(self._client.write("POST", "/pulls", head=branch, base=base, title=title, body=body))
        except ForgeRefused as error:
            if error.status != 409:
                raise
            # Another account has opened it.
            self._note(self._client.pages("/pulls", state="open"))
            if (pull := self.find(branch)) and pull["state"] == "open":
                return pull
            raise

    def _of(self, branch: str) -> Iterator[Json]:
        numbers = sorted(self._numbers.get(branch, ()), reverse=True)
        return filter(None, (self._client.find(f"/pulls/{number}") for number in numbers))

    def _list_new(self) -> None:
        """Gitea's look-up by branch gives one pull request, which need not be the newest. So ours are listed once."""
        with self._lock:
            newest_first = self._client.pages("/pulls", state="all", poster=self._client.login)
            new = list(takewhile(lambda pull: pull["number"] > self._newest, newest_first))
            self._note(new)
            self._newest = max([self._newest, *(pull["number"] for pull in new)])

    def _note(self, pulls: Iterable[Json]) -> None:
        for pull in pulls:
            # Once a branch is deleted, only the label keeps its name.
            if pull["head"]["repo_id"] == pull["base"]["repo_id"]:
                self._numbers.setdefault(pull["head"]["label"], set()).add(pull["number"])
