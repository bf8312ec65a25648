"""How long this process has waited for something of a pull request's commit, and when that is too long."""

import time
from collections.abc import Sequence

from orchestrator.forge.protocol import Standing

_CHECKS = "checks"


class Stopwatch:
    def __init__(self, check_timeout_s: float) -> None:
        self._timeout_s = check_timeout_s
        self._since: dict[tuple[str, str], float] = {}

    def waited_s(self, tip: str, what: str) -> float:
        """Since the first time that this was asked."""
        began = self._since.setdefault((tip, what), time.monotonic())
        return time.monotonic() - began

    def waiting_for_checks(self, url: str, tip: str, unfinished: Sequence[str]) -> Standing:
        if self.waited_s(tip, _CHECKS) <= self._timeout_s:
            return Standing("pending", f"on {url}, {'; '.join(unfinished)}")
        self.reset_checks(tip)
        return Standing("refused", f"on {url}, after {self._timeout_s:g} s, {'; '.join(unfinished)}")

    def reset_checks(self, tip: str) -> None:
        self._since.pop((tip, _CHECKS), None)
