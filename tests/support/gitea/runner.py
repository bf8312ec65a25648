"""A runner for the real Gitea's Actions. It speaks the runners' protocol, and runs nothing."""

import time

import requests

from tests.support.gitea.server import ADMIN


class Runner:
    def __init__(self, world):
        self._url, self._who = f"{world.server.url}/api/actions/runner.v1.RunnerService", {}
        ticket = world.call("GET", "/actions/runners/registration-token", who=ADMIN)["token"]
        runner = self._ask("Register", name="box", token=ticket, labels=["box"], version="v0")["runner"]
        self._who = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def work(self, passes):
        """End each job that waits, as `passes` says of its `github` context."""
        while task := self._ask("FetchTask").get("task"):
            result = "RESULT_SUCCESS" if passes(task["context"]) else "RESULT_FAILURE"
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            self._ask("UpdateTask", state={"id": task["id"], "result": result, "stoppedAt": now})

    def _ask(self, method, **body):
        return requests.post(f"{self._url}/{method}", json=body, headers=self._who, timeout=60).json()
