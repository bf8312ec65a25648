"""What a branch asks of a pull request: the union of its rulesets, its classic protection and the repository's ways."""

from contextlib import suppress
from urllib.parse import quote

from orchestrator.core.errors import UsageError
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, literal
from orchestrator.forge.pulls.values import Bypass, Limited, Pattern, Restriction, Rules
from orchestrator.forge.rest import Json

_METHODS = {"squash": "squashMergeAllowed", "merge": "mergeCommitAllowed", "rebase": "rebaseMergeAllowed"}
# Rules that a pull request with green checks, its approvals and no open conversation is known to meet.
_MET = ("creation", "deletion", "non_fast_forward", "required_linear_history", "merge_queue", "pull_request")
_NAMING_APPROVERS = ("require_code_owner_review", "require_last_push_approval", "required_reviewers")
_DISMISSING = ("dismiss_stale_reviews_on_push", "dismiss_stale_reviews", "require_last_push_approval")
_HARMLESS = ("tag_name_pattern", "copilot_code_review")
_LIMITS: dict[str, Limited] = {
    "creation": "creation",
    "update": "updates",
    "deletion": "deletion",
    "non_fast_forward": "rewriting",
    "required_linear_history": "merge commits",
    "required_signatures": "signatures",
    "branch_name_pattern": "branch name",
    "commit_message_pattern": "message",
    "commit_author_email_pattern": "author",
    "committer_email_pattern": "committer",
    "code_scanning": "scanning",
    **dict.fromkeys(["pull_request", "merge_queue", "required_status_checks", "workflows"], "merging"),
    **dict.fromkeys(["required_deployments", "license_compliance_scanning"], "other systems"),
    **dict.fromkeys(["file_path_restriction", "file_extension_restriction"], "files"),
    **dict.fromkeys(["max_file_path_length", "max_file_size"], "files"),
}
_BYPASSES: dict[str, Bypass] = {"always": "always", "exempt": "always", "pull_requests_only": "merging"}


def read_rules(client: Client, branch: str) -> Rules:
    found = client.repository(
        f"{' '.join(_METHODS.values())} squashMergeCommitMessage"
        f" mergeQueue(branch: {literal(branch)}) {{ configuration {{ mergeMethod }} }}"
        f" ref(qualifiedName: {literal(f'refs/heads/{branch}')}) {{ refUpdateRule {{"
        " requiredApprovingReviewCount requiresCodeOwnerReviews requiresLinearHistory requiresSignatures } }"
    )
    visible = (found["ref"] or {}).get("refUpdateRule") or {}
    checks = _classic_checks(client, branch) if found["ref"] else set()
    # Only an administrator's token sees the rest of a classic protection.
    classic = _classic_protection(client, branch) if checks or visible else None
    up_to_date: bool | None = False
    if checks:
        up_to_date = None if classic is None else classic.get("required_status_checks", {}).get("strict", False)
    approvals = visible.get("requiredApprovingReviewCount") or 0
    names_approvers = bool(visible.get("requiresCodeOwnerReviews"))
    methods = [method for method, allowed in _METHODS.items() if found[allowed]]
    queue = ((found["mergeQueue"] or {}).get("configuration") or {}).get("mergeMethod") or ""
    rules = _rulesets(client, branch)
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
    if visible.get("requiresSignatures"):
        rules.append({"type": "required_signatures"})
    kinds = {rule["type"] for rule in rules}
    linear = "required_linear_history" in kinds or visible.get("requiresLinearHistory")
    signatures = "required_signatures" in kinds
    # GitHub cannot sign the commits that it rebases.
    methods = [m for m in methods if not (m == "merge" and linear) and not (m == "rebase" and signatures)]
    parameters = [rule.get("parameters", {}) for rule in rules]
    on_reviews = [*parameters, (classic or {}).get("required_pull_request_reviews") or {}]
    bypasses = {id_: _bypass(client, id_) for id_ in {rule["ruleset_id"] for rule in rules if "ruleset_id" in rule}}
    return Rules(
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
        blockers=tuple(sorted(kind.replace("_", " ") for kind in kinds.difference(_MET))),
        queue_builds=min(filter(None, (says.get("max_entries_to_build") for says in parameters)), default=None),
        dismissing=next((name for says in on_reviews for name in _DISMISSING if says.get(name)), ""),
        restrictions=tuple(_restriction(rule, bypasses) for rule in rules if rule["type"] not in _HARMLESS),
    )


def _restriction(rule: Json, bypasses: dict[int, Bypass]) -> Restriction:
    says = rule.get("parameters", {})
    return Restriction(
        name=rule["type"],
        limits=_LIMITS.get(rule["type"], "unknown"),
        bypass=bypasses.get(rule.get("ruleset_id", 0), "never"),
        pattern=Pattern(says.get("operator", ""), says.get("pattern", ""), says.get("negate", False)),
        says=", ".join(map(str, says.values())),
    )


def _bypass(client: Client, ruleset: int) -> Bypass:
    with suppress(ForgeRefused):
        return _BYPASSES.get(client.get_cached(f"/rulesets/{ruleset}").data.get("current_user_can_bypass"), "never")
    return "never"


def _rulesets(client: Client, branch: str) -> list[Json]:
    try:
        return list(client.pages(f"/rules/branches/{quote(branch, safe='')}"))
    except ForgeRefused as error:
        # A plan without rulesets says so. Any other refusal hides rules that may exist.
        if error.status == 403 and "Upgrade to GitHub" in error.said:
            return []
        raise _hidden(branch, error) from None


def _classic_checks(client: Client, branch: str) -> set[tuple[str, int | None]]:
    try:
        protection = client.get(f"/branches/{quote(branch, safe='')}")["protection"]
    except ForgeRefused as error:
        raise _hidden(branch, error) from None
    required = protection.get("required_status_checks") or {}
    if required.get("enforcement_level") == "off" or not (required.get("contexts") or required.get("checks")):
        return set()
    # GitHub writes -1 for any App.
    apps = {check["context"]: check["app_id"] for check in required.get("checks", ()) if check["app_id"] != -1}
    names = {*required["contexts"], *(check["context"] for check in required.get("checks", ()))}
    return {(name, apps.get(name)) for name in names}


def _classic_protection(client: Client, branch: str) -> Json | None:
    with suppress(ForgeRefused):
        return dict(client.get(f"/branches/{quote(branch, safe='')}/protection"))
    return None


def _hidden(branch: str, error: ForgeRefused) -> UsageError:
    return UsageError(f"cannot read the rules of {branch}: {error.said}", "Let the token read Metadata and Contents.")
