"""What would stop a run on GitHub, found out without changing anything. `doctor` and `wave` both ask."""

from collections.abc import Iterator

from orchestrator.core.settings import Settings
from orchestrator.forge import examining
from orchestrator.forge.examining import EPIC, LEAF, ON_EPIC_BRANCH
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.adapter import GitHubAdapter
from orchestrator.forge.github.ci import CiReader
from orchestrator.forge.github.client import Client
from orchestrator.forge.github.rights import token_checks
from orchestrator.forge.github.rule_checks import RuleChecks, signed_commits
from orchestrator.forge.github.rules import GitHubRules, read_rulesets, rule_that_dismisses
from orchestrator.forge.protocol import Check
from orchestrator.git.repository import Git


def examine(
    client: Client, adapter: GitHubAdapter, git: Git, settings: Settings, *, with_advice: bool
) -> Iterator[Check]:
    base = settings.base
    yield from token_checks(client, base, with_advice=with_advice)
    head = adapter.remote.base_commit(base)
    yield from examining.pushing(adapter.remote, head)

    rules = adapter.rules(base if client.settings.target == "base" else EPIC)
    adapter.poller.try_query(rules.branch, head)
    on_base = adapter.ci(head)
    yield from _reading_ci(client, adapter.reader, git, head)
    yield from examining.merging(rules, on_base, client.settings)
    if rules.signatures:
        yield signed_commits(git, examining.shown(rules.branch))
    rule_checks = RuleChecks(client, git, settings)
    yield from rule_checks.of_target(rules.branch, rules.rulesets, is_ours=rules.branch != base)
    yield from rule_checks.of_own_branch(LEAF, read_rulesets(client, LEAF))
    if with_advice:
        yield from examining.advice(rules)
        if settings.limits.stack_depth and (rule := rule_that_dismisses(client, rules)):
            yield examining.dismissing(rules.branch, rule, "")
        yield from _landing_speed(rules, examining.shown(rules.branch))


def _reading_ci(client: Client, reader: CiReader, git: Git, head: str) -> Iterator[Check]:
    try:
        client.get(f"/commits/{head}/status", per_page=1)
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


def _landing_speed(rules: GitHubRules, branch: str) -> Iterator[Check]:
    cost = "CI tests one leaf at a time, whatever `merge_depth` is: 20 leaves with 15 minutes of CI take 5 hours"
    queues = [rule.get("parameters", {}) for rule in rules.rulesets if rule["type"] == "merge_queue"]
    if rules.up_to_date and not rules.queue:
        remedy = f"Give {branch} a merge queue in place of that rule"
        remedy += "." if branch.startswith("orchestrator/") else f", or {ON_EPIC_BRANCH}."
        yield Check("landing speed", "warning", f"{branch} wants branches up to date, so {cost}", remedy)
    elif any(queue.get("max_entries_to_build") == 1 for queue in queues):
        remedy = "Raise the queue's build concurrency to `merge_depth`, which is 3 by default."
        yield Check("landing speed", "warning", f"the queue of {branch} builds one entry at a time, so {cost}", remedy)
