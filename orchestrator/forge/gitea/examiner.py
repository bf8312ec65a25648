"""Gitea's facts for the checks before a run.

Only the site's administrator may list every runner. A writer sees only the jobs that runners have taken, and the
statuses of those that wait.
"""

import time
from contextlib import suppress
from datetime import datetime

from orchestrator.core.errors import UsageError
from orchestrator.forge.examining.facts import Access, CiSetUp, Runners
from orchestrator.forge.examining.reading import Examiner
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import TOKEN, Client
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.workflows import jobs_of, workflow_files


class GiteaExaminer(Examiner):
    _client: Client

    def _access(self) -> Access:
        client = self._client
        repository = client.about().data
        if has_issues := bool(repository.get("internal_tracker")):
            client.get("/issues", limit=1)  # It raises for a token without that scope.
        return Access(
            credential=f"{client.login}'s {TOKEN}",
            name_now=client.name_now,
            is_read_only=repository["archived"] or repository["mirror"],
            has_issues=has_issues,
            has_pulls=repository["has_pull_requests"],
            lacks=[] if repository["permissions"]["push"] else ["the repository"],
            tells_writers=repository["permissions"]["admin"] or People(client).assignees_can_write(),
        )

    def _ci_set_up(self, head: str, target: str) -> CiSetUp:
        files = workflow_files(self._git, head)
        if not files or not self._client.about().data.get("has_actions"):
            return CiSetUp()
        jobs = [job for path in files for job in jobs_of(path, self._git.read(head, path) or b"")]
        return CiSetUp(jobs=jobs, runners=self._runners(head))

    def _runners(self, head: str) -> Runners:
        client = self._client
        # A task is a job that a runner has taken. The newest come first.
        if not (listed := client.find("/actions/tasks")):
            return Runners(are_all_offline=self._are_all_offline())
        tasks = listed["workflow_runs"] or []
        worked_at = max((_time(task["updated_at"]) for task in tasks), default=0)
        # A workflow that runs only on pull requests has no job on the base.
        commits = [head, *(pull["head"]["sha"] for pull in client.get("/pulls", state="open", limit=1))]
        statuses = [status for commit in commits for status in client.pages(f"/commits/{commit}/status", "statuses")]
        waiting = [(_time(it["created_at"]), it["context"]) for it in statuses if it["description"] == "Waiting to run"]
        return Runners(
            are_all_offline=self._are_all_offline(),
            is_one_busy=any(task["status"] == "running" for task in tasks),
            have_run_a_job=bool(tasks),
            # Of two with one name, the older stays.
            waiting_s={job: time.time() - max(since, worked_at) for since, job in sorted(waiting, reverse=True)},
        )

    def _are_all_offline(self) -> bool:
        with suppress(ForgeRefused, UsageError):
            listed = self._client.get("//admin/actions/runners")
            # Forgejo's reply has another form.
            if isinstance(listed, dict):
                return bool(sum(runner["status"] == "offline" for runner in listed["runners"]) == listed["total_count"])
        return False


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
