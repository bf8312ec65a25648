"""How a request to any forge's server goes wrong, and how it is tried again."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from orchestrator.core.errors import StepFailed
from orchestrator.forge.protocol import Unreachable

T = TypeVar("T")
TRIES = 5
RESUME = "All work is kept. Run the same command again."


class Unanswered(Unreachable):
    """No answer came, or a server error. A write may have been stored all the same."""


class ForgeRefused(StepFailed):
    """The forge understood a request and said no."""

    def __init__(self, forge: str, what: str, status: int, said: str) -> None:
        message = f"{forge} refused {what}: {said}"
        super().__init__(message, "`orchestrator doctor` checks rights and rules.", refusal=signature(message))
        self.status, self.said = status, said


def retrying(attempt: Callable[[], T], first_pause_s: float) -> T:
    """Repeat what got no answer. The growing pause also gives the forge's lists time to show a stored write."""
    for earlier in range(TRIES - 1):
        try:
            return attempt()
        except Unanswered:
            time.sleep(first_pause_s * 2**earlier)
    return attempt()


def signature(refusal: str) -> str:
    """A refusal without the numbers and commits by which it differs from leaf to leaf."""
    return re.sub(r"\b[0-9a-f]{7,}\b|\d+", "N", refusal)
