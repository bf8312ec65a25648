"""The chain's bookkeeping: which links still hold, whose they are, and which leaf joins next. `flow` acts on them.

A target has one chain, kept in the journal and changed under the target's lock. Each process gates and lands its own
links, and stacks them on those of any other. A stored link is only a plan: every landing asks for clearance again.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from orchestrator.changes.proposals import proposal
from orchestrator.forge.protocol import QueueingTarget, Standing
from orchestrator.git.awaiting import tree_of
from orchestrator.landing.chain import Chain, Link, LinkState
from orchestrator.landing.gate_runs import GateRuns
from orchestrator.landing.merge_queue import MergeQueue
from orchestrator.landing.repair_turns import Turns, waits_for_repair_of
from orchestrator.landing.stacked import waits_for
from orchestrator.landing.trial_merge import MergedLeaf
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks
from orchestrator.runs.context import RunContext
from orchestrator.runs.observing import observe
from orchestrator.runs.store import Steered


class Speculation:
    def __init__(self, run: RunContext, queue: MergeQueue) -> None:
        self._run, self._queue, self._owner = run, queue, run.journal.owner
        self._key = f"chain:{run.target.name}"
        self._chain = Chain("")
        self._planned = self._chain
        """The chain as this process last mended it."""
        self._tried: set[int] = set()
        """The leaves that have had their try at joining in this turn."""
        self.head = ""
        """The target's commit, as last read."""
        self.offers: dict[int, Standing] = {}
        """The leaves that the forge would take, in the queue's order."""
        self.runs = GateRuns(run)

    @property
    def leaves(self) -> set[int]:
        """This process's leaves in the chain."""
        return {link.leaf for link in self._ours()}

    @property
    def stacked(self) -> list[int]:
        """The leaves that the next one is merged onto."""
        return [link.leaf for link in self._chain.stack]

    @property
    def waits_on_others(self) -> bool:
        """Whether it has leaves to land, and another process has links in the chain."""
        return bool(self.offers) and any(link.owner != self._owner for link in self._chain.links)

    def is_outdated(self) -> bool:
        """Whether another process has changed the chain, or has died in it, since the last turn."""
        if not self.offers:
            return False
        return [link for link in self._stored() if self._run.journal.alive(link.owner)] != list(self._chain.links)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Read the chain and the target under the target's lock, and store the chain at the end."""
        self._tried = set()
        async with self._run.locked_target():
            stored = self._stored()
            self._chain = Chain(stored[0].on if stored else "", tuple(map(self._adopted, stored)))
            if not any(link.owner == self._owner for link in self._planned.links):
                self._planned = self._chain
            await self.read_target()
            try:
                yield
            finally:
                if list(self._chain.links) != stored:
                    self._run.journal.set_fact(self._key, self._chain.links)

    async def give_up(self) -> None:
        """This process lands no more, so no other may wait for its links."""
        await self.runs.close()
        async with self._run.locked_target():
            self._run.journal.set_fact(self._key, [link for link in self._stored() if link.owner != self._owner])

    async def read_target(self) -> None:
        self.head = self.runs.head = await observe(self._run)
        self._chain = Chain(await tree_of(self._run.git, self.head), self._chain.links)

    async def next_to_join(self, *, until_due: bool) -> LeafRecord | None:
        """Take in verdicts, and give the next leaf that there is room for. With `until_due`, a due link goes first."""
        await self._mend()
        limits = self._run.settings.limits
        if until_due and self.due():
            return None
        if not self._chain.has_room(limits.merge_depth, limits.gates_at_once):
            return None
        turns = self._queue.turns()
        for record in self._outside():
            if record.id not in self._tried and not self._turn_before(record, turns) and not self._lower(record):
                self._tried.add(record.id)
                return record
        return None

    async def tip_commit(self) -> str:
        return await self.commit_of(self._chain.tip)

    async def commit_of(self, tree: str) -> str:
        """What the target's head will be once the links up to this tree have landed."""
        if tree == self._chain.head:
            return self.head
        return await asyncio.to_thread(self._run.git.commit, tree, [self.head], "The leaves ahead in the merge queue")

    def shares_a_file_with(self, record: LeafRecord) -> bool:
        return any(link.files.intersection(record.touched) for link in self._chain.links)

    def start_gates(self, leaf: int, trial: MergedLeaf) -> None:
        self.runs.start(leaf, trial, _on_top(self.stacked))

    def add(self, record: LeafRecord, tree: str, state: LinkState) -> None:
        assert record.change
        self._queue.clashing.discard(record.id)
        chain = self._chain
        link = Link(record.id, frozenset(record.touched), chain.tip, tree, state, record.change.version, self._owner)
        self._chain = Chain(chain.head, (*chain.links, link))

    def due(self) -> Link | None:
        """The link to act on, if it is this process's and the forge is ready for it."""
        link = self._chain.due()
        if not link or link.owner != self._owner:
            return None
        offer = self.offers[link.leaf]
        if self._chain.ahead_of(link):
            return link if offer.may_follow else None
        return link if not link.bears or offer.kind in ("clear", "behind") else None

    def ahead_of(self, link: Link) -> Sequence[int]:
        return self._chain.ahead_of(link)

    def drop(self, link: Link) -> None:
        self._chain = Chain(self._chain.head, tuple(other for other in self._chain.links if other != link))

    async def take_out_of_forge_queue(self, leaf: int) -> None:
        """The forge must not merge this leaf, unless it has done so already."""
        run, offer = self._run, self.offers.get(leaf)
        if offer and not offer.queued:
            return
        record = run.store.get(leaf)
        if isinstance(run.target, QueueingTarget) and record.change and record.state not in ("landed", "reverted"):
            await asyncio.to_thread(run.target.take_out, proposal(run, record))
        if offer:
            self.offers[leaf] = Standing("pending")

    def explain_waits(self) -> None:
        """Say where each leaf stands, unless the forge has a better reason."""
        store, turns = self._run.store, self._queue.turns()
        for link in self._ours():
            offer = self.offers[link.leaf]
            if offer.kind == "pending" and not offer.may_follow:
                continue
            reason = _reason(link, self._chain) or (offer.detail if offer.may_follow else "")
            if reason:
                with suppress(Steered):
                    store.apply_own(link.leaf, events.QueueWaits(reason))
        behind = []
        for record in self._outside():
            with suppress(Steered):
                if under := self._lower(record):
                    self._queue.note(record.id, waits_for(under))
                elif turn := self._turn_before(record, turns):
                    self._queue.note(record.id, turn)
                elif self._chain.links and not self.offers[record.id].queued:
                    behind.append(record.id)
        if behind:
            event = events.QueueWaits(f"in the merge queue, behind #{self._chain.links[-1].leaf}")
            # Each landing changes this for the whole queue, which then waits for the disk only once.
            with self._run.journal.db.transaction():
                for leaf in behind:
                    with suppress(Steered):
                        store.apply_own(leaf, event)

    async def _mend(self) -> None:
        """Drop the links that no longer hold, and cancel their runs."""
        living = [self._with_verdict(link) for link in self._chain.links if self._is_alive(link)]
        self._chain = Chain.of(self._chain.head, living)
        await self.runs.keep_only({link.leaf: link.tree for link in self._ours()})
        stranded = self._planned.stranded_in(self._chain)
        # From the back, so that the forge does not start on those behind without the one ahead.
        for link in (link for link in reversed(stranded) if link.owner == self._owner):
            await self.take_out_of_forge_queue(link.leaf)
        self._planned = self._chain

    def _is_alive(self, link: Link) -> bool:
        if link.owner != self._owner:
            return self._run.journal.alive(link.owner)
        record = self._offered(link.leaf)
        if not record or not record.change or record.change.version != link.commit:
            return False
        offer = self.offers[link.leaf]
        was_dropped_by_forge = link.state == "queued" and not offer.queued and offer.kind != "merged"
        return not was_dropped_by_forge

    def _with_verdict(self, link: Link) -> Link:
        if link.owner != self._owner:
            return link
        if link.is_running:
            link = replace(link, state=self.runs.state(link.leaf))
        return replace(link, state="queued") if link.state == "green" and self.offers[link.leaf].queued else link

    def _adopted(self, link: Link) -> Link:
        """A dead process's green links keep their places. Its runs died with it."""
        is_orphan = link.state in ("green", "queued") and not self._run.journal.alive(link.owner)
        return replace(link, owner=self._owner) if is_orphan and link.leaf in self.offers else link

    def _turn_before(self, record: LeafRecord, turns: Turns) -> str:
        """Why it may not join yet, if another leaf's repair goes first."""
        chained = {link.leaf for link in self._chain.links}
        if turn := self._chain.turn_before(frozenset(record.touched), turns.before(record, chained)):
            return turn.reason
        ahead = turns.voided_before(record)
        if not ahead and record.id in self._queue.clashing:
            ahead = turns.clash_before(record, chained)
        return waits_for_repair_of(ahead) if ahead else ""

    def _lower(self, record: LeafRecord) -> tuple[int, ...]:
        """The leaves that it stands on, unless the next link would be on top of them all."""
        under = Stacks(self._run.store.get).under(record.id) if record.stands_on else ()
        return () if set(under) <= set(self.stacked) else under

    def _stored(self) -> list[Link]:
        return self._run.journal.fact(self._key, list[Link]) or []

    def _ours(self) -> list[Link]:
        return [link for link in self._chain.links if link.owner == self._owner]

    def _outside(self) -> list[LeafRecord]:
        chained = self.leaves
        return [record for leaf in self.offers if leaf not in chained and (record := self._offered(leaf))]

    def _offered(self, leaf: int) -> LeafRecord | None:
        """Its record, while it is on offer and still in this process's queue."""
        record = self._run.store.get(leaf) if leaf in self.offers else None
        return record if record and record.state == "ready" and record.claim.owner == self._owner else None


def _on_top(ahead: list[int]) -> str:
    return f"on top of {', '.join(f'#{leaf}' for leaf in ahead)}" if ahead else "merged with the target"


def _reason(link: Link, chain: Chain) -> str:
    ahead = list(chain.ahead_of(link))
    if link.state == "gating":
        return f"gating {_on_top(ahead)}" if ahead else "gating the merged tree"
    if link.state == "doubtful":
        return f"red {_on_top(ahead)}, so the gate is tried without it"
    if link.bears:
        return f"green, and lands after #{ahead[-1]}" if ahead else ""
    return f"{'does not fit' if link.state == 'unfit' else 'red'} {_on_top(ahead)}, and waits for its turn"
