"""Carries out `chain`'s policy with git and the gates.

A target has one chain, kept in the journal and changed under the target's lock. Each process gates and lands its own
links, and stacks them on those of any other. A stored link is only a plan: every landing asks for clearance again.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from orchestrator.forge.protocol import Standing
from orchestrator.landing.chain import Chain, FileTurn, Link, LinkState
from orchestrator.landing.gate_runs import GateRuns
from orchestrator.landing.land import (
    MergedLeaf,
    blame_red,
    bring_up_to_date,
    gate,
    put_in_queue,
    put_on_target,
    require_fit,
    take_out_of_queue,
    try_on,
)
from orchestrator.landing.setbacks import isolating
from orchestrator.landing.turns import Turns
from orchestrator.landing.waits import QueueTimers
from orchestrator.leaf import events
from orchestrator.leaf.clearance import Cleared
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.observing import observe
from orchestrator.runs.store import Steered


class Speculation:
    def __init__(self, run: RunContext, waits: QueueTimers, wanted: Callable[[int], bool]) -> None:
        self._run, self._waits, self._owner = run, waits, run.journal.owner
        self._wanted = wanted
        self._key = f"chain:{run.target.name}"
        self._head, self._chain = "", Chain("")
        self._planned = self._chain
        """The chain as this process last mended it."""
        self._offers: dict[int, Standing] = {}
        self.runs = GateRuns(run)

    @property
    def leaves(self) -> set[int]:
        """This process's leaves in the chain."""
        return {link.leaf for link in self._ours()}

    @property
    def waits_on_others(self) -> bool:
        """Whether it has leaves to land, and another process has links in the chain."""
        return bool(self._offers) and any(link.owner != self._owner for link in self._chain.links)

    def is_outdated(self) -> bool:
        """Whether another process has changed the chain, or has died in it, since the last `advance`."""
        if not self._offers:
            return False
        return [link for link in self._stored() if self._run.journal.alive(link.owner)] != list(self._chain.links)

    async def advance(self, offers: Mapping[int, Standing]) -> bool:
        """Take in verdicts, act on the front, and fill the chain from `offers`, which are in the queue's order.

        It lands one leaf at most, and returns whether there may be more to do at once.
        """
        self._offers = dict(offers)
        if not offers and not self.leaves:
            return False
        async with self._run.locked_target():
            stored = self._stored()
            self._chain = Chain(stored[0].on if stored else "", tuple(map(self._adopted, stored)))
            if not any(link.owner == self._owner for link in self._planned.links):
                self._planned = self._chain
            await self._look()
            try:
                return await self._advance()
            finally:
                if list(self._chain.links) != stored:
                    self._run.journal.set_fact(self._key, self._chain.links)

    async def give_up(self) -> None:
        """This process lands no more, so no other may wait for its links."""
        await self.runs.close()
        async with self._run.locked_target():
            self._run.journal.set_fact(self._key, [link for link in self._stored() if link.owner != self._owner])

    async def _advance(self) -> bool:
        tried: set[int] = set()
        has_acted = again = False
        fresh: MergedLeaf | None = None
        while True:
            await self._mend()
            if not has_acted and (link := self._due()):
                has_acted = again = True
                async with isolating(self._run, link.leaf):
                    again = await self._conclude(link, fresh)
            elif record := self._next_to_join(tried):
                tried.add(record.id)
                fresh = None
                async with isolating(self._run, record.id):
                    fresh = await self._join(record)
            else:
                self._explain()
                return again

    async def _look(self) -> None:
        self._head = self.runs.head = await observe(self._run)
        self._chain = Chain(await asyncio.to_thread(self._run.git.tree, self._head), self._chain.links)

    async def _mend(self) -> None:
        """Drop the links that no longer hold, and cancel their runs."""
        living = [self._with_verdict(link) for link in self._chain.links if self._is_alive(link)]
        self._chain = Chain.of(self._chain.head, living)
        await self.runs.keep_only({link.leaf: link.tree for link in self._ours()})
        stranded = self._planned.stranded_in(self._chain)
        # From the back, so that the forge does not start on those behind without the one ahead.
        for link in (link for link in reversed(stranded) if link.owner == self._owner):
            await self._take_out(link.leaf)
        self._planned = self._chain

    async def _take_out(self, leaf: int) -> None:
        """Out of the forge's queue, if it may be there."""
        offer = self._offers.get(leaf)
        if not offer or offer.queued:
            await take_out_of_queue(self._run, leaf)
        if offer and offer.queued:
            self._offers[leaf] = Standing("pending")

    def _is_alive(self, link: Link) -> bool:
        if link.owner != self._owner:
            return self._run.journal.alive(link.owner)
        record = self._offered(link.leaf)
        if not record or not record.change or record.change.commit != link.commit:
            return False
        offer = self._offers[link.leaf]
        was_dropped_by_forge = link.state == "queued" and not offer.queued and offer.kind != "merged"
        return not was_dropped_by_forge

    def _with_verdict(self, link: Link) -> Link:
        if link.owner != self._owner:
            return link
        if link.is_running:
            link = replace(link, state=self.runs.state(link.leaf))
        return replace(link, state="queued") if link.state == "green" and self._offers[link.leaf].queued else link

    def _adopted(self, link: Link) -> Link:
        """A dead process's green links keep their places. Its runs died with it."""
        is_orphan = link.state in ("green", "queued") and not self._run.journal.alive(link.owner)
        return replace(link, owner=self._owner) if is_orphan and link.leaf in self._offers else link

    def _due(self) -> Link | None:
        link = self._chain.due()
        if not link or link.owner != self._owner:
            return None
        offer = self._offers[link.leaf]
        if self._chain.ahead_of(link):
            return link if offer.may_follow else None
        return link if not link.bears or offer.kind in ("clear", "behind") else None

    def _next_to_join(self, tried: set[int]) -> LeafRecord | None:
        limits = self._run.settings.limits
        if not self._chain.has_room(limits.merge_depth, limits.gates_at_once):
            return None
        turns = Turns(self._run, self._wanted)
        return next((r for r in self._outside() if r.id not in tried and not self._turn_before(r, turns)), None)

    def _turn_before(self, record: LeafRecord, turns: Turns) -> FileTurn | None:
        repairs = turns.before(record, {link.leaf for link in self._chain.links})
        return self._chain.turn_before(frozenset(record.touched), repairs)

    async def _join(self, record: LeafRecord) -> MergedLeaf:
        """Stack the leaf on the chain, and start its gates."""
        run, chain, leaf = self._run, self._chain, record.id
        assert record.change
        files = frozenset(record.touched)
        trial = await try_on(run, leaf, await self._commit_of(chain.tip))
        state: LinkState = "gating"
        if not trial.fits:
            await self._take_out(leaf)
            # Trouble that those ahead have no part in need not wait for them.
            if not any(link.files & files for link in chain.links):
                require_fit(await try_on(run, leaf, self._head) if chain.stack else trial)
            state = "unfit"
        elif isinstance(trial.verdict, Cleared) and not await gate(run, leaf, trial):
            state = "green"
        else:
            self.runs.start(leaf, trial, _on_top([link.leaf for link in chain.stack]))
        link = Link(leaf, files, chain.tip, trial.tree, state, record.change.commit, self._owner)
        self._chain = Chain(chain.head, (*chain.links, link))
        return trial

    async def _commit_of(self, tree: str) -> str:
        """What the target's head will be once the links up to this tree have landed."""
        if tree == self._chain.head:
            return self._head
        return await asyncio.to_thread(self._run.git.commit, tree, [self._head], "The leaves ahead in the merge queue")

    async def _conclude(self, link: Link, fresh: MergedLeaf | None) -> bool:
        """Land the first link, or take it out of the queue. `fresh` is the last trial, if it was made just now."""
        run, leaf = self._run, link.leaf
        if link.state == "red":
            await blame_red(run, leaf, self._head, self.runs.failure(leaf))
        if self._chain.ahead_of(link):
            return await self._follow(link)
        is_fresh = fresh is not None and (fresh.onto, fresh.tree) == (self._head, link.tree)
        trial = fresh if fresh and is_fresh else await try_on(run, leaf, self._head)
        require_fit(trial)
        if link.state == "unfit" or not isinstance(trial.verdict, Cleared):
            self._replace(link, None)
            self._waits.no_progress(leaf, "its merged tree changes each time that it is gated")
            return True
        if self._offers[leaf].kind == "behind":
            return await self._bring_up_to_date(link, trial)
        before = self._head
        await put_on_target(run, leaf, trial.verdict)
        await self._look()
        if self._head == before:
            self._waits.no_progress(leaf, "the forge does not merge it, and gives no reason")
        return self._head != before

    async def _follow(self, link: Link) -> bool:
        """Add a green link to the forge's queue, where those ahead of it are. The next poll shows if it is there."""
        trial = await try_on(self._run, link.leaf, await self._commit_of(link.on))
        if isinstance(trial.verdict, Cleared):
            await put_in_queue(self._run, link.leaf, trial.verdict, self._head, self._chain.ahead_of(link))
        else:
            self._replace(link, None)
        return False

    async def _bring_up_to_date(self, link: Link, trial: MergedLeaf) -> bool:
        if commit := await bring_up_to_date(self._run, link.leaf, trial):
            self._replace(link, replace(link, commit=commit))
        else:
            self._waits.no_progress(link.leaf, "the forge says that it is behind the target, which it holds")
        return commit is not None

    def _explain(self) -> None:
        """Say where each leaf stands, unless the forge has a better reason."""
        store, turns = self._run.store, Turns(self._run, self._wanted)
        for link in self._ours():
            offer = self._offers[link.leaf]
            if offer.kind == "pending" and not offer.may_follow:
                continue
            reason = _reason(link, self._chain) or (offer.detail if offer.may_follow else "")
            if reason:
                with suppress(Steered):
                    store.apply_own(link.leaf, events.QueueWaits(reason))
        for record in self._outside():
            with suppress(Steered):
                if turn := self._turn_before(record, turns):
                    self._waits.note(record.id, turn_reason(turn))
                elif self._chain.links and not self._offers[record.id].queued:
                    behind = f"in the merge queue, behind #{self._chain.links[-1].leaf}"
                    store.apply_own(record.id, events.QueueWaits(behind))

    def _replace(self, old: Link, new: Link | None) -> None:
        links = (new if link == old else link for link in self._chain.links)
        self._chain = Chain(self._chain.head, tuple(link for link in links if link))

    def _stored(self) -> list[Link]:
        return self._run.journal.fact(self._key, list[Link]) or []

    def _ours(self) -> list[Link]:
        return [link for link in self._chain.links if link.owner == self._owner]

    def _outside(self) -> list[LeafRecord]:
        chained = self.leaves
        return [record for leaf in self._offers if leaf not in chained and (record := self._offered(leaf))]

    def _offered(self, leaf: int) -> LeafRecord | None:
        """Its record, while it is on offer and still in this process's queue."""
        record = self._run.store.get(leaf) if leaf in self._offers else None
        return record if record and record.state == "ready" and record.owner == self._owner else None


def turn_reason(turn: FileTurn) -> str:
    return f"waits for its turn on {turn.file}, after #{turn.leaf}"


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
