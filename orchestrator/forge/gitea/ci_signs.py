"""Reads how CI stands on pull requests. Each costs two requests, so they take turns."""

from collections.abc import Collection

from orchestrator.forge.gitea.client import Client
from orchestrator.forge.gitea.statuses import read_statuses

# In each call: so many whose CI runs or is not known, and so many others, whose CI a person may start again.
_RUNNING, _ENDED = 8, 2


class CiWatch:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._is_running: dict[int, bool] = {}
        """The one read longest ago is first."""

    def signs(self, pulls: Collection[int]) -> dict[int, object]:
        known = {number: is_running for number, is_running in self._is_running.items() if number in pulls}
        self._is_running = dict.fromkeys(set(pulls) - known.keys(), True) | known
        running = [number for number, is_running in self._is_running.items() if is_running]
        ended = [number for number, is_running in self._is_running.items() if not is_running]
        signs: dict[int, object] = {}
        for number in [*running[:_RUNNING], *ended[:_ENDED]]:
            pull = self._client.find(f"/pulls/{number}")
            checks = read_statuses(self._client, pull["head"]["sha"]).checks if pull else ()
            states = {check.state for check in checks}
            signs[number] = ("running" in states, "failed" in states, bool(checks))
            del self._is_running[number]
            self._is_running[number] = "running" in states
        return signs
