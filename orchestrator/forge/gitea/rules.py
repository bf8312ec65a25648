"""What Gitea asks of a merge into one branch, as far as this token may know."""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from wcmatch import glob

from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.pulls.values import Rules

_METHODS = {"squash": "allow_squash_merge", "merge": "allow_merge_commits", "rebase": "allow_rebase"}


def read_rules(client: Client, branch: str) -> Rules:
    repository = client.repository()
    rules = Rules(branch=branch, methods=tuple(method for method, allowed in _METHODS.items() if repository[allowed]))
    found = client.find(f"/branches/{quote(branch)}")
    if not found or not found["protected"]:
        return rules
    up_to_date = None
    if name := found.get("effective_branch_protection_name"):
        with suppress(ForgeRefused):
            up_to_date = client.get(f"/branch_protections/{quote(name, safe='')}")["block_on_outdated_branch"]
    statuses = (found["status_check_contexts"] or ["*"]) if found["enable_status_check"] else []
    return replace(rules, check_patterns=tuple(statuses), approvals=found["required_approvals"], up_to_date=up_to_date)


def rule_that_dismisses(client: Client, branch: str) -> str | None:
    """One by which a push voids approvals. Only an administrator may ask."""
    found = client.find(f"/branches/{quote(branch)}") or {}
    with suppress(ForgeRefused):
        if name := found.get("effective_branch_protection_name"):
            rule = client.get(f"/branch_protections/{quote(name, safe='')}")
            return next((key for key in ("dismiss_stale_approvals", "ignore_stale_approvals") if rule.get(key)), None)
    return None


def may_merge(client: Client, branch: str) -> bool:
    found = client.find(f"/branches/{quote(branch)}")
    return not found or not found["protected"] or bool(found["user_can_merge"])


def rule_against_pushing(client: Client, branch: str) -> str | None:
    """The name of the rule that keeps us from pushing a new branch. Only an administrator may ask."""
    rules = client.get("/branch_protections")
    # Only the first that matches applies. Forgejo has no priorities: there a plain name beats a pattern.
    rules.sort(key=lambda rule: (rule.get("priority", 0), rule["rule_name"] != branch))
    rule = next((rule for rule in rules if _covers(rule["rule_name"], branch)), None)
    if not rule:
        return None
    # Who is in a team cannot be read with our scopes.
    may_be_listed = client.login in (rule["push_whitelist_usernames"] or ()) or rule["push_whitelist_teams"]
    may_push = rule["enable_push"] and (may_be_listed or not rule["enable_push_whitelist"])
    return None if may_push else str(rule["rule_name"])


def _covers(pattern: str, branch: str) -> bool:
    """For Gitea `**` crosses a slash even inside a name."""
    return glob.globmatch(branch, pattern.replace("**", "{*,*/*}"), flags=glob.BRACE | glob.IGNORECASE)
