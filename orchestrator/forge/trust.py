"""Whose text may instruct an agent, on any forge: that of people with write access, and of those that settings name.

No bot is trusted unless it is named, and nothing in a text makes it trusted.
"""

import time
from collections.abc import Collection, Iterable

# So long may someone who lost write access still be believed.
_REMEMBERED_S = 300


def is_named(trusted: Iterable[str], login: str) -> bool:
    """Whether `[forge] trusted` covers this login."""
    return any(name.lower().lstrip("@") in ("*", login.lower()) for name in trusted)


class Writers:
    """What the forge last said of people's write access. Someone of whom it said nothing has none."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[bool, float]] = {}

    def __contains__(self, login: str) -> bool:
        return self._known.get(login, (False, 0))[0]

    def to_ask_about(self, logins: Iterable[str]) -> list[str]:
        return sorted(login for login in logins if self._known.get(login, (False, 0))[1] <= time.monotonic())

    def note(self, asked: Iterable[str], writers: Collection[str]) -> None:
        self._known.update({login: (login in writers, time.monotonic() + _REMEMBERED_S) for login in asked})
