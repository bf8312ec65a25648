"""Whose text may instruct an agent, on any forge: our own, a writer's, and that of those whom the settings name.

No bot is trusted unless it is named, and nothing in a text makes it trusted. An adapter only says who wrote a post,
and what role the forge gives them.
"""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_WRITING = ("write", "maintain", "admin", "owner")
# So long may someone who lost write access still be believed.
_REMEMBERED_S = 300


@dataclass(frozen=True)
class Author:
    login: str
    is_ours: bool = False
    is_person: bool = True
    """Not a bot, nor an account that is deleted or on another site."""
    role: str = ""
    """If the post itself shows it."""


def can_write(role: str) -> bool:
    return role.lower() in _WRITING


def least(roles: Iterable[str]) -> str:
    """What to assume of someone who has one of these roles."""
    return min(roles, key=can_write)


class Trust:
    def __init__(self, named: Iterable[str]) -> None:
        self._named = {name.lower().lstrip("@") for name in named}
        self._roles: dict[str, str] = {}
        self._stale_at: dict[str, float] = {}

    def trusts(self, author: Author) -> bool:
        """Someone of whose role the forge has said nothing is not trusted."""
        return self._is_evident(author) or (author.is_person and can_write(self._roles.get(author.login, "")))

    def in_doubt(self, authors: Iterable[Author]) -> list[str]:
        """The logins of those whose role decides."""
        return sorted({author.login for author in authors if author.is_person and not self._is_evident(author)})

    def to_ask_about(self, authors: Iterable[Author]) -> list[str]:
        return [login for login in self.in_doubt(authors) if self._stale_at.get(login, 0) <= time.monotonic()]

    def note(self, asked: Iterable[str], roles: Mapping[str, str]) -> None:
        for login in asked:
            self._roles[login], self._stale_at[login] = roles.get(login, ""), time.monotonic() + _REMEMBERED_S

    def _is_evident(self, author: Author) -> bool:
        return author.is_ours or can_write(author.role) or not self._named.isdisjoint({"*", author.login.lower()})
