"""Whether the credential may write what a run writes."""

from collections.abc import Iterator
from functools import partial

from orchestrator.core.errors import UsageError
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client
from orchestrator.forge.protocol import Check
from orchestrator.forge.rest import Json


def token_checks(client: Client, base: str, *, with_advice: bool) -> Iterator[Check]:
    try:
        reply = client.about()
    except ForgeRefused as error:
        message = f"{client.source} cannot see {client.repo}: {error.said}"
        raise UsageError(message, "Check [forge] repo, and give the token access to it.") from None
    repo = reply.data
    if repo["full_name"].lower() != client.repo.lower():
        detail = f"{client.repo} is now {repo['full_name']}, and is used under that name."
        yield Check("repository", "warning", detail, "Update the remote and [forge] repo.")
    obstacles = {
        "is archived": repo["archived"],
        "has its issues turned off": not repo["has_issues"],
        # Enterprise Server may lack the field.
        "has its pull requests turned off": repo.get("has_pull_requests") is False,
    }
    if state := next(filter(obstacles.get, obstacles), None):
        yield Check("repository", "failed", f"{client.repo} {state}", "Change that in its settings.")
        return

    # Only a classic token has scopes. An App's user token sends the header empty.
    scopes = reply.headers.get("x-oauth-scopes", "").replace(",", " ").split()
    lacks, extras = _lacking(client, repo, scopes, base)
    if lacks:
        yield Check("token", "failed", f"{client.source} cannot write {', '.join(lacks)}", "Grant it write access.")
    elif not with_advice:
        return
    elif extras:
        remedy = "Grant that too: Actions to run a failed job again, Workflows to change .github/workflows/."
        yield Check("token", "warning", f"{client.source} cannot write {', '.join(extras)}", remedy)
    elif not scopes and client.app_rights is None:
        detail = f"GitHub does not show whether {client.source} may write Actions and Workflows"
        yield Check("token", "warning", detail, "If it is a job's own token, it also starts no checks: use an App.")
    else:
        yield Check("token", "ok", f"{client.source} may write to {client.repo}")


def _lacking(client: Client, repo: Json, scopes: list[str], base: str) -> tuple[list[str], list[str]]:
    """The rights that it lacks: those that every run needs, and those that some do."""
    if (rights := client.app_rights) is not None:
        lacks = [name for name in ("contents", "issues", "pull_requests") if rights.get(name) != "write"]
        return lacks, [name for name in ("actions", "workflows") if rights.get(name) != "write"]
    # An installation's token is no person, and has no role.
    if not (client.token().startswith("ghs_") or repo.get("permissions", {}).get("push")):
        return ["the repository"], []
    if scopes:
        may_write = "repo" in scopes or (not repo["private"] and "public_repo" in scopes)
        return [] if may_write else ["anything in the `repo` scope"], [] if "workflow" in scopes else ["workflows"]
    # Neither can be stored: an issue needs a title, and a pull request two branches.
    invalid: dict[str, tuple[str, Json]] = {
        "issues": ("/issues", {"title": ""}),
        "pull requests": ("/pulls", {"title": "A test of rights", "head": base, "base": base}),
    }
    return [name for name, request in invalid.items() if _is_forbidden(client, *request)], []


def _is_forbidden(client: Client, path: str, invalid: Json) -> bool:
    """GitHub looks at a request's rights before its content, so 422 means that the write is allowed."""
    try:
        client.retrying(partial(client.write, "POST", path, **invalid))
    except ForgeRefused as error:
        return error.status != 422
    return False
