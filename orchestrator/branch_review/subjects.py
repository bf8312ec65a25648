"""What to review: a branch or a pull request, as two commits and what its author says of them. Blocking."""

import re
from dataclasses import dataclass

from orchestrator.branch_review.strangers import is_strangers_branch
from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue
from orchestrator.core.settings import Project
from orchestrator.forge.hosted import HostedForge
from orchestrator.forge.protocol import Forge
from orchestrator.forge.pulls.reviews import Reviews
from orchestrator.forge.pulls.values import PersonsPull
from orchestrator.forge.text import fit
from orchestrator.git.repository import Git
from orchestrator.workspace.base_hosts import base_of

_PULL = re.compile(r"#?(\d{1,9})|(https?://\S+/pulls?/(\d{1,9}))(?:[/?#]\S*)?")
# About 5,000 tokens, sent with every call.
_TEXT_CHARS = 20_000


@dataclass(frozen=True)
class Subject:
    name: str
    base: str
    """The commit at which it left its base."""
    tip: str
    title: str
    body: str
    is_strangers: bool
    pull: PersonsPull | None = None

    @property
    def is_bug(self) -> bool:
        return self.pull is not None and Issue(self.pull.number, self.title, labels=self.pull.labels).is_bug


def names_a_pull(git: Git, wanted: str | None) -> bool:
    return wanted is not None and bool(_PULL.fullmatch(wanted)) and not git.resolve(f"refs/heads/{wanted}")


def find_subject(project: Project, git: Git, forge: Forge, wanted: str | None, *, to_post: bool) -> Subject:
    if wanted and names_a_pull(git, wanted) and (match := _PULL.fullmatch(wanted)):
        subject = of_pull(git, forge, int(match[1] or match[3]))
        if match[2] and subject.pull and match[2].lower() != subject.pull.url.lower():
            raise UsageError(f"{wanted} is not a pull request of {forge.repo}", "Run this in its own repository.")
        return subject
    subject = _of_branch(project, git, wanted or git.run("branch", "--show-current") or "HEAD")
    return _pull_of(project, git, forge, subject) if to_post else subject


def reviews_of(forge: Forge) -> Reviews:
    if not isinstance(forge, HostedForge):
        raise UsageError("only GitHub and Gitea have pull requests to review", "Name a branch, without `--post`.")
    return forge.reviews


def of_pull(git: Git, forge: Forge, number: int) -> Subject:
    reviews = reviews_of(forge)
    if not (pull := reviews.read(number)):
        raise UsageError(f"{forge.repo} has no pull request #{number}")
    if pull.state != "open":
        raise UsageError(f"the pull request #{number} is not open")
    base = git.merge_base(reviews.fetch(pull), pull.tip)
    _require_a_change(git, f"#{number}", base, pull.tip, pull.base)
    is_strangers = not (pull.branch and pull.trusted)
    return Subject(f"#{number}", base, pull.tip, pull.title, fit(pull.body, _TEXT_CHARS), is_strangers, pull)


def _of_branch(project: Project, git: Git, name: str) -> Subject:
    remote, base_name = project.settings.forge.remote, project.settings.base
    refs = (f"refs/heads/{name}", name, f"refs/remotes/{remote}/{name}")
    if not (ref := next(filter(git.resolve, refs), None)):
        raise UsageError(f"there is no branch `{name}`", "Name a branch, or a pull request by its number.")
    tip = git.full_id(ref)
    if not (base := base_of(project, git, tip)):
        raise UsageError(f"the base `{base_name}` is no branch here", "Set `base` in the settings.")
    base = git.merge_base(base, tip)
    _require_a_change(git, name, base, tip, base_name)
    messages = git.run("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B", f"{base}..{tip}", "--")
    title, _, body = messages.strip().partition("\n")
    is_strangers = is_strangers_branch(git, ref, remote)
    return Subject(name, base, tip, fit(title, _TEXT_CHARS), fit(body.strip(), _TEXT_CHARS), is_strangers)


def _pull_of(project: Project, git: Git, forge: Forge, branch: Subject) -> Subject:
    name = branch.name.removeprefix(f"{project.settings.forge.remote}/")
    numbers = [pull.number for pull in reviews_of(forge).open_pulls() if pull.branch == name]
    if len(numbers) != 1:
        raise UsageError(
            f"`{name}` has {len(numbers) or 'no'} open pull requests to post on", "Name one by its number."
        )
    subject = of_pull(git, forge, numbers[0])
    if subject.tip != branch.tip:
        raise UsageError(
            f"`{name}` is at {branch.tip[:12]} here, and at {subject.tip[:12]} in {subject.name}",
            "Push it, or name the pull request by its number.",
        )
    return subject


def _require_a_change(git: Git, name: str, base: str, tip: str, base_name: str) -> None:
    if git.tree(base) == git.tree(tip):
        raise UsageError(
            f"{name} changes nothing against `{base_name}`, so there is nothing to review",
            "Commit your work on a branch, or name a branch or a pull request.",
        )
