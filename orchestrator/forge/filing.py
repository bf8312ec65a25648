"""Writes issues on any server. Each bears a mark and is looked for before every try, so none is written twice."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

from orchestrator.core.issues import Draft, Issue
from orchestrator.forge.failures import retrying


class Filing(ABC):
    def __init__(self, write_gap_s: float) -> None:
        self._write_gap_s, self._lock = write_gap_s, threading.RLock()
        self._keys: dict[str, int] = {}

    def filed(self, prefix: str) -> dict[str, Issue]:
        numbers = {key: number for key, number in self._all_keys().items() if key.startswith(prefix)}
        issues = self.issues(numbers.values())
        return {key: issues[n] for key, n in numbers.items() if n in issues and key in (issues[n].keys or ())}

    def file(self, draft: Draft) -> int:
        with self._lock:
            number = retrying(lambda: self._all_keys().get(draft.key) or self._create(draft), self._write_gap_s)
            retrying(lambda: self._link(number, draft), self._write_gap_s)
            return number

    def edit_body(self, number: int, change: Callable[[str], str]) -> None:
        with self._lock:
            retrying(lambda: self._edit_body(number, change), self._write_gap_s)

    def close(self, number: int) -> None:
        retrying(lambda: self._set_state(number, "closed"), self._write_gap_s)

    def reopen(self, number: int) -> None:
        retrying(lambda: self._set_state(number, "open"), self._write_gap_s)

    def _all_keys(self) -> dict[str, int]:
        """The oldest issue with each key. Search lags behind writes, so all issues are listed, but each only once."""
        with self._lock:
            self._keys = self._new_keys() | self._keys
            return dict(self._keys)

    @abstractmethod
    def issues(self, numbers: Collection[int]) -> dict[int, Issue]: ...

    @abstractmethod
    def _new_keys(self) -> dict[str, int]:
        """Of the issues that it has not listed before. A stranger's or a bot's copy of a mark does not count."""

    @abstractmethod
    def _create(self, draft: Draft) -> int: ...

    @abstractmethod
    def _link(self, number: int, draft: Draft) -> None: ...

    @abstractmethod
    def _edit_body(self, number: int, change: Callable[[str], str]) -> None: ...

    @abstractmethod
    def _set_state(self, number: int, state: str) -> None: ...
