"""A bug in our code or in a plug-in: its traceback goes to a crash log, and the error says where."""

import os
import platform
import shlex
import sys
import tempfile
import time
import traceback

from orchestrator.core.errors import Paused
from orchestrator.core.secrets.redaction import one_line, redact
from orchestrator.core.version import VERSION


class Crashed(Paused):
    """It fails no leaf, and the same command carries on once the bug is mended."""


def crashed(error: BaseException) -> Crashed:
    """Write the crash log of an error that nothing was meant to raise."""
    heading = f"orchestrator {VERSION}, Python {platform.python_version()}, {sys.platform}\n{shlex.join(sys.argv)}"
    log = redact(f"{heading}\n\n{''.join(traceback.format_exception(error))}")
    try:
        where = f"The traceback is in {_write(log)}"
    except OSError as unwritten:
        where = f"No crash log could be written ({unwritten}), so here it is:\n{log}"
    said = one_line(redact(f"{type(error).__name__}: {error}"))[:300]
    crash = Crashed(
        f"a bug in orchestrator or in a plug-in: {said}{_place(error)}. {where}",
        "No leaf has failed for it, and all work is kept. Once it is mended, run the same command again.",
    )
    crash.__cause__ = error
    return crash.suspecting(bug_signature(error))


def bug_signature(error: BaseException) -> str:
    """The same wherever one bug is met."""
    return f"{type(error).__name__}{_place(error)}"


def _place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""


def _write(log: str) -> str:
    """Outside the state folder, since not every command has one. Only the user can read it."""
    import platformdirs

    folder = platformdirs.user_log_path("orchestrator", ensure_exists=True)
    descriptor, path = tempfile.mkstemp(".log", time.strftime("crash-%Y%m%d-%H%M%S-"), folder)
    with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
        file.write(log)
    return path
