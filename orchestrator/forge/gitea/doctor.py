"""What would stop a run on Gitea, found out without changing anything. `doctor` and `wave` both ask."""

from collections.abc import Iterator

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.forge.ci import judge
from orchestrator.forge.gitea.client import TOKEN, Client
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.remote import Remote
from orchestrator.forge.gitea.rules import Rules, read_rules
from orchestrator.forge.gitea.statuses import read_statuses
from orchestrator.forge.protocol import Check
from orchestrator.workspace.git import Git

_ON_EPIC_BRANCH = 'set [forge] target = "epic-branch"'
# No number is known here, so a name of each kind stands for all.
_LEAF, _EPIC = "orchestrator/leaf-0", "orchestrator/epic-0"


def examine(client: Client, git: Git, base: str, *, with_advice: bool) -> list[Check]:
    """Advice is what a run need not repeat each time. An outage raises `Paused`."""
    checks: list[Check] = []
    try:
        for check in _examine(client, Remote(client, git), base, with_advice):
            checks.append(check)
    except (UsageError, StepFailed) as error:
        checks.append(Check("Gitea", "failed", error.message, error.hint))
    return checks


def _examine(client: Client, remote: Remote, base: str, with_advice: bool) -> Iterator[Check]:
    repository, repo = client.repository(), client.repo
    if repository["archived"] or repository["mirror"]:
        raise UsageError(f"{repo} is archived or a mirror, so nothing can land in it", "Check [forge] repo.")
    if not repository["permissions"]["push"]:
        raise UsageError(f"{client.login}, whose {TOKEN} this is, may not push to {repo}", "Grant write access.")
    if not (repository["has_pull_requests"] and repository.get("internal_tracker")):
        raise UsageError(f"{repo} has turned off its issues or its pull requests", "Turn both on in its settings.")
    client.get("/issues", limit=1)
    if not (head := remote.tip(base)):
        raise UsageError(f"the base `{base}` is no branch of {repo}", "Push it, or set `base`.")
    if other := remote.in_the_way(_LEAF):
        message = f"Gitea has a branch named `{other}`, so git cannot push `orchestrator/leaf-N` there"
        raise UsageError(message, "Rename or delete that branch.")
    remote.try_push(_LEAF, head)
    yield Check("token", "ok", f"{TOKEN} is {client.login}'s, who may push to {repo}")

    on_base = client.settings.target == "base"
    rules, branch = read_rules(client, base if on_base else _EPIC), base if on_base else "orchestrator/epic-N"
    if not rules.may_merge:
        remedy = f"Add them to the rule's merge allowlist, or {_ON_EPIC_BRANCH}."
        raise UsageError(f"a rule does not let {client.login} merge into {branch}", remedy)
    yield Check("merging", "ok", f"{rules.method(client.settings.merge_method)} into {branch}")
    yield Check("required checks", "ok", ", ".join(rules.statuses) or "none, so every status that appears must pass")
    if with_advice:
        yield from _advice(client, rules, branch, head)


def _advice(client: Client, rules: Rules, branch: str, head: str) -> Iterator[Check]:
    snapshot = read_statuses(client, head)
    demands = rules.demands([check.name for check in snapshot.checks], client.settings.ignore_checks)
    if red := judge(snapshot, demands, {}).failed:
        remedy = "The run stops if a pull request fails it too. Mend it, or name it in [forge] ignore_checks."
        yield Check("CI", "warning", f"the base is red in {', '.join(f'`{check.name}`' for check in red)}.", remedy)
    if not People(client).can_tell_writers():
        detail = f"Gitea does not tell {client.login} who may write, so only their own issues and comments are trusted"
        yield Check("trust", "warning", detail, "Name people in [forge] trusted, or use an administrator's token.")
    if rules.approvals:
        detail = f"each leaf needs {rules.approvals} to land on {branch}, and nobody can approve their own"
        yield Check("approvals", "warning", detail, f"Use `wave --watch`, or {_ON_EPIC_BRANCH} for one in all.")
    if not rules.up_to_date:
        known = "has no" if rules.up_to_date is False else "shows this token no"
        detail = f"{branch} {known} up-to-date rule, so a push in the instant of merging is detected only afterwards"
        yield Check("racing pushes", "warning", detail, "Block merging while a pull request is outdated.")
