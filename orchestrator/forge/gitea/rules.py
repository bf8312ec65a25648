"""What Gitea asks of a merge into one branch, as far as this token may know."""

from contextlib import suppress
from urllib.parse import quote

from wcmatch import glob

from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.pulls.values import Restriction, Rules

_METHODS = {"squash": "allow_squash_merge", "merge": "allow_merge_commits", "rebase": "allow_rebase"}


def read_rules(client: Client, branch: str) -> Rules:
    repository = client.about().data
    methods = tuple(method for method, allowed in _METHODS.items() if repository[allowed])
    found = client.find(f"/branches/{quote(branch)}")
    if not found and repository["permissions"]["admin"]:
        return Rules(branch=branch, methods=methods, restrictions=against_pushing(client, branch))
    if not found or not found["protected"]:
        return Rules(branch=branch, methods=methods, hides_restrictions=not found)
    rule = {}
    if name := found.get("effective_branch_protection_name"):
        with suppress(ForgeRefused):
            rule = client.get(f"/branch_protections/{quote(name, safe='')}")
    return Rules(
        branch=branch,
        methods=methods,
        check_patterns=tuple(found["status_check_contexts"] or ["*"]) if found["enable_status_check"] else (),
        approvals=found["required_approvals"],
        up_to_date=rule.get("block_on_outdated_branch"),
        restrictions=() if found["user_can_merge"] else (Restriction("merge allowlist", "updates"),),
        dismissing=next(filter(rule.get, ("dismiss_stale_approvals", "ignore_stale_approvals")), ""),
    )


def against_pushing(client: Client, branch: str) -> tuple[Restriction, ...]:
    """The rule that keeps us from pushing a new branch. Only an administrator may ask."""
    rules = client.get("/branch_protections")
    # Only the first that matches applies. Forgejo has no priorities: there a plain name beats a pattern.
    rules.sort(key=lambda rule: (rule.get("priority", 0), rule["rule_name"] != branch))
    rule = next((rule for rule in rules if _covers(rule["rule_name"], branch)), None)
    if not rule:
        return ()
    # Who is in a team cannot be read with our scopes.
    may_be_listed = client.login in (rule["push_whitelist_usernames"] or ()) or rule["push_whitelist_teams"]
    may_push = rule["enable_push"] and (may_be_listed or not rule["enable_push_whitelist"])
    return () if may_push else (Restriction(rule["rule_name"], "creation"),)


def _covers(pattern: str, branch: str) -> bool:
    """For Gitea `**` crosses a slash even inside a name."""
    return glob.globmatch(branch, pattern.replace("**", "{*,*/*}"), flags=glob.BRACE | glob.IGNORECASE)
