"""What the service says: a line of the log for each event, and `[notify]` once for each thing."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from orchestrator.commands.notify import NoticeKind, send
from orchestrator.core.errors import OrchestratorError
from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.core.settings import Project
from orchestrator.core.stored.service import SERVICE, Trouble
from orchestrator.engine.journal import Event
from orchestrator.views.service import moment


class Voice:
    def __init__(self, project: Project, log: Callable[[Event], None], troubles: dict[str, Trouble]) -> None:
        self.project = project
        self.troubles = troubles
        self._log = log
        self._warned: dict[str, set[str]] = {}
        self._thread = ThreadPoolExecutor(1)

    def log(self, event: Event) -> None:
        """Each sitting of a run repeats its warnings."""
        if event.kind == "warning":
            warned = self._warned.setdefault(event.run, set())
            if event.text in warned:
                return
            warned.add(event.text)
        self._log(event)

    def say(self, kind: str, text: str, run: str = SERVICE) -> None:
        self._log(Event(0, time.time(), run, None, None, kind, printable(redact(text))))

    def finished(self, name: str, epic: int | None, text: str) -> None:
        self.say("finished", text, name)
        self._notify("finished", epic, text)

    def trouble(
        self, name: str, epic: int | None, error: OrchestratorError, signature: str, retry_at: float | None
    ) -> None:
        """A fault is told when the first run meets it, and not again until all of them have got past it."""
        text, hint = printable(redact(error.message)), printable(redact(error.hint))
        is_told = any(trouble.signature == signature for trouble in self.troubles.values())
        self.troubles[name] = Trouble(text, hint, signature, retry_at)
        again = f"Next try: {moment(retry_at)}." if retry_at else ""
        if is_told:
            self.say("paused", f"as told before. {again}", name)
            return
        told = f"{text.removesuffix('.')}. {hint} {again}"
        self.say("paused", told, name)
        self._notify("paused", epic, f"Paused: {name}: {told}")

    def mended(self, name: str) -> None:
        if self.troubles.pop(name, None):
            self.say("resumed", "it has got past its fault", name)

    def forget(self, name: str) -> None:
        self.troubles.pop(name, None)
        self._warned.pop(name, None)

    def close(self) -> None:
        """Wait until all is sent."""
        self._thread.shutdown()

    def _notify(self, kind: NoticeKind, epic: int | None, text: str) -> None:
        self._thread.submit(send, self.project, kind, epic, None, text.strip())
