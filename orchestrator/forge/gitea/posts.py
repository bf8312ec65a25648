"""Writes issues on Gitea."""

import re
from collections.abc import Callable
from functools import partial
from itertools import takewhile

from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Draft, Issue, marks
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.issues import SIZE_KEYS, Issues
from orchestrator.forge.text import issue_body, issue_labels, safe_title

_CHILDREN = "## Sub-issues"
_ENDS_WITH_CHILDREN = re.compile(rf"^{_CHILDREN}\s*(?:\n- \[.\] #\d+\r?)+\Z", re.MULTILINE)
# Gitea's own limit, over which it would cut a title itself.
_TITLE_BYTES = 255


class Posts(Issues):
    _newest_id = 0

    def _new_keys(self) -> dict[str, int]:
        newest_first = self._client.pages("/issues", state="all", type="issues")
        new = list(takewhile(lambda post: post["id"] > self._newest_id, newest_first))
        ours = [post for post in new if marks(post["body"]) and self._people.trusts(post)]
        self._newest_id = max([self._newest_id, *(post["id"] for post in new)])
        return {key: post["number"] for post in ours for key in marks(post["body"]) if key not in SIZE_KEYS.values()}

    def _link(self, number: int, draft: Draft) -> None:
        self._add_blockers(number, draft)
        if draft.parent:
            self._edit_body(draft.parent, partial(_with_child, number))

    def _edit_body(self, number: int, change: Callable[[str], str]) -> None:
        body = self._post(number)["body"]
        if change(body) != body:
            self._client.write("PATCH", f"/issues/{number}", body=change(body))

    def _set_state(self, number: int, state: str) -> None:
        post = self._post(number)
        if post["pull_request"] or post["state"] == state:
            return
        try:
            if state == "closed":
                self._unlink_order(Issue(number, post["title"], keys=tuple(marks(post["body"]))))
            self._client.write("PATCH", f"/issues/{number}", state=state)
        except ForgeRefused as error:
            if error.status != 412:
                raise
            names = ", ".join(f"#{post['number']}" for post in self._blockers(number) if post["state"] == "open")
            message = f"Gitea will not close #{number} while it depends on {names}"
            raise StepFailed(message, "Close that, or remove the dependency. Then run this again.") from None

    def _unlink_order(self, issue: Issue) -> None:
        """Gitea closes no issue with an open blocker. Our link that only ordered two leaves has done its work."""
        for blocker in self._blockers(issue.number) if issue.only_after else []:
            if blocker["state"] == "open" and blocker["number"] in issue.only_after:
                self._dependency("DELETE", issue.number, blocker["number"])

    def _create(self, draft: Draft) -> int:
        title = safe_title(draft.title, _TITLE_BYTES)
        labels = list(map(self._label, issue_labels(draft)))
        return int(self._client.write("POST", "/issues", title=title, body=issue_body(draft), labels=labels)["number"])

    def _label(self, name: str) -> int:
        """Gitea takes a label by its id, and makes none by itself."""
        found = next((label for label in self._client.pages("/labels") if label["name"].lower() == name.lower()), None)
        return int((found or self._client.write("POST", "/labels", name=name, color="#ededed"))["id"])

    def _add_blockers(self, number: int, draft: Draft) -> None:
        """Gitea answers a link that it has already with status 500."""
        linked = self.issues([number])[number].blocked_by if draft.blocked_by else ()
        for blocker in sorted(set(draft.blocked_by) - set(linked)):
            try:
                self._dependency("POST", number, blocker)
            except ForgeRefused as error:
                if error.status != 404:
                    raise
                self._edit_body(number, partial(_with_blocker, blocker))

    def _dependency(self, verb: str, number: int, blocker: int) -> None:
        owner, name = self._client.repo.split("/")
        self._client.write(verb, f"/issues/{number}/dependencies", owner=owner, repo=name, index=blocker)


def _with_child(child: int, body: str) -> str:
    if re.search(rf"^\s*[-*+] \[.\] #{child}\b", body, re.MULTILINE):
        return body
    body = body.rstrip()
    heading = "" if _ENDS_WITH_CHILDREN.search(body) else f"\n\n{_CHILDREN}\n"
    return f"{body}{heading}\n- [ ] #{child}"


def _with_blocker(blocker: int, body: str) -> str:
    """For a repository that has turned dependencies off."""
    line = f"Blocked by #{blocker}."
    return body if line in body else f"{line}\n\n{body}"
