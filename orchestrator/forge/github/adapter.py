"""GitHub's pull requests, as the shared flow wants them."""

from collections.abc import Collection, Sequence
from functools import cached_property

from orchestrator.forge.failures import RESUME, ForgeRefused, Unanswered
from orchestrator.forge.github.ci import CiReader
from orchestrator.forge.github.client import Client, Paged, literal
from orchestrator.forge.github.conversation import LABELS, read_conversations
from orchestrator.forge.github.people import AUTHOR, People, author
from orchestrator.forge.github.polling import NOT_READY, PULL, Poller, pull_of
from orchestrator.forge.github.rules import read_rules
from orchestrator.forge.pulls.adapter import Adapter, MergeBlocked
from orchestrator.forge.pulls.ci import Snapshot
from orchestrator.forge.pulls.values import Conversation, Look, OpenPull, PersonsPull, Pull, Remark, Rules
from orchestrator.forge.rest import Json
from orchestrator.git.repository import Git

_COMMENTS = {kind: Paged(kind, "comments", "fullDatabaseId body viewerDidAuthor") for kind in ("Issue", "PullRequest")}
_PERSONS = f"{PULL} {AUTHOR} {LABELS}"
_LISTED = "number headRefName isCrossRepository updatedAt comments(first: 1) { totalCount }"
_OPEN = Paged("Repository", "pullRequests", _LISTED, "states: [OPEN]")


class GitHubAdapter(Adapter):
    def __init__(self, client: Client, people: People, git: Git) -> None:
        super().__init__(client, git)
        self._client, self._people = client, people
        self.reader = self.jobs = CiReader(client)

    @cached_property
    def poller(self) -> Poller:
        return Poller(self._client, self._people, self.reader, self.remote)

    def is_this_repository(self, repo: str) -> bool:
        """A renamed repository answers to its old name too."""
        if super().is_this_repository(repo):
            return True
        owner, name = map(literal, repo.split("/"))
        other = self._client.query(f"repository(owner: {owner}, name: {name}) {{ id }}")["repository"]
        return bool(other and other == self._client.query(self._client.in_repository("id"))["repository"])

    def branch_url(self, branch: str) -> str:
        return f"{self._client.site}/{self._client.repo}/tree/{branch}"

    def rules(self, branch: str) -> Rules:
        return read_rules(self._client, branch)

    def pulls(self, branches: Collection[str]) -> dict[str, list[Pull]]:
        lists = {name: Paged("Repository", "pullRequests", PULL, f"headRefName: {literal(name)}") for name in branches}
        reply = self._client.batched([f"b{n}: {each.page('')}" for n, each in enumerate(lists.values())], "id")
        found = {}
        for n, (branch, listing) in enumerate(lists.items()):
            nodes = self._client.whole(listing, {"id": reply["id"], "pullRequests": reply[f"b{n}"]})
            found[branch] = [pull for pull in map(pull_of, nodes) if pull.branch]
        return found

    def look(self, target: str, numbers: Collection[int], *, afresh: bool) -> Look:
        return self.poller.look(target, numbers, afresh=afresh)

    def open(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        try:
            made = self._client.write("POST", "/pulls", **fields)
        except ForgeRefused as error:
            if draft and "draft" in error.said.lower():
                return self.open(branch, base, NOT_READY + title, body, False)
            if "already exists" in error.said:
                raise Unanswered(f"GitHub does not list the pull request of {branch} yet", RESUME) from None
            raise
        number, url, tip = made["number"], made["html_url"], made["head"]["sha"]
        return Pull(number, url, title, body, "open", draft, base, tip, branch=branch, id=made["node_id"])

    def edit(self, pull: Pull, title: str, body: str, draft: bool) -> None:
        self.poller.forget(pull.number)
        node = self._client.numbered(pull.number, "... on PullRequest { id title isDraft }")
        if draft and not node["isDraft"] and (node["title"].startswith(NOT_READY) or not self._to_draft(node)):
            title = NOT_READY + title
        if (node["title"], pull.body) != (title, body):
            self._client.write("PATCH", f"/pulls/{pull.number}", title=title, body=body)
        if node["isDraft"] and not draft:
            self._client.mutate("markPullRequestReadyForReview", pullRequestId=node["id"])

    def merge(self, pull: Pull, method: str, subject: str, body: str) -> None:
        fields = {"sha": pull.tip, "merge_method": method, "commit_title": subject, "commit_message": body}
        try:
            self._client.write("PUT", f"/pulls/{pull.number}/merge", **fields)
        except ForgeRefused as error:
            if "rule violations" in error.said and "status check" not in error.said:
                raise MergeBlocked("person", error.said) from None
            raise

    def enqueue(self, pull: Pull) -> None:
        self._client.mutate("enqueuePullRequest", pullRequestId=pull.id, expectedHeadOid=pull.tip)

    def dequeue(self, pull: Pull) -> None:
        self._client.mutate("dequeuePullRequest", id=pull.id)

    def persons_pull(self, number: int) -> PersonsPull | None:
        node = self._client.repository(f"pullRequest(number: {number}) {{ {_PERSONS} }}", ["NOT_FOUND"])["pullRequest"]
        if not node:
            return None
        labels = tuple(label["name"] for label in self._client.whole(LABELS, node))
        return PersonsPull(**vars(pull_of(node)), labels=labels, trusted=self._people.trusts(node))

    def open_pulls(self) -> list[OpenPull]:
        found = []
        for node in self._client.whole(_OPEN, self._client.repository(str(_OPEN))):
            branch = "" if node["isCrossRepository"] else node["headRefName"]
            found.append(OpenPull(node["number"], branch, node["comments"]["totalCount"], node["updatedAt"]))
        return found

    def submit_review(self, pull: PersonsPull, body: str, remarks: Sequence[Remark]) -> None:
        comments = [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.text} for each in remarks]
        review = {"commit_id": pull.tip, "event": "COMMENT", "body": body, "comments": comments}
        self._client.write("POST", f"/pulls/{pull.number}/reviews", **review)

    def conversations(self, issues: Collection[int], pulls: Collection[int]) -> dict[int, Conversation]:
        return read_conversations(self._client, self._people, issues, pulls)

    def reply_in_thread(self, number: int, first_remark: int, text: str) -> None:
        self._write(number, "POST", f"/pulls/{number}/comments/{first_remark}/replies", body=text)

    def own_comments(self, number: int) -> dict[int, str]:
        node = self._client.numbered(number, " ".join(f"... on {kind} {{ {it} }}" for kind, it in _COMMENTS.items()))
        posts = self._client.whole(_COMMENTS[node["__typename"]], node)
        return {int(post["fullDatabaseId"]): post["body"] for post in posts if post["viewerDidAuthor"]}

    def author(self, number: int) -> str:
        issue = self._client.repository(f"issue(number: {number}) {{ {AUTHOR} }}", ["NOT_FOUND"])["issue"]
        return author(issue).login if issue else ""

    def committers(self, branch: str) -> list[str]:
        commits = self._client.get("/commits", sha=branch)
        return [commit["author"]["login"] for commit in commits if commit["author"]]

    def approvers(self) -> dict[str, bool]:
        return dict.fromkeys(self._people.other_writers(), True)

    def ci(self, commit: str) -> Snapshot:
        return self.reader.of_commit(commit)

    def _write(self, number: int, verb: str, path: str, /, **body: object) -> None:
        self.poller.forget(number)
        super()._write(number, verb, path, **body)

    def _to_draft(self, node: Json) -> bool:
        try:
            self._client.mutate("convertPullRequestToDraft", pullRequestId=node["id"])
        except ForgeRefused:
            return False
        return True
