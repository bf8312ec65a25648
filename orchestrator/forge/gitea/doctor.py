"""What would stop a run on Gitea, found out without changing anything. `doctor` and `wave` both ask."""

from collections.abc import Iterator

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Settings
from orchestrator.forge import examining
from orchestrator.forge.examining import EPIC, LEAF, ON_EPIC_BRANCH
from orchestrator.forge.gitea.client import TOKEN, Client
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.rules import read_rules, rule_against_pushing
from orchestrator.forge.gitea.runners import runner_checks
from orchestrator.forge.gitea.statuses import read_statuses
from orchestrator.forge.protocol import Check
from orchestrator.forge.remote import TokenRemote
from orchestrator.git.repository import Git


def examine(client: Client, git: Git, settings: Settings, *, with_advice: bool) -> Iterator[Check]:
    base, remote = settings.base, TokenRemote(client, git)
    repository, repo = client.about().data, client.repo
    if repository["archived"] or repository["mirror"]:
        raise UsageError(f"{repo} is archived or a mirror, so nothing can land in it", "Check [forge] repo.")
    if not repository["permissions"]["push"]:
        raise UsageError(f"{client.login}, whose {TOKEN} this is, may not push to {repo}", "Grant write access.")
    if not (repository["has_pull_requests"] and repository.get("internal_tracker")):
        raise UsageError(f"{repo} has turned off its issues or its pull requests", "Turn both on in its settings.")
    client.get("/issues", limit=1)
    head = remote.base_commit(base)
    yield from examining.pushing(remote, head)
    yield Check("token", "ok", f"{TOKEN} is {client.login}'s, who may push to {repo}")

    on_base = client.settings.target == "base"
    rules = read_rules(client, base if on_base else EPIC)
    if not rules.may_merge:
        remedy = f"Add them to the rule's merge allowlist, or {ON_EPIC_BRANCH}."
        raise UsageError(f"a rule does not let {client.login} merge into {examining.shown(rules.branch)}", remedy)
    yield from examining.merging(rules, read_statuses(client, head), client.settings)
    yield from _own_branches(client, [LEAF] if on_base else [LEAF, EPIC], with_advice=with_advice)
    yield from runner_checks(client, git, head)
    if with_advice:
        yield from _trust(client)
        yield from examining.advice(rules)
        if settings.limits.stack_depth and rules.approvals and rules.dismissing:
            yield examining.dismissing(rules.branch, rules.dismissing, ", if a file of that leaf has changed meanwhile")


def _own_branches(client: Client, branches: list[str], *, with_advice: bool) -> Iterator[Check]:
    if not client.about().data["permissions"]["admin"]:
        if with_advice:
            detail = f"Gitea does not show {client.login} whether a rule forbids pushing `orchestrator/leaf-N`"
            yield Check("rules", "warning", detail, "An administrator's token would see it before any agent is paid.")
        return
    for branch in branches:
        if rule := rule_against_pushing(client, branch):
            detail = f"the rule `{rule}` does not let {client.login} push `{examining.shown(branch)}`"
            yield Check("rules", "failed", detail, "Allow that push, or narrow the rule's pattern.")


def _trust(client: Client) -> Iterator[Check]:
    if not People(client).can_tell_writers():
        detail = f"Gitea does not tell {client.login} who may write, so only their own issues and comments are trusted"
        yield Check("trust", "warning", detail, "Name people in [forge] trusted, or use an administrator's token.")
