"""What would stop a run on GitHub, found out without writing anything."""

from collections.abc import Iterator
from urllib.parse import quote

from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.forge.github.client import Client, Refused
from orchestrator.forge.github.remote import Remote
from orchestrator.forge.github.rules import Rules, read_rules
from orchestrator.forge.protocol import Check
from orchestrator.workspace.git import Git

_ON_EPIC_BRANCH = 'set [forge] target = "epic-branch"'


def examine(client: Client, git: Git, base: str) -> list[Check]:
    checks: list[Check] = []
    try:
        checks.extend(_token(client))
        if not (head := Remote(client, git).tip(base)):
            raise UsageError(f"the base `{base}` is no branch of {client.site.repo}", "Push it, or set `base`.")
        checks.extend(_reading(client, head))
        # The epic's number is not known here, so a name of its kind stands for it.
        branch = base if client.settings.target == "base" else "orchestrator/epic-0"
        checks.extend(_rules(client, git, read_rules(client, branch)))
    except OrchestratorError as error:
        checks.append(Check("GitHub", "failed", error.message, error.hint))
    return checks


def _token(client: Client) -> Iterator[Check]:
    try:
        reply = client.get("")
    except Refused as error:
        message = f"{client.source} cannot see {client.site.repo}: {error.said}"
        raise UsageError(message, "Check [forge] repo, and give the token access to it.") from None
    repo, token = reply.data, client.token()
    scopes = reply.headers.get("x-oauth-scopes")
    granted = (scopes or "").replace(",", " ").split()
    if client.app_rights is not None:
        lacks = [name for name in ("contents", "issues", "pull_requests") if client.app_rights.get(name) != "write"]
        extras = [name for name in ("actions", "workflows") if client.app_rights.get(name) != "write"]
    else:
        # An installation's token is no person, and has no role.
        lacks = [] if token.startswith("ghs_") or repo.get("permissions", {}).get("push") else ["the repository"]
        if scopes is not None and "repo" not in granted and (repo["private"] or "public_repo" not in granted):
            lacks.append("anything in the `repo` scope")
        extras = ["workflows"] if scopes is not None and "workflow" not in granted else []
    if lacks:
        yield Check("token", "failed", f"{client.source} cannot write {', '.join(lacks)}", "Grant it write access.")
    elif extras:
        remedy = "Grant that too: Actions to run a failed job again, Workflows to change .github/workflows/."
        yield Check("token", "warning", f"{client.source} cannot write {', '.join(extras)}", remedy)
    elif scopes is None and client.app_rights is None:
        remedy = (
            "It must write Contents, Issues and Pull requests. A job's own token also starts no checks: use an App."
        )
        yield Check("token", "warning", f"GitHub does not show what {client.source} may write", remedy)
    else:
        yield Check("token", "ok", f"{client.source} may write to {client.site.repo}")
    if repo["archived"] or not repo["has_issues"]:
        state = "is archived" if repo["archived"] else "has its issues turned off"
        yield Check("repository", "failed", f"{client.site.repo} {state}", "Change that in its settings.")


def _reading(client: Client, head: str) -> Iterator[Check]:
    try:
        client.get(f"/commits/{quote(head)}/check-runs?per_page=1")
    except Refused as error:
        remedy = "Use a GitHub App or a classic token: a fine-grained token has no Checks permission."
        yield Check("checks", "failed", f"{client.source} cannot read checks: {error.said}", remedy)


def _rules(client: Client, git: Git, rules: Rules) -> Iterator[Check]:
    branch = rules.branch.replace("epic-0", "epic-N")
    try:
        method = rules.method(client.settings.merge_method)
        yield Check("merging", "ok", f"{method} into {branch}" + ", through its merge queue" * bool(rules.queue))
    except UsageError as error:
        yield Check("merging", "failed", error.message, error.hint)
    names = ", ".join(sorted({name for name, _ in rules.checks}))
    yield Check("required checks", "ok", names or "none, so every check that appears must pass")
    if rules.approvals:
        detail = f"each leaf needs {rules.approvals} to land on {branch}, and nobody can approve their own"
        yield Check("approvals", "warning", detail, f"Use `wave --watch`, or {_ON_EPIC_BRANCH} for one in all.")
    if rules.signatures:
        signs = (git.config.get("commit.gpgsign") or "").lower() in ("true", "yes", "on", "1")
        remedy = "" if signs else "Set `git config commit.gpgsign true`, with a key that GitHub knows."
        detail = f"{branch} needs them, and git {'signs' if signs else 'does not sign'} here"
        yield Check("signed commits", "ok" if signs else "failed", detail, remedy)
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
