"""How CI stands on pull requests, which no feed of changes tells. It is optional: without it, `serve` looks in turn."""

from collections.abc import Collection
from typing import Protocol, runtime_checkable


@runtime_checkable
class CiSigns(Protocol):
    def ci_signs(self, pulls: Collection[int]) -> dict[int, object]:
        """For each, a value that changes when its CI ends, fails or starts again.

        It is asked at each poll, so it must take a few cheap requests. It may leave some out until a later call.
        """
