"""GitHub's facts for the checks before a run."""

from functools import partial

from orchestrator.forge.examining.facts import Access, CiSetUp
from orchestrator.forge.examining.reading import Examiner
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.adapter import GitHubAdapter
from orchestrator.forge.github.client import Client
from orchestrator.forge.rest import Json


class GitHubExaminer(Examiner):
    _client: Client
    _adapter: GitHubAdapter

    def _access(self) -> Access:
        reply = self._client.about()
        # Only a classic token has scopes. An App's user token sends the header empty.
        lacks, extras = self._lacking(reply.data, reply.headers.get("x-oauth-scopes", "").replace(",", " ").split())
        return Access(
            credential=self._client.source,
            name_now=self._client.name_now,
            is_read_only=reply.data["archived"],
            has_issues=reply.data["has_issues"],
            # Enterprise Server may lack the field.
            has_pulls=reply.data.get("has_pull_requests") is not False,
            has_queues=True,
            lacks=lacks,
            lacks_extras=extras,
        )

    def _ci_set_up(self, head: str, target: str) -> CiSetUp:
        self._adapter.poller.try_query(target, head)
        has_workflows = any(path.startswith(".github/workflows/") for path in self._git.files(head))
        hides_runs = has_workflows and not self._adapter.reader.sees_runs
        try:
            self._client.get(f"/commits/{head}/status", per_page=1)
        except ForgeRefused as error:
            return CiSetUp(hides_statuses=error.said, hides_runs=hides_runs)
        return CiSetUp(hides_runs=hides_runs)

    def _lacking(self, repo: Json, scopes: list[str]) -> tuple[list[str], list[str] | None]:
        """The rights that it lacks: those that every run needs, and those that some do."""
        client, base = self._client, self._settings.base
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
        return [name for name, request in invalid.items() if self._is_forbidden(*request)], None

    def _is_forbidden(self, path: str, invalid: Json) -> bool:
        """GitHub looks at a request's rights before its content, so 422 means that the write is allowed."""
        try:
            self._client.retrying(partial(self._client.write, "POST", path, **invalid))
        except ForgeRefused as error:
            return error.status != 422
        return False
