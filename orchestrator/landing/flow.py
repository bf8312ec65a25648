"""A landing from top to bottom: publish, ask the forge, merge onto the chain, gate, clear, move the target, finish.

The chain is the front of the merge queue. Each link is a leaf merged onto those ahead, so several are gated at once.
A turn waits for no gate and no check: it takes each leaf as far as it can go now, and a later turn carries on.
Within `isolating`, a step that raises takes its own leaf out of the queue, and the others go on.
"""

import asyncio
from dataclasses import dataclass

from orchestrator.changes.proposals import proposal
from orchestrator.forge.protocol import Proposal, QueueingTarget, Standing
from orchestrator.landing.after_landing import AfterLanding
from orchestrator.landing.ask_forge import ask_forge
from orchestrator.landing.chain import Link, LinkState
from orchestrator.landing.gate_runs import gate
from orchestrator.landing.merge_queue import MergeQueue
from orchestrator.landing.publishing import bring_up_to_date, publish
from orchestrator.landing.setbacks import NeedsRepair, isolating, was_voided
from orchestrator.landing.speculation import Speculation
from orchestrator.landing.stacked import keep_in_place
from orchestrator.landing.trial_merge import MergedLeaf, require_fit, try_on
from orchestrator.leaf import events
from orchestrator.leaf.clearance import Cleared
from orchestrator.leaf.record import LeafRecord, Repair
from orchestrator.leaf.stacks import Stacks
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check_target, forget_landing_gates, is_green_alone, note_red_unmerged


