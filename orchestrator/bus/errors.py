"""The ways in which the bus refuses or fails closed. Gaia's clients look for these class names and codes."""

import errno
from pathlib import Path

from orchestrator.bus.js import Json
from orchestrator.core.errors import FailedClosed, OrchestratorError


class Refused(OrchestratorError):
    """The answer is no, and nothing is damaged."""

    code: str | None = None

    def payload(self) -> Json:
        return {"ok": False, "error": self.message, "code": self.code}


class BusError(FailedClosed):
    code: str | None = None

    def named(self) -> str:
        return f"{type(self).__name__}: {self.message}. {self.hint}"

    def payload(self) -> Json:
        return {"ok": False, "error": self.named(), "failClosed": True, "code": self.code}


class LockTimeoutError(BusError):
    code = "GAIA_LOCK_TIMEOUT"


class DamagedLog(BusError):
    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(
            f"{path}:{line}: line {line} of the bus log {cause}",
            "Nothing was written. Mend that line, or move the log away to start an empty bus.",
        )
        self.line = line


class CorruptLogError(DamagedLog):
    code = "GAIA_LOG_CORRUPT"


class UnreplayableLogError(DamagedLog):
    pass


class StorageError(BusError):
    def __init__(self, folder: Path, cause: Exception) -> None:
        super().__init__(
            f"cannot use the bus in {folder}: {cause}",
            "It needs a writable folder with free space and hard links; GAIA_INTERAGENT_DATA_DIR names another.",
        )
        self.code = errno.errorcode.get(getattr(cause, "errno", None) or 0)
