"""Errors that a person is meant to read. Each names the thing, the cause and the way out."""

from typing import Self


class OrchestratorError(Exception):
    """The job ended with something not done."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(OrchestratorError):
    """Bad usage, settings or epic. Nothing was changed."""

    exit_code = 2


class NoRepository(UsageError):
    """The current folder is in no git repository."""


class FailedClosed(OrchestratorError):
    """Stored state is damaged or a lock is held, so going on could do harm."""

    exit_code = 3


class Paused(OrchestratorError):
    """Budget, quota, credentials or an outage stop the run. No leaf is at fault, and all work is kept."""

    exit_code = 4
    suspicion = ""
    """If it may concern only the leaf that met it: a signature that is the same for any other that does."""

    def suspecting(self, signature: str) -> Self:
        self.suspicion = signature
        return self


class SetupFault(Paused):
    """A right, a rule, a key or a setting is wrong. The run stops once with the remedy, and no leaf fails for it."""


class PausedUntil(Paused):
    """Time alone mends it."""

    def __init__(self, message: str, hint: str = "", until: float | None = None) -> None:
        """`until` is in seconds since the epoch, where it is known."""
        super().__init__(message, hint)
        self.until = until


class QuotaSpent(PausedUntil):
    """A vendor takes no more calls from this account for now."""


class StepFailed(OrchestratorError):
    """One step could not be done. Its leaf fails and the run goes on."""

    def __init__(self, message: str, hint: str = "", refusal: str = "") -> None:
        """`refusal` is for when a vendor, a forge or git refused: a signature that is the same for every leaf."""
        super().__init__(message, hint)
        self.refusal = refusal


class Interrupted(OrchestratorError):
    """Ctrl-C or a signal ended the run. The same command resumes it."""

    exit_code = 130
