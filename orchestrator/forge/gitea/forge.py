"""The `Forge` on Gitea, at two requests an issue. It has no sub-issues, so texts name children."""

import json
import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Draft, Issue, IssueState, Size, marks
from orchestrator.core.settings import Project
from orchestrator.forge.attachments import NotFetched
from orchestrator.forge.backlog import is_named
from orchestrator.forge.changes import Changes
from orchestrator.forge.downloading import download
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.adapter import GiteaAdapter
from orchestrator.forge.gitea.attachments import attachment, unplaced
from orchestrator.forge.gitea.changes import changes
from orchestrator.forge.gitea.ci_signs import CiWatch
from orchestrator.forge.gitea.client import TOKEN, Client
from orchestrator.forge.gitea.conversation import labels, read_comments
from orchestrator.forge.gitea.examiner import GiteaExaminer
from orchestrator.forge.gitea.people import People
from orchestrator.forge.hosted import HostedForge, IssueDetails
from orchestrator.forge.labels import Labelling
from orchestrator.forge.rest import Json
from orchestrator.forge.text import issue_body, issue_labels, safe_title, says_it_closes
from orchestrator.git.repository import Git

_SIZE_KEYS: dict[Size, str] = {"small": "size:small", "large": "size:large"}
"""The marks that a released version wrote in place of a label."""
# Gitea keeps no reason for closing. These are in the label sets that it offers.
_DROPPED = re.compile(r"(?:.*/)?(?:won'?t ?fix|duplicate|invalid|not planned)", re.IGNORECASE)
_CHILDREN = "## Sub-issues"
_ENDS_WITH_CHILDREN = re.compile(rf"^{_CHILDREN}\s*(?:\n- \[.\] #\d+\r?)+\Z", re.MULTILINE)
# Gitea's own limit, over which it would cut a title itself.
_TITLE_BYTES = 255
# The body of a label's event. It is empty when the label was taken off.
_PUT_ON = "1"
# Gitea keeps 20 versions of a text, the newest among them.
_HISTORY_BYTES = 2**20


