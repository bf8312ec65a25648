"""Remembers each change's effect with the commit at which it was read, so that old history is not read again."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from orchestrator.core.disk import write_whole
from orchestrator.core.version import VERSION
from orchestrator.git.repository import Git, GitError
from orchestrator.tracking.effect import Effect, LaterLeaves, Span, effect_at

_Known = dict[str, tuple[str, Effect]]


class EffectCache:
    def __init__(self, git: Git, path: Path | None, only_landings: Callable[[str, str], bool]) -> None:
        """`only_landings` tells whether all that is new between two commits is leaves as they were cleared."""
        self._git, self._path = git, path
        self._only_landings = lru_cache(maxsize=8)(only_landings)
        self._changed = lru_cache(maxsize=8)(self._read_changed)
        self._known: _Known = {}
        if path:
            with suppress(OSError, msgspec.DecodeError):
                self._known = msgspec.json.decode(path.read_bytes(), type=_Known)
        self._saved = dict(self._known)

    def effect(self, span: Span, head: str, later: LaterLeaves) -> Effect:
        key = f"{VERSION} {span.before} {span.after} {span.carrier}"
        read_at, effect = self._known.get(key, ("", None))
        if effect is None or not self._still_holds(effect, read_at, head):
            effect = effect_at(self._git, span, head, later)
        self._known[key] = head, effect
        return effect

    def save(self, head: str) -> None:
        """Only into a state folder that is there. A failure costs the next command some time, and no more."""
        current = {key: known for key, known in list(self._known.items()) if known[0] == head}
        if self._path and current and current != self._saved and self._path.parent.parent.is_dir():
            self._saved = current
            with suppress(OSError, UnicodeError):
                write_whole(self._path, msgspec.json.encode(current))

    def _still_holds(self, effect: Effect, read_at: str, head: str) -> bool:
        if read_at == head:
            return True
        changed = self._changed(read_at, head)
        if changed is None:
            return False
        return changed.isdisjoint(effect.files) or (effect.kind == "present" and self._only_landings(read_at, head))

    def _read_changed(self, old: str, head: str) -> set[str] | None:
        """None unless the head descends from `old`."""
        # Git may have pruned it.
        with suppress(GitError):
            if self._git.is_ancestor(old, head):
                return set(self._git.changed(old, head))
        return None
