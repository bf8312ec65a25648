"""What each type of ruleset rule means for a run, on the target and on the branches that we push."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from orchestrator.core.settings import Settings
from orchestrator.forge.examining import shown
from orchestrator.forge.github.client import Client
from orchestrator.forge.github.rules import may_bypass
from orchestrator.forge.protocol import Check
from orchestrator.forge.rest import Json
from orchestrator.git.repository import Git

# Landing waits for these on the target. On a branch of ours they refuse every push after the first.
_ON_MERGING = ("pull_request", "merge_queue", "required_status_checks", "workflows", "code_scanning")
_ON_CUTTING = ("creation", "branch_name_pattern")
_HARMLESS = ("tag_name_pattern", "copilot_code_review")
_WAITED_FOR = ("required_deployments", "license_compliance_scanning")
_ON_FILES = ("file_path_restriction", "file_extension_restriction", "max_file_path_length", "max_file_size")
_ON_HISTORY = {
    "deletion": "so a landed leaf's branch is left behind",
    "non_fast_forward": "so a leaf that is done over cannot be pushed",
    "required_linear_history": "so a leaf that the target is merged into cannot be pushed",
}
_EMAILS = {"commit_author_email_pattern": "%ae", "committer_email_pattern": "%ce"}
_EXEMPT = "Leave orchestrator/** out of that ruleset, or let this token bypass it."

_Objection = tuple[Literal["warning", "failed"], str, str]
"""How grave it is, what follows from the rule, and the remedy."""


def signed_commits(git: Git, branch: str) -> Check:
    signs = _is_on(git, "commit.gpgsign")
    remedy = "" if signs else "Set `git config commit.gpgsign true`, with a key that GitHub knows."
    detail = f"{branch} needs them, and git {'signs' if signs else 'does not sign'} here"
    return Check("signed commits", "ok" if signs else "failed", detail, remedy)


class RuleChecks:
    def __init__(self, client: Client, git: Git, settings: Settings) -> None:
        self._client, self._git, self._settings = client, git, settings

    def of_target(self, branch: str, rules: Sequence[Json], *, is_ours: bool) -> Iterator[Check]:
        """`is_ours` says that we cut it: it is an epic's branch."""
        for rule in rules:
            by_merge = rule["type"] not in _ON_CUTTING
            yield from self._check(branch, rule, self._on_target(branch, rule, is_ours), merging=by_merge)

    def of_own_branch(self, branch: str, rules: Sequence[Json]) -> Iterator[Check]:
        for rule in rules:
            yield from self._check(branch, rule, self._on_own_branch(branch, rule), merging=False)

    def _on_target(self, branch: str, rule: Json, is_ours: bool) -> _Objection | None:
        kind = rule["type"]
        if kind in _ON_CUTTING:
            return self._on_own_branch(branch, rule) if is_ours else None
        if kind == "update":
            return "failed", "so nothing can be merged", f"Let this token bypass that ruleset, or land off {branch}."
        if kind in _WAITED_FOR:
            return "warning", "so a pull request may wait for it", "Use `wave --watch`."
        if kind in (*_ON_MERGING, *_ON_HISTORY, "required_signatures"):
            return None
        objection = self._anywhere(rule)
        # GitHub chooses the addresses of the commit that it makes.
        return ("warning", *objection[1:]) if objection and kind in _EMAILS else objection

    def _on_own_branch(self, branch: str, rule: Json) -> _Objection | None:
        kind = rule["type"]
        if kind in ("creation", "update", *_ON_MERGING, *_WAITED_FOR):
            return "failed", "so our pushes would be refused", _EXEMPT
        if kind == "branch_name_pattern":
            # Leaves are numbered from 1.
            return _judged(rule, [branch.removesuffix("0") + "1"], "its name", _EXEMPT)
        if kind == "required_signatures":
            check = signed_commits(self._git, branch)
            return None if check.status == "ok" else ("failed", "and git does not sign here", check.remedy)
        if kind in _ON_HISTORY:
            return "warning", _ON_HISTORY[kind], _EXEMPT
        return self._anywhere(rule)

    def _anywhere(self, rule: Json) -> _Objection | None:
        kind = rule["type"]
        if kind in _HARMLESS:
            return None
        if kind == "commit_message_pattern":
            return _judged(rule, self._messages(), "a leaf's message", "Set [commits] title or sign_off to suit it.")
        if kind in _EMAILS:
            sample = self._git.commit(self._git.run("mktree"), [], "A sample")
            address = self._git.run("log", "-1", "--no-show-signature", f"--format={_EMAILS[kind]}", sample)
            return _judged(rule, [address], address, "Set `git config user.email` to an address that it allows.")
        if kind in _ON_FILES:
            limits = ", ".join(str(value) for value in rule.get("parameters", {}).values())
            return "warning", f"so a leaf that breaks it ({limits}) is refused", "Keep such work out of the epic."
        return "warning", "which this version does not know", "If it refuses or blocks a leaf, the run says so."

    def _messages(self) -> list[str]:
        """As leaves would have them. A rule may be met by the issues' own titles, so the newest are tried."""
        listing = "issues(first: 100, states: [OPEN], orderBy: {field: CREATED_AT, direction: DESC})"
        issues = self._client.repository(f"{listing} {{ nodes {{ number title }} }}")["issues"]["nodes"]
        style = self._settings.commits
        signs_off = _is_on(self._git, "format.signoff") if style.sign_off is None else style.sign_off
        signer = f"{self._git.config.get('user.name')} <{self._git.config.get('user.email')}>"
        return [
            style.title.replace("{number}", str(issue["number"])).replace("{title}", issue["title"])
            + f"\n\nOrchestrator-Leaf: #{issue['number']}"
            + (f"\nSigned-off-by: {signer}" if signs_off else "")
            for issue in issues
        ]

    def _check(self, branch: str, rule: Json, objection: _Objection | None, *, merging: bool) -> Iterator[Check]:
        if objection and not may_bypass(self._client, rule, merging=merging):
            status, consequence, remedy = objection
            yield Check("rules", status, f"the rule `{rule['type']}` covers {shown(branch)}, {consequence}.", remedy)


def _judged(rule: Json, samples: Sequence[str], subject: str, remedy: str) -> _Objection | None:
    says = rule["parameters"]
    wanted = f"{'not ' * says.get('negate', False)}{says['operator'].replace('_', ' ')} `{says['pattern']}`"
    try:
        allowed = [_matches(says["operator"], says["pattern"], text) != says.get("negate", False) for text in samples]
    except (re.error, KeyError):
        return "warning", f"and its pattern cannot be tried here ({wanted})", remedy
    if all(allowed):
        return None
    if any(allowed):
        return "warning", f"and {subject} does not always meet it ({wanted})", remedy
    return "failed", f"and {subject} does not meet it ({wanted})", remedy


def _matches(operator: str, pattern: str, text: str) -> bool:
    if operator == "regex":
        return bool(re.search(pattern, text))
    tests = {"starts_with": text.startswith, "ends_with": text.endswith, "contains": text.__contains__}
    return tests[operator](pattern)


def _is_on(git: Git, key: str) -> bool:
    return (git.config.get(key) or "").lower() in ("true", "yes", "on", "1")
