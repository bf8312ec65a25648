"""Hears what people say on the epic and its leaves, and tells them where a leaf has stopped. It calls no model.

It reads an issue only when the epic's poll names it. It takes turns with the merge loop, so no landing is under way.
"""

import asyncio
from collections.abc import Collection, Sequence

from orchestrator.changes.answers import take_up_if_answered
from orchestrator.changes.issues import text_digest
from orchestrator.changes.listening import unread
from orchestrator.changes.setting_aside import ask_about, setting_aside
from orchestrator.changes.vouching import is_outsiders, take_up_if_vouched, try_again
from orchestrator.changes.words_above import remarks, talks_on, words_above
from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.issues import is_our_post
from orchestrator.forge.talk import Posted, Talks
from orchestrator.leaf import events, holds
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.following import catch_up
from orchestrator.runs.store import Records
from orchestrator.steering.forge_queue import is_within_reach, leave_forge_queue
from orchestrator.steering.obeying import obey
from orchestrator.steering.umbrellas import answer_umbrella
from orchestrator.views import stop_posts


async def begin_hearing(run: RunContext) -> "Hearing":
    """Take in all that was said since the last run."""
    if not isinstance(run.forge, Talks):
        run.tell(None, "warning", "the forge has no `talks`, so commands in comments are not read")
    # The feed's first look names everything, and later ones only what has changed since.
    await catch_up(run)
    hearing = Hearing(run)
    await hearing.turn()
    return hearing


