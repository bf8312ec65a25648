"""What Gitea asks of a merge into one branch, as far as this token may know."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import quote

import bracex
from wcmatch import glob

from orchestrator.forge.ci import Demands
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.remote_target import merge_method

_METHODS = {"squash": "allow_squash_merge", "merge": "allow_merge_commits", "rebase": "allow_rebase"}


@dataclass(frozen=True)
class Rules:
    methods: tuple[str, ...]
    statuses: tuple[str, ...] = ()
    """Patterns. Each must match a status, and all that match must pass."""
    approvals: int = 0
    up_to_date: bool | None = False
    """None if this token may not read it. Then a refused merge tells."""
    may_merge: bool = True

    def method(self, chosen: str | None) -> str:
        return merge_method("the repository", self.methods, chosen)

    def demands(self, reported: Collection[str], ignored: Collection[str]) -> Demands:
        """A pattern that matches none of the reported statuses is itself what is missing."""
        names = [name for pattern in self.statuses for name in _matching(pattern, reported) or [pattern]]
        return Demands([(name, None) for name in names], ignored=ignored)


def read_rules(client: Client, branch: str) -> Rules:
    repository = client.repository()
    methods = tuple(method for method, allowed in _METHODS.items() if repository[allowed])
    found = client.find(f"/branches/{quote(branch)}")
    if not found or not found["protected"]:
        return Rules(methods)
    up_to_date = None
    if name := found["effective_branch_protection_name"]:
        with suppress(ForgeRefused):
            up_to_date = client.get(f"/branch_protections/{quote(name, safe='')}")["block_on_outdated_branch"]
    statuses = (found["status_check_contexts"] or ["*"]) if found["enable_status_check"] else []
    return Rules(methods, tuple(statuses), found["required_approvals"], up_to_date, found["user_can_merge"])


def rule_against_pushing(client: Client, branch: str) -> str | None:
    """The name of the rule that keeps us from pushing a new branch. Only an administrator may ask."""
    rules = sorted(client.get("/branch_protections"), key=lambda rule: rule["priority"])
    # Only the first that matches applies.
    rule = next((rule for rule in rules if _covers(rule["rule_name"], branch)), None)
    if not rule:
        return None
    # Who is in a team cannot be read with our scopes.
    may_be_listed = client.login in rule["push_whitelist_usernames"] or rule["push_whitelist_teams"]
    may_push = rule["enable_push"] and (may_be_listed or not rule["enable_push_whitelist"])
    return None if may_push else str(rule["rule_name"])


def _covers(pattern: str, branch: str) -> bool:
    """For Gitea `**` crosses a slash even inside a name."""
    return glob.globmatch(branch, pattern.replace("**", "{*,*/*}"), flags=glob.BRACE | glob.IGNORECASE)


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    patterns = bracex.expand(pattern)
    return [name for name in names if name == pattern or any(fnmatchcase(name, each) for each in patterns)]