@dataclass(frozen=True)
class LandingFlow:
    run: RunContext
    queue: MergeQueue
    chain: Speculation
    after_landing: AfterLanding

    async def turn(self, ready: list[LeafRecord]) -> bool:
        """Land one of these leaves at most. Returns whether another turn may get further at once."""
        # A kill, or a merge by someone else, may have left a landing unfinished.
        await self.after_landing.finish()
        await self._publish(ready)
        offers = await ask_forge(self.run, self.queue, self.chain.leaves)
        again = await self._advance(offers)
        await self.after_landing.finish()
        return again

    async def _publish(self, ready: list[LeafRecord]) -> None:
        for record in ready:
            async with isolating(self.run, record.id):
                if await keep_in_place(self.run, self.queue, record.id):
                    await publish(self.run, self.run.store.own(record.id))

    async def _advance(self, offers: dict[int, Standing]) -> bool:
        """Fill the chain from the leaves that the forge would take, and land the link that has its verdict."""
        self.chain.offers = offers
        if not offers and not self.chain.leaves:
            return False
        again = False
        async with self.chain.locked():
            last_trial = await self._fill_chain(until_due=True)
            if link := self.chain.due():
                again = True
                async with isolating(self.run, link.leaf):
                    again = await self._land(link, last_trial)
                await self._fill_chain(until_due=False)
            self.chain.explain_waits()
        return again

    async def _fill_chain(self, *, until_due: bool) -> MergedLeaf | None:
        """Returns the last merge, whose facts are still fresh."""
        trial = None
        while record := await self.chain.next_to_join(until_due=until_due):
            trial = None
            async with isolating(self.run, record.id):
                trial = await self._merge_onto_chain(record)
        return trial

    async def _merge_onto_chain(self, record: LeafRecord) -> MergedLeaf:
        trial = await try_on(self.run, record.id, await self.chain.tip_commit(), self.chain.stacked)
        if trial.fits:
            self.chain.add(record, trial.tree, await self._gate(record.id, trial))
        else:
            await self._set_aside(record, trial)
        return trial

    async def _set_aside(self, record: LeafRecord, trial: MergedLeaf) -> None:
        """It does not fit. It waits for the links ahead only if they may have a part in that."""
        await self.chain.take_out_of_forge_queue(record.id)
        if not self.chain.shares_a_file_with(record) and not Stacks(self.run.store.get).under(record.id):
            on_target = trial
            if self.chain.stacked:
                on_target = await try_on(self.run, record.id, self.chain.head)
            require_fit(on_target)
        self.chain.add(record, trial.tree, "unfit")

    async def _gate(self, leaf: int, trial: MergedLeaf) -> LinkState:
        """A tree that has passed before is green at once. Other gates run in the background, and wake the loop."""
        if isinstance(trial.verdict, Cleared) and not await gate(self.run, leaf, trial):
            return "green"
        self.chain.start_gates(leaf, trial)
        return "gating"

    async def _land(self, link: Link, last_trial: MergedLeaf | None) -> bool:
        """The link has its verdict. Returns whether anything came of it."""
        if link.state == "red":
            await self._blame(link)
            self.chain.drop(link)
            return True
        if self.chain.ahead_of(link):
            await self._follow_into_forge_queue(link)
            return False
        trial = await self._clear(link, last_trial)
        if link.state == "unfit" or not isinstance(trial.verdict, Cleared):
            self.chain.drop(link)
            self.queue.no_progress(link.leaf, "its merged tree changes each time that it is gated")
            return True
        if self.chain.offers[link.leaf].kind == "behind":
            return await self._update_branch(link, trial)
        return await self._move_target(link.leaf, trial.verdict)

    async def _blame(self, link: Link) -> None:
        """The leaf is red when merged with the target's head. Returns if that is nobody's fault, or not its turn."""
        leaf, head, failure = link.leaf, self.chain.head, self.chain.runs.failure(link.leaf)
        if already := await check_target(self.run, head):
            forget_landing_gates(self.run, leaf)
            raise TargetRed(self.run, head, already)
        merged = await self.chain.commit_of(link.tree)
        if await is_green_alone(self.run, leaf, head, merged):
            return
        await note_red_unmerged(self.run, leaf, head, merged)
        record = self.run.store.own(leaf)
        assert record.change
        if record.change.base != head and self.queue.turns().clash_before(record):
            self.queue.clashing.add(leaf)
            return
        raise NeedsRepair(Repair("red", head, failure, by_us=await was_voided(self.run, record, head)))

    async def _follow_into_forge_queue(self, link: Link) -> None:
        """Those ahead are in the forge's own merge queue. It is cleared on what the target will be after them."""
        target, chain = self.run.target, self.chain
        assert isinstance(target, QueueingTarget)
        verdict = (await try_on(self.run, link.leaf, await chain.commit_of(link.on), chain.ahead_of(link))).verdict
        if not isinstance(verdict, Cleared):
            chain.drop(link)
            return
        offer = self._begin_merge(link.leaf, verdict)
        await asyncio.to_thread(target.follow, offer, chain.head, chain.ahead_of(link), verdict.head, verdict.commit)

    async def _clear(self, link: Link, trial: MergedLeaf | None) -> MergedLeaf:
        """A link is only a plan, so clearance is asked on the target's real head, unless it was a moment ago."""
        if not trial or (trial.onto, trial.tree) != (self.chain.head, link.tree):
            trial = await try_on(self.run, link.leaf, self.chain.head)
        require_fit(trial)
        return trial

    async def _update_branch(self, link: Link, trial: MergedLeaf) -> bool:
        """The forge wants the branch up to date first. The leaf lands in a later turn, after the forge's checks."""
        if await bring_up_to_date(self.run, link.leaf, trial):
            return True
        self.queue.no_progress(link.leaf, "the forge says that it is behind the target, which it holds")
        return False

    async def _move_target(self, leaf: int, cleared: Cleared) -> bool:
        """By compare-and-swap. Whether the leaf landed is then read from git."""
        before = self.chain.head
        await asyncio.to_thread(self.run.target.land, self._begin_merge(leaf, cleared), cleared.head, cleared.commit)
        await self.chain.read_target()
        if self.chain.head != before:
            return True
        self.queue.no_progress(leaf, "the forge does not merge it, and gives no reason")
        return False

    def _begin_merge(self, leaf: int, cleared: Cleared) -> Proposal:
        """The one door to the target."""
        if cleared.warning:
            self.run.tell(leaf, "warning", cleared.warning)
        return proposal(self.run, self.run.store.apply_own(leaf, events.MergeBegun()))
