"""What a branch asks of a pull request: the union of its rulesets, its classic protection and the repository's ways."""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote

from orchestrator.core.errors import UsageError
from orchestrator.forge.ci import Demands
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, Json, literal
from orchestrator.forge.remote_target import merge_method

# A squash or a merge commit takes our message. A rebase needs the branch to be one commit, so it comes last.
_METHODS = {"squash": "squashMergeAllowed", "merge": "mergeCommitAllowed", "rebase": "rebaseMergeAllowed"}
# Rules that a pull request with green checks, its approvals and no open conversation is known to meet.
_MET = ("creation", "deletion", "non_fast_forward", "required_linear_history", "merge_queue", "pull_request")


@dataclass(frozen=True)
class Rules:
    branch: str
    checks: frozenset[tuple[str, int | None]]
    """Each required check's name, and the App that must report it."""
    up_to_date: bool | None
    """None if only an administrator could tell. A pull request's own state then does."""
    approvals: int
    signatures: bool
    queue: str
    """The merge queue's method, if there is a queue."""
    methods: tuple[str, ...]
    blank_squash: bool
    rulesets: tuple[Json, ...]
    """Every rule of the rulesets, as GitHub gives it."""

    @property
    def blockers(self) -> list[str]:
        """The rules that may be why GitHub blocks a pull request for no reason that we can see."""
        kinds = {rule["type"] for rule in self.rulesets} | ({"required_signatures"} if self.signatures else set())
        return sorted(kind.replace("_", " ") for kind in kinds.difference(_MET))

    def demands(self, ignored: Collection[str]) -> Demands:
        says = [rule.get("parameters", {}) for rule in self.rulesets]
        workflows = [workflow["path"] for said in says for workflow in said.get("workflows", ())]
        tools = [tool["tool"] for said in says for tool in said.get("code_scanning_tools", ())]
        return Demands(self.checks, workflows, tools, ignored)

    def method(self, chosen: str | None) -> str:
        """How leaves are merged. Raises `UsageError` if no way would put their trailers on the branch."""
        if self.queue == "squash" and self.blank_squash:
            raise UsageError(
                f"the merge queue of {self.branch} squashes with an empty message, so no commit would name its leaf",
                "In the repository's settings, let squash messages default to the description or the commit details.",
            )
        return self.queue or merge_method(self.branch, self.methods, chosen)


def read_rules(client: Client, branch: str) -> Rules:
    found = client.repository(
        f"{' '.join(_METHODS.values())} squashMergeCommitMessage"
        f" mergeQueue(branch: {literal(branch)}) {{ configuration {{ mergeMethod }} }}"
        f" ref(qualifiedName: {literal(f'refs/heads/{branch}')}) {{ refUpdateRule {{"
        " requiredApprovingReviewCount requiresCodeOwnerReviews requiresLinearHistory requiresSignatures } }"
    )
    visible = (found["ref"] or {}).get("refUpdateRule") or {}
    checks, up_to_date = _classic(client, branch) if found["ref"] else (set(), False)
    approvals = max(visible.get("requiredApprovingReviewCount") or 0, int(visible.get("requiresCodeOwnerReviews", 0)))
    methods = [method for method, allowed in _METHODS.items() if found[allowed]]
    queue = ((found["mergeQueue"] or {}).get("configuration") or {}).get("mergeMethod") or ""
    rules = read_rulesets(client, branch)
    for rule in rules:
        says = rule.get("parameters", {})
        if rule["type"] == "required_status_checks":
            checks |= {(check["context"], check.get("integration_id")) for check in says["required_status_checks"]}
            up_to_date = (says["strict_required_status_checks_policy"] and bool(checks)) or up_to_date
        elif rule["type"] == "pull_request":
            approvals = max(approvals, says["required_approving_review_count"], int(says["require_code_owner_review"]))
            methods = [method for method in methods if method in says.get("allowed_merge_methods", _METHODS)]
        elif rule["type"] == "merge_queue":
            queue = says.get("merge_method", queue)
    kinds = {rule["type"] for rule in rules}
    linear = "required_linear_history" in kinds or visible.get("requiresLinearHistory")
    signatures = "required_signatures" in kinds or bool(visible.get("requiresSignatures"))
    # GitHub cannot sign the commits that it rebases.
    methods = [m for m in methods if not (m == "merge" and linear) and not (m == "rebase" and signatures)]
    blank = found["squashMergeCommitMessage"] == "BLANK"
    return Rules(
        branch, frozenset(checks), up_to_date, approvals, signatures, queue.lower(), tuple(methods), blank, tuple(rules)
    )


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
        protection = client.get(path).data["protection"]
    except ForgeRefused as error:
        raise _hidden(branch, error) from None
    required = protection.get("required_status_checks") or {}
    if required.get("enforcement_level") == "off" or not (required.get("contexts") or required.get("checks")):
        return set(), False
    # GitHub writes -1 for any App.
    apps = {check["context"]: check["app_id"] for check in required.get("checks", ()) if check["app_id"] != -1}
    names = {*required["contexts"], *(check["context"] for check in required.get("checks", ()))}
    try:
        strict = client.get(f"{path}/protection").data.get("required_status_checks", {}).get("strict", False)
    except ForgeRefused:
        strict = None
    return {(name, apps.get(name)) for name in names}, strict


def _hidden(branch: str, error: ForgeRefused) -> UsageError:
    return UsageError(f"cannot read the rules of {branch}: {error.said}", "Let the token read Metadata and Contents.")