class GiteaForge(HostedForge):
    secret_variables = (TOKEN,)
    _client: Client
    _people: People

    def __init__(self, project: Project, git: Git) -> None:
        client = Client(project.settings.forge, git.remote_url(project.settings.forge.remote))
        people = People(client)
        adapter = GiteaAdapter(client, people, git)
        examiner = GiteaExaminer(client, adapter, git, project.settings)
        super().__init__(client, people, adapter, examiner, git, project.settings)
        self.ci_signs = CiWatch(client).signs

    def issues(self, numbers: Collection[int]) -> dict[int, Issue]:
        return {post["number"]: self._issue(post) for post in self._posts(numbers)}

    def completed(self, references: Collection[str]) -> set[str]:
        def is_completed(reference: str) -> bool:
            # An address may have given the site's folder too.
            found = re.fullmatch(r"(?:.+/)?(\w[\w.-]*/[\w.-]+)#(\d{1,9})", reference)
            post = self._client.find(f"//repos/{found[1]}/issues/{found[2]}") if found else None
            return post is not None and _state(post) == "closed"

        return set(filter(is_completed, references))

    def changes(self, cursor: Any) -> Changes:
        return changes(self._client, cursor)

    def labelled(self, label: str) -> list[int]:
        """Gitea answers a label that it does not know with every issue."""
        names = [each["name"] for each in self._client.pages("/labels") if each["name"].lower() == label.lower()]
        if not names:
            return []
        return [post["number"] for post in self._client.pages("/issues", state="all", type="issues", labels=names[0])]

    def attachment(self, number: int, address: str, most_bytes: int) -> bytes:
        return attachment(self._client, number, address, most_bytes)

    def unplaced_pictures(self, number: int) -> list[str]:
        post = self._client.find(f"/issues/{number}")
        return unplaced(post) if post and self._people.trusts(post) else []

    def labellings(self, numbers: Collection[int], label: str) -> dict[int, Labelling]:
        issues = [post for post in self._posts(numbers) if not post["pull_request"]]
        return {post["number"]: self._who_put(label, post) for post in issues if is_named(label, *labels(post))}

    def is_public(self) -> bool:
        return not self._client.about().data["private"]

    def _who_put(self, label: str, post: Json) -> Labelling:
        # Asked for no page, this list is whole. Its pages come short where it hides an event.
        timeline = self._client.get(f"/issues/{post['number']}/timeline") or []
        put_on = [each for each in timeline if each["type"] == "label" and each["body"] == _PUT_ON and each["label"]]
        if not (ours := [each for each in put_on if is_named(label, each["label"]["name"])]):
            return Labelling("", False, post["state"] == "open")
        edits = None if self._people.trusts(post) else self._edits(post["number"])
        renames = [each["created_at"] for each in timeline if each["type"] == "change_title"]
        return self._labelling(post, ours[-1], ours[-1]["created_at"], None if edits is None else edits + renames)

    def _edits(self, number: int) -> list[str] | None:
        """When each version of an edited body was written. The API does not say.

        The page of its history does, but takes no token. So this is None unless anyone may read the repository.
        """
        url = f"{self._client.site}/{self.repo}/issues/{number}/content-history/list?comment_id=0"
        try:
            versions = json.loads(download(url, _HISTORY_BYTES, self._settings.forge.write_gap_s))["results"] or []
            return [re.findall(r' datetime="([^"]+)"', version["name"])[-1] for version in versions]
        except (NotFetched, ValueError, LookupError):
            return None

    def _filter(self, label: str | None) -> Json:
        return {"type": "issues"}

    def _newest_first(self) -> Iterator[list[Json]]:
        return self._client.page_by_page("/issues", state="all", type="issues")

    def _posts(self, numbers: Collection[int]) -> list[Json]:
        posts = [self._client.find(f"/issues/{number}") for number in sorted(set(numbers)) if number > 0]
        if None in posts:
            self._client.about()  # Gitea has the same answer for a repository that is not there.
        return list(filter(None, posts))

    def _blockers(self, number: int) -> list[Json]:
        try:
            return list(self._client.pages(f"/issues/{number}/dependencies"))
        except ForgeRefused as error:
            if error.status != 404:
                raise
            return []  # The repository has turned dependencies off.

    def _details(self, number: int) -> IssueDetails:
        if not (post := self._client.find(f"/issues/{number}")):
            raise self._client.gone(number)
        author = self._people.author
        pulls = self._client.pages("/issues", state="open", type="pulls")
        closing = [pull for pull in pulls if says_it_closes(f"{pull['title']}\n{pull['body']}", number)]
        return IssueDetails(
            self._issue(post),
            read_comments(self._client, self._people, number),
            [author({"user": person}) for person in post["assignees"] or []],
            {pull["number"]: author(pull) for pull in closing if "\nOrchestrator-Leaf: " not in pull["body"]},
        )

    def _issue(self, post: Json) -> Issue:
        number, repo = post["number"], _repo(post)
        if post["pull_request"]:
            return Issue(number, post["title"], "", _state(post), is_pull_request=True, url=post["html_url"], keys=())
        blockers = self._blockers(number)
        foreign = [each for each in blockers if _repo(each) != repo and _state(each) != "closed"]
        return Issue(
            number=number,
            title=post["title"],
            body=post["body"],
            state=_state(post),
            blocked_by=tuple(sorted(each["number"] for each in blockers if _repo(each) == repo)),
            foreign_blockers=tuple(f"{_repo(each)}#{each['number']}" for each in foreign),
            size=next((size for size, key in _SIZE_KEYS.items() if key in marks(post["body"])), None),
            labels=labels(post),
            trusted=self._people.trusts(post),
            url=post["html_url"],
            keys=tuple(key for key in marks(post["body"]) if key not in _SIZE_KEYS.values()),
        )

    def _link(self, number: int, draft: Draft) -> None:
        self._add_blockers(number, draft)
        if draft.parent:
            self._edit_body(draft.parent, partial(_with_child, number))

    def _write_state(self, issue: Issue, state: str) -> None:
        try:
            if state == "closed":
                self._unlink_order(issue)
            self._client.write("PATCH", f"/issues/{issue.number}", state=state)
        except ForgeRefused as error:
            if error.status != 412:
                raise
            names = ", ".join(f"#{post['number']}" for post in self._blockers(issue.number) if post["state"] == "open")
            message = f"Gitea will not close #{issue.number} while it depends on {names}"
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


def _repo(post: Json) -> str:
    """A blocker that this token may not see has no repository, and still blocks."""
    return str((post["repository"] or {}).get("full_name") or "private/repository").lower()


def _state(post: Json) -> IssueState:
    if post["state"] != "closed":
        return "open"
    is_dropped = not pull["merged"] if (pull := post["pull_request"]) else any(map(_DROPPED.fullmatch, labels(post)))
    return "not_planned" if is_dropped else "closed"
