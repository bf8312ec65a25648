"""What would stop a run on GitHub, found out without changing anything. `doctor` and `wave` both ask."""

from collections.abc import Iterator

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Settings
from orchestrator.forge import examining
from orchestrator.forge.examining import EPIC, LEAF, ON_EPIC_BRANCH
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.ci_reading import CiReader
from orchestrator.forge.github.client import Client
from orchestrator.forge.github.remote import Remote
from orchestrator.forge.github.rights import token_checks
from orchestrator.forge.github.rule_checks import RuleChecks, signed_commits
from orchestrator.forge.github.rules import Rules, read_rules, read_rulesets
from orchestrator.forge.github.target import target_fields
from orchestrator.forge.github.waiting import pull_fragment
from orchestrator.forge.protocol import Check
from orchestrator.git.repository import Git


def examine(client: Client, git: Git, settings: Settings, *, with_advice: bool) -> Iterator[Check]:
    base, remote = settings.base, Remote(client, git)
    yield from token_checks(client, base, with_advice=with_advice)
    head = remote.base_commit(base)
    yield from examining.pushing(remote, head)

    rules = read_rules(client, base if client.settings.target == "base" else EPIC)
    yield from _reading_ci(client, git, head, rules)
    yield from _merging(client, git, rules)
    rule_checks = RuleChecks(client, git, settings)
    yield from rule_checks.of_target(rules.branch, rules.rulesets, is_ours=rules.branch != base)
    yield from rule_checks.of_own_branch(LEAF, read_rulesets(client, LEAF))
    if with_advice:
        yield from _advice(rules)


def _reading_ci(client: Client, git: Git, head: str, rules: Rules) -> Iterator[Check]:
    """With the very queries that landing uses, on the base's commit and the newest pull request."""
    reader = CiReader(client)
    newest_pull = "pullRequests(last: 1) { nodes { ...Pull } }"
    client.repository(f"{target_fields(rules.branch)} {newest_pull}", fragments=pull_fragment(reader.fields(head)))
    snapshot = reader.of_commit(head)
    try:
        client.get(f"/commits/{head}/status?per_page=1")
    except ForgeRefused as error:
        detail = f"{client.source} cannot read commit statuses: {error.said}"
        yield Check("statuses", "failed", detail, "Let it read Commit statuses.")
    if not reader.sees_checks(head):
        detail = (
            f"{client.source} cannot read check runs, as no fine-grained token can. It sees Actions and statuses,"
            " but not other Apps' checks or why a job never started."
        )
        yield Check("checks", "warning", detail, "To see those too, use a GitHub App or a classic token.")
    if not reader.sees_runs and any(path.startswith(".github/workflows/") for path in git.files(head)):
        detail = f"{client.source} cannot read workflow runs, so it cannot tell whether CI has started"
        yield Check("Actions", "failed", detail, "Let it read Actions, and write them to run a failed job again.")
    yield from examining.red_base(snapshot, rules.demands(client.settings.ignore_checks))


def _merging(client: Client, git: Git, rules: Rules) -> Iterator[Check]:
    branch = rules.branch.replace("epic-0", "epic-N")
    try:
        method = rules.method(client.settings.merge_method)
        yield Check("merging", "ok", f"{method} into {branch}" + ", through its merge queue" * bool(rules.queue))
    except UsageError as error:
        yield Check("merging", "failed", error.message, error.hint)
    names = ", ".join(sorted({name for name, _ in rules.checks}))
    yield Check("required checks", "ok", names or "none, so every check that appears must pass")
    if rules.signatures:
        yield signed_commits(git, branch)


def _advice(rules: Rules) -> Iterator[Check]:
    branch = rules.branch.replace("epic-0", "epic-N")
    yield from examining.approvals(rules.approvals, branch)
    yield from _landing_speed(rules, branch)
    if rules.queue or rules.up_to_date:
        guard = "its merge queue checks" if rules.queue else "its up-to-date rule refuses"
        yield Check("racing pushes", "ok", f"{guard} a merge onto a {branch} that has just moved")
    else:
        known = "has no" if rules.up_to_date is False else "shows this token no"
        detail = (
            f"{branch} {known} up-to-date rule or merge queue, so someone's push in the instant of merging"
            " is detected afterwards, not prevented"
        )
        yield Check("racing pushes", "warning", detail, "Require branches to be up to date before merging.")


def _landing_speed(rules: Rules, branch: str) -> Iterator[Check]:
    cost = "CI tests one leaf at a time, whatever `merge_depth` is: 20 leaves with 15 minutes of CI take 5 hours"
    queues = [rule.get("parameters", {}) for rule in rules.rulesets if rule["type"] == "merge_queue"]
    if rules.up_to_date and not rules.queue:
        remedy = f"Give {branch} a merge queue in place of that rule"
        remedy += "." if branch.startswith("orchestrator/") else f", or {ON_EPIC_BRANCH}."
        yield Check("landing speed", "warning", f"{branch} wants branches up to date, so {cost}", remedy)
    elif any(queue.get("max_entries_to_build") == 1 for queue in queues):
        remedy = "Raise the queue's build concurrency to `merge_depth`, which is 3 by default."
        yield Check("landing speed", "warning", f"the queue of {branch} builds one entry at a time, so {cost}", remedy)