class Hearing:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._pulls: dict[int, set[int]] = {}
        """Of each leaf that has been read."""
        self._changed: set[int] = set()
        self._commented: set[int] = set()
        """Leaves with comments that wait for a reviewed change."""
        self._shown: dict[int, str] = {}
        self._above: dict[int, list[Posted]] = {}
        """The talk of each umbrella that has been read."""

    def due(self, records: Records) -> bool:
        return bool(self._to_show(records) or self._to_read(records))

    async def turn(self) -> None:
        run = self._run
        async with run.locked(f"hearing-{run.name}"):
            for record in self._to_show(run.store.all()):
                async with setting_aside(run, record.id):
                    await self._show(record)
                self._shown[record.id] = stop_posts.key(record)
            numbers = self._to_read(run.store.all())
            umbrellas = numbers & self._umbrellas()
            commanded = set(run.commanded)
            self._changed -= numbers
            try:
                await self._read_umbrellas(umbrellas)
                await self._read(numbers - umbrellas)
            except BaseException:
                self._changed |= numbers
                raise
            run.commanded -= commanded

    def _to_show(self, records: Records) -> list[LeafRecord]:
        keys = {record.id: stop_posts.key(record) for record in records.values() if record.member}
        return [records[leaf] for leaf, key in keys.items() if key and key != self._shown.get(leaf)]

    def _to_read(self, records: Records) -> set[int]:
        changed = self._run.survey.reader.take_changed()
        leaves = set(self._run.commanded)
        for record in records.values():
            if not record.member:
                continue
            if changed is None or (changed and not changed.isdisjoint({record.id, *self._pulls_of(record)})):
                self._changed.add(record.id)
            has_come_due = record.id in self._commented and is_within_reach(self._run, record)
            if record.id in self._changed or record.id not in self._pulls or has_come_due:
                leaves.add(record.id)
        umbrellas = self._umbrellas()
        self._changed |= umbrellas if changed is None else umbrellas & changed
        return leaves | {number for number in umbrellas if number in self._changed or number not in self._above}

    def _umbrellas(self) -> set[int]:
        epic = self._run.survey.epic
        return epic.umbrellas.keys() - epic.leaves.keys()

    def _pulls_of(self, record: LeafRecord) -> set[int]:
        pulls = self._pulls.get(record.id, set())
        if (number := record.url.rpartition("/")[2]).isdecimal():
            pulls.add(int(number))
        return pulls

    async def _show(self, record: LeafRecord) -> None:
        run, key = self._run, stop_posts.key(record)
        fact = f"shown:{run.name}:{record.id}"
        if run.journal.fact(fact, str) != key:
            is_public = await asyncio.to_thread(run.forge.is_public)
            text = stop_posts.text(record, run.project, is_public=is_public, commands=isinstance(run.forge, Talks))
            try:
                if is_outsiders(record):
                    issue = (await asyncio.to_thread(run.forge.brief, record.id)).issue
                    if holds.untrusted(text_digest(issue)).key not in record.stop.holds:
                        try_again(run, record)
                        return
                    text += f"\n\n{stop_posts.outsiders_text(issue)}"
                await asyncio.to_thread(run.forge.comment, record.id, key, text)
                run.journal.set_fact(fact, key)
            except StepFailed as error:
                run.tell(record.id, "warning", f"its issue does not say why it stopped: {error.message}")
            self._changed.add(record.id)

    async def _read_umbrellas(self, numbers: Collection[int]) -> None:
        run, umbrellas = self._run, self._run.survey.epic.umbrellas
        before = {number: remarks(self._above.setdefault(number, [])) for number in numbers}
        try:
            for number, talk in (await asyncio.to_thread(talks_on, run.forge, numbers)).items():
                self._above[number] = talk
                if remarks(talk) != before[number]:
                    self._commented |= umbrellas[number].leaves
                if isinstance(run.forge, Talks):
                    await answer_umbrella(run, umbrellas[number], talk)
        except (StepFailed, UsageError) as error:
            run.tell(None, "warning", f"the epic's comments cannot be taken up: {error.message}. {error.hint}")

    async def _read(self, leaves: Collection[int]) -> None:
        run = self._run
        talks = await self._talks(leaves)
        for leaf in sorted(leaves):
            self._commented.discard(leaf)
            async with setting_aside(run, leaf):
                await self._take_up(leaf, talks.get(leaf))

    async def _take_up(self, leaf: int, talk: Sequence[Posted] | None) -> None:
        run = self._run
        try:
            await obey(run, leaf, talk or [])
            await take_up_if_answered(run, run.store.get(leaf))
            await take_up_if_vouched(run, run.store.get(leaf))
            await self._have_comments_read(leaf, talk)
        except (StepFailed, UsageError) as error:
            run.tell(leaf, "warning", f"its comments cannot be taken up: {error.message}. {error.hint}")

    async def _talks(self, leaves: Collection[int]) -> dict[int, list[Posted]]:
        run, forge = self._run, self._run.forge
        new = [leaf for leaf in leaves if leaf not in self._pulls]
        found = await ask_about(run, new, forge.pulls_of) if new and isinstance(forge, Talks) else {}
        self._pulls |= {leaf: set(found.get(leaf, ())) for leaf in new}
        if not leaves or not isinstance(forge, Talks):
            return {}
        records = run.store.all()
        pulls = {leaf: set(self._pulls_of(records[leaf])) for leaf in leaves}
        return await ask_about(run, sorted(leaves), lambda some: forge.talks({leaf: pulls[leaf] for leaf in some}))

    async def _have_comments_read(self, leaf: int, talk: Sequence[Posted] | None) -> None:
        """Clearance would ask for this too, but only once the pull request has an approval to lose."""
        run, record = self._run, self._run.store.get(leaf)
        above = words_above(run.survey.epic, leaf, self._above)
        on_issue = [each.comment for each in talk or () if each.on == leaf]
        comments = [*above, *(comment for comment in on_issue if not is_our_post(comment.body))]
        if not is_within_reach(run, record):
            if comments:
                self._commented.add(leaf)
            return
        if record.reverting or (talk is not None and not unread(record, comments, ())):
            return
        brief = await asyncio.to_thread(run.forge.brief, leaf)
        if not (need := unread(record, [*above, *brief.comments], brief.notes)):
            return
        await leave_forge_queue(run, leaf)
        with run.journal.db.transaction():
            now = run.store.get(leaf)
            if not is_within_reach(run, now) or now.change != record.change:
                return
            run.store.apply(leaf, events.SentToRepair(need, need.summary))
        run.tell(leaf, "repair", need.summary)
