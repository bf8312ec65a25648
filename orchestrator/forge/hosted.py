"""What every forge on a server does in the same way."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator

from orchestrator.core.errors import Paused, StepFailed, UsageError
from orchestrator.core.issues import Issue
from orchestrator.core.settings import Settings
from orchestrator.forge.protocol import Check, Target


class HostedForge(ABC):
    name: str
    """For messages."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @abstractmethod
    def issues(self, numbers: Collection[int]) -> dict[int, Issue]: ...

    def filed(self, prefix: str) -> dict[str, Issue]:
        numbers = {key: number for key, number in self._keys().items() if key.startswith(prefix)}
        issues = self.issues(numbers.values())
        return {key: issues[n] for key, n in numbers.items() if n in issues and key in (issues[n].keys or ())}

    def note_landing(self, number: int, commit: str) -> None:  # noqa: B027
        """Its merged pull request is the note."""

    def target(self, epic: int | None) -> Target:
        on_base = epic is None or self._settings.forge.target == "base"
        return self._target(self._settings.base if on_base else f"orchestrator/epic-{epic}")

    def checks(self) -> list[Check]:
        try:
            return self._checks(with_advice=True)
        except Paused as error:
            return [Check(self.name, "failed", error.message, error.hint)]

    def free_checks(self) -> list[Check]:
        return self._checks(with_advice=False)

    def _checks(self, *, with_advice: bool) -> list[Check]:
        checks: list[Check] = []
        try:
            for check in self._examine(with_advice=with_advice):
                checks.append(check)
        except (UsageError, StepFailed) as error:
            checks.append(Check(self.name, "failed", error.message, error.hint))
        return checks

    @abstractmethod
    def _keys(self) -> dict[str, int]:
        """The number of the issue that we filed under each key."""

    @abstractmethod
    def _target(self, branch: str) -> Target: ...

    @abstractmethod
    def _examine(self, *, with_advice: bool) -> Iterator[Check]:
        """Advice is what a run need not repeat each time. An outage raises `Paused`."""
