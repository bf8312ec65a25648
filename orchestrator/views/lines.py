"""A run as one plain line an event."""

import time

from orchestrator.core.secrets.redaction import one_line
from orchestrator.engine.journal import Event

_TEXT_CHARS = 300


def line(event: Event) -> str:
    return f"{time.strftime('%H:%M:%S', time.localtime(event.at))} {told(event)}"


def told(event: Event, *, whole: bool = False) -> str:
    # A failure's later lines are a program's output, or details that the summary gives.
    text = one_line(event.text.partition("\n")[0] if event.kind == "failed" else event.text)
    text = text if len(text) <= _TEXT_CHARS or whole or event.kind == "warning" else text[: _TEXT_CHARS - 1] + "…"
    leaf = f"#{event.leaf}" if event.leaf else ""
    return f"{leaf:<6} {event.kind:<8} {text}".rstrip()


def lens_result(lens: str, findings: int) -> str:
    """The text of a `lens` event."""
    return f"{lens}: {findings or 'no'} finding{'' if findings == 1 else 's'}"


def is_clean_lens(event: Event) -> bool:
    return event.kind == "lens" and event.text.endswith(lens_result("", 0))
