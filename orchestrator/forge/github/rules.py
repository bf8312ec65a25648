"""What a branch asks of a pull request: the union of its rulesets, its classic protection and the repository's ways."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from orchestrator.core.errors import UsageError
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, literal
from orchestrator.forge.pulls.values import Rules
from orchestrator.forge.rest import Json

_METHODS = {"squash": "squashMergeAllowed", "merge": "mergeCommitAllowed", "rebase": "rebaseMergeAllowed"}
# Rules that a pull request with green checks, its approvals and no open conversation is known to meet.
_MET = ("creation", "deletion", "non_fast_forward", "required_linear_history", "merge_queue", "pull_request")
_NAMING_APPROVERS = ("require_code_owner_review", "require_last_push_approval", "required_reviewers")
_DISMISSING = ("dismiss_stale_reviews_on_push", "dismiss_stale_reviews", "require_last_push_approval")
# Rules of which we see for ourselves whether they are met, or which ask nothing of a merge.
_SEEN = ("update", "required_status_checks", "workflows", "required_signatures", "copilot_code_review")


@dataclass(frozen=True, kw_only=True)
class GitHubRules(Rules):
    signatures: bool
    rulesets: tuple[Json, ...]
    """Every rule of the rulesets, as GitHub gives it, for the checks before a run."""


def read_rules(client: Client, branch: str) -> GitHubRules:
    found = client.repository(
        f"{' '.join(_METHODS.values())} squashMergeCommitMessage"
        f" mergeQueue(branch: {literal(branch)}) {{ configuration {{ mergeMethod }} }}"
        f" ref(qualifiedName: {literal(f'refs/heads/{branch}')}) {{ refUpdateRule {{"
        " requiredApprovingReviewCount requiresCodeOwnerReviews requiresLinearHistory requiresSignatures } }"
    )
    visible = (found["ref"] or {}).get("refUpdateRule") or {}
    checks, up_to_date = _classic(client, branch) if found["ref"] else (set(), False)
    approvals = visible.get("requiredApprovingReviewCount") or 0
    names_approvers = bool(visible.get("requiresCodeOwnerReviews"))
    methods = [method for method, allowed in _METHODS.items() if found[allowed]]
    queue = ((found["mergeQueue"] or {}).get("configuration") or {}).get("mergeMethod") or ""
    rules = read_rulesets(client, branch)
    for rule in rules:
        says = rule.get("parameters", {})
        if rule["type"] == "required_status_checks":
            checks |= {(check["context"], check.get("integration_id")) for check in says["required_status_checks"]}
            up_to_date = (says["strict_required_status_checks_policy"] and bool(checks)) or up_to_date
        elif rule["type"] == "pull_request":
            approvals = max(approvals, says["required_approving_review_count"])
            names_approvers |= any(map(says.get, _NAMING_APPROVERS))
            methods = [method for method in methods if method in says.get("allowed_merge_methods", _METHODS)]
        elif rule["type"] == "merge_queue":
            queue = says.get("merge_method", queue)
    kinds = {rule["type"] for rule in rules}
    linear = "required_linear_history" in kinds or visible.get("requiresLinearHistory")
    signatures = "required_signatures" in kinds or bool(visible.get("requiresSignatures"))
    # GitHub cannot sign the commits that it rebases.
    methods = [m for m in methods if not (m == "merge" and linear) and not (m == "rebase" and signatures)]
    parameters = [rule.get("parameters", {}) for rule in rules]
    restrictions = [rule for rule in rules if rule["type"] == "update"]
    by_bypass = bool(restrictions) and all(may_bypass(client, rule, merging=True) for rule in restrictions)
    unseen = [rule for rule in rules if rule["type"] not in _MET + _SEEN and not rule["type"].endswith("_pattern")]
    blockers = kinds.difference(_MET) | ({"required_signatures"} if signatures else set())
    return GitHubRules(
        branch=branch,
        methods=tuple(methods),
        checks=frozenset(checks),
        workflows=tuple(workflow["path"] for says in parameters for workflow in says.get("workflows", ())),
        scanners=tuple(tool["tool"] for says in parameters for tool in says.get("code_scanning_tools", ())),
        approvals=approvals,
        names_approvers=names_approvers,
        up_to_date=up_to_date,
        queue=queue.lower(),
        blank_squash=found["squashMergeCommitMessage"] == "BLANK",
        blockers=tuple(sorted(kind.replace("_", " ") for kind in blockers)),
        merges_by_bypass=by_bypass,
        also_bypassed=tuple(rule["type"] for rule in unseen if by_bypass and may_bypass(client, rule, merging=True)),
        signatures=signatures,
        rulesets=tuple(rules),
    )


def rule_that_dismisses(client: Client, rules: GitHubRules) -> str | None:
    """One by which a push voids approvals. Only an administrator's token sees that of a classic protection."""
    if not (rules.approvals or rules.names_approvers):
        return None
    reviews = [rule["parameters"] for rule in rules.rulesets if rule["type"] == "pull_request"]
    with suppress(ForgeRefused):
        classic = client.get(f"/branches/{quote(rules.branch, safe='')}/protection")
        reviews.append(classic.get("required_pull_request_reviews") or {})
    return next((name for says in reviews for name in _DISMISSING if says.get(name)), None)


def may_bypass(client: Client, rule: Json, *, merging: bool) -> bool:
    """When merging a pull request, or else when pushing."""
    with suppress(ForgeRefused):
        if "ruleset_id" in rule:
            when = client.get(f"/rulesets/{rule['ruleset_id']}").get("current_user_can_bypass")
            return when in ("always", "exempt") or (merging and when == "pull_requests_only")
    return False


def read_rulesets(client: Client, branch: str) -> list[Json]:
    try:
        return list(client.pages(f"/rules/branches/{quote(branch, safe='')}"))
    except ForgeRefused as error:
        # A plan without rulesets says so. Any other refusal hides rules that may exist.
        if error.status == 403 and "Upgrade to GitHub" in error.said:
            return []
        raise _hidden(branch, error) from None


def _classic(client: Client, branch: str) -> tuple[set[tuple[str, int | None]], bool | None]:
    path = f"/branches/{quote(branch, safe='')}"
    try:
        protection = client.get(path)["protection"]
    except ForgeRefused as error:
        raise _hidden(branch, error) from None
    required = protection.get("required_status_checks") or {}
    if required.get("enforcement_level") == "off" or not (required.get("contexts") or required.get("checks")):
        return set(), False
    # GitHub writes -1 for any App.
    apps = {check["context"]: check["app_id"] for check in required.get("checks", ()) if check["app_id"] != -1}
    names = {*required["contexts"], *(check["context"] for check in required.get("checks", ()))}
    try:
        strict = client.get(f"{path}/protection").get("required_status_checks", {}).get("strict", False)
    except ForgeRefused:
        strict = None
    return {(name, apps.get(name)) for name in names}, strict


def _hidden(branch: str, error: ForgeRefused) -> UsageError:
    return UsageError(f"cannot read the rules of {branch}: {error.said}", "Let the token read Metadata and Contents.")
