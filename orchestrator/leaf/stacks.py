"""Which unlanded leaves a leaf stands on, and which may be stood on. Pure: it asks only the records.

A leaf comes to stand on another only while it is idle and the other is firm, so no stack has a cycle.
"""

from collections.abc import Callable, Iterable, Mapping

from orchestrator.leaf.record import Footing, LeafRecord, Support


class Stacks:
    """The stacks of one moment."""

    def __init__(self, record_of: Callable[[int], LeafRecord]) -> None:
        self._record_of = record_of
        self._records: dict[int, LeafRecord] = {}
        self._under: dict[int, tuple[int, ...]] = {}
        self._on_its_way: dict[int, bool] = {}
        self._firm: dict[int, bool] = {}

    @classmethod
    def of(cls, records: Mapping[int, LeafRecord]) -> "Stacks":
        """A leaf that is not among them has not begun."""
        return cls(lambda leaf: records.get(leaf) or LeafRecord(0, leaf))

    def record(self, leaf: int) -> LeafRecord:
        if leaf not in self._records:
            self._records[leaf] = self._record_of(leaf)
        return self._records[leaf]

    def under(self, leaf: int) -> tuple[int, ...]:
        """The leaves that it stands on and that are still to land, the lowest first."""
        if leaf not in self._under:
            tops = filter(self.is_on_its_way, self.record(leaf).stands_on)
            self._under[leaf] = tuple(dict.fromkeys(n for top in tops for n in (*self.under(top), top)))
        return self._under[leaf]

    def lacking(self, leaf: int, needs: Iterable[int]) -> list[int]:
        """Those of these leaves that are neither done nor under it."""
        return [n for n in needs if not self.record(n).frees_dependents and n not in self.under(leaf)]

    def is_on_its_way(self, leaf: int) -> bool:
        """Whether its reviewed change is in the merge queue, or has left it only for a repair."""
        if leaf not in self._on_its_way:
            record = self.record(leaf)
            is_in_lane = record.state in ("waiting", "running") and record.claim.lease is not None
            has_change = record.member and record.change is not None and not record.reverting
            is_going = has_change and (record.state == "ready" or is_in_lane)
            self._on_its_way[leaf] = is_going and not self.lacking(leaf, record.needs)
        return self._on_its_way[leaf]

    def is_firm(self, leaf: int) -> bool:
        """Whether it only waits for gates, CI or an approval, as does all that it stands on."""
        if leaf not in self._firm:
            record = self.record(leaf)
            is_ready = record.state == "ready" and self.is_on_its_way(leaf)
            self._firm[leaf] = is_ready and all(self.record(n).stands or self.is_firm(n) for n in record.stands_on)
        return self._firm[leaf]

    def supports(self, leaves: Iterable[int]) -> tuple[Support, ...]:
        """These leaves' reviewed changes, as they are now."""
        return tuple(Support(n, change.version) for n in leaves if (change := self.record(n).change))

    def is_current(self, support: Support) -> bool:
        """Whether this very change has landed, or is on its way."""
        leaf = support.leaf
        return self.supports([leaf]) == (support,) and (self.record(leaf).stands or self.is_on_its_way(leaf))

    def is_in_place(self, leaf: int, footing: Footing | None) -> bool:
        """Whether its change is on what it should be on. While a leaf is left under it, one that landed may stay."""
        under = self.under(leaf)
        if not footing or not under:
            return not footing and not under
        unlanded = {support.leaf for support in footing.supports if not self.record(support.leaf).stands}
        return unlanded == set(under) and all(map(self.is_current, footing.supports))


def named(leaves: Iterable[int]) -> str:
    return ", ".join(f"#{leaf}" for leaf in leaves)
