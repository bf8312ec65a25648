"""Finds, opens and rewords our pull requests. Each is looked for before every try, so none is opened twice."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from orchestrator.forge.failures import ForgeRefused, Unanswered
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Proposal
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.pulls.stacking import footing_branch, merged_into_footing
from orchestrator.forge.pulls.template import following, template_among
from orchestrator.forge.pulls.values import Pull
from orchestrator.forge.text import safe_body, safe_title
from orchestrator.git.repository import Git

# Gitea takes 255 bytes and GitHub 256 characters, and a draft's prefix must fit too.
_TITLE_BYTES = 240


def reviewers(wanted: int, approvers: Mapping[str, bool], involved: Iterable[str]) -> list[str]:
    """Among those who can approve, or else those who perhaps can, the people who are involved come first."""
    able = [person for person, is_sure in approvers.items() if is_sure] or list(approvers)
    return [person for person in dict.fromkeys([*involved, *able]) if person in able][: max(wanted, 1)]


class Offers:
    def __init__(self, adapter: Adapter, git: Git) -> None:
        self._adapter, self._git, self._memos = adapter, git, Memos(git)
        self.opened_at: dict[int, float] = {}
        """By the monotonic clock, for those that this process opened."""

    def find(self, branch: str, base: str) -> Pull | None:
        """The branch's open pull request, else its latest that was opened for this base."""
        return self.chosen(branch, base, self._adapter.pulls([branch])[branch])

    def chosen(self, branch: str, base: str, pulls: list[Pull]) -> Pull | None:
        if self._memos.read(branch).get("base") == base:
            # The last one was opened for this base, whichever a person has given it since.
            return max(pulls, key=lambda pull: (pull.state == "open", pull.number), default=None)
        pulls = [pull for pull in pulls if pull.state == "open" or pull.base in (base, footing_branch(branch))]
        return max(pulls, key=lambda pull: (pull.state == "open", pull.base == base, pull.number), default=None)

    def is_past(self, proposal: Proposal, pull: Pull, head: str) -> bool:
        """Whether it landed an earlier change from the same branch: before a revert, say."""
        if not pull.merge_commit:
            return False
        if merged_into_footing(proposal.branch, pull):
            return True
        if proposal.supersedes in (pull.merge_commit, pull.tip):
            return True
        landed = self._git.resolve(pull.merge_commit)
        if not landed or not self._git.is_ancestor(landed, proposal.commit):
            return False
        return self._git.tree(proposal.commit) != self._git.tree(self._git.merge_base(proposal.commit, head))

    def offer(
        self, proposal: Proposal, base: str, head: str, ending: Sequence[str], is_past: Callable[[Pull], bool]
    ) -> Pull:
        """The pull request, open and with this text, unless a person closed or merged it and that is not past."""
        branch, template = proposal.branch, self._template(head)
        title = safe_title(proposal.title, _TITLE_BYTES)

        def attempt() -> Pull:
            pull = self.find(branch, base)
            if pull and not is_past(pull):
                if pull.state == "open":
                    body = safe_body(following(template, proposal.body, pull.body), *ending)
                    self._reword(proposal, pull, base, title, body)
                return pull
            self._memos.forget(branch)
            self._memos.update(branch, titles=[title], was_draft=proposal.draft, left_ready=not proposal.draft)
            body = safe_body(following(template, proposal.body), *ending)
            into = footing_branch(branch) if proposal.footing else base
            pull = self._adapter.open(branch, into, title, body, proposal.draft)
            self.opened_at[pull.number] = time.monotonic()
            self._memos.update(branch, base=base)
            return pull

        return self._adapter.retrying(attempt)

    def corrected_title(self, branch: str, pull: Pull) -> str:
        """Its title, if that is known not to be one that we gave it."""
        ours = self._our_titles(branch)
        return pull.title if ours and pull.title not in ours else ""

    def ask_reviewers(self, proposal: Proposal, pull: Pull, wanted: int) -> None:
        """Once for a pull request, so that a request which a person takes back stays away."""
        if self._memos.read(proposal.branch).get("asked_reviewers"):
            return
        adapter = self._adapter
        # The leaf waits just as well with nobody asked.
        with suppress(Unanswered):
            with suppress(ForgeRefused):
                involved = [adapter.author(proposal.leaf), *adapter.committers(pull.base)]
                if people := reviewers(wanted, adapter.approvers(), involved):
                    adapter.request_review(pull.number, people)
            self._memos.update(proposal.branch, asked_reviewers=True)

    def _reword(self, proposal: Proposal, pull: Pull, base: str, title: str, body: str) -> None:
        """A title is changed only while it is known to be our own. A draft that a person made of it stays one."""
        branch = proposal.branch
        if pull.base in (base, footing_branch(branch)):
            self._memos.update(branch, base=base)
        if pull.title in (title, *self._our_titles(branch)):
            self._memos.update(branch, titles=[pull.title, title])
        else:
            title = pull.title
        is_persons_draft = pull.draft and bool(self._memos.read(branch).get("left_ready"))
        draft = proposal.draft or is_persons_draft
        if draft or pull.draft:
            self._memos.update(branch, was_draft=True, left_ready=is_persons_draft)
        if (pull.title, pull.body, pull.draft) != (title, body, draft):
            self._adapter.edit(pull, title, body, draft)
        if not draft:
            self._memos.update(branch, left_ready=True)

    def _our_titles(self, branch: str) -> list[str]:
        """The last one, and the one before in case that write was lost. A released version kept them apart."""
        memo = self._memos.read(branch)
        return list(memo.get("titles") or filter(None, [memo.get("title"), memo.get("former_title")]))

    def _template(self, head: str) -> str:
        path = template_among(self._git.files(head))
        content = self._git.read(head, path) if path else None
        return (content or b"").decode("utf-8-sig", "replace")
