"""A command's output, made fit for a message. Pure."""

import re

from orchestrator.core.secrets.redaction import redact

_COLOUR = re.compile(r"\x1b\[[\d;]*m|\x1b\(B")


def without_colour(output: str) -> str:
    """A project may tell its tools to use colour even where there is no terminal."""
    return _COLOUR.sub("", output)


def shortened(output: str, limit: int) -> str:
    """Its start and its end: npm and Bundler name the cause first, and then print pages of help.

    It is redacted before it is cut, since half of a secret would not be found.
    """
    text = redact(without_colour(output)).strip()
    if len(text) <= limit:
        return text
    return f"{text[: limit // 3]}\n…\n{text[-2 * limit // 3 :]}"
