"""One sitting of a run: what `wave N` or `audit --file-epic` does, until nothing in it can move."""

import asyncio
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from orchestrator.audit.flow import audit
from orchestrator.audit.views.terminal import headline as audit_headline
from orchestrator.commands.notify import Notifier
from orchestrator.commands.wave import work_through
from orchestrator.core.crashes import crashed
from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.core.settings import Project
from orchestrator.engine.budget import DayOverBudget, LeafOverBudget, RunOverBudget
from orchestrator.engine.journal import Event, Journal
from orchestrator.forge.labels import label_vouches
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.leaf import events
from orchestrator.leaf.stacks import named
from orchestrator.planning.scheduler import schedule
from orchestrator.runs import waiting
from orchestrator.runs.context import RunContext
from orchestrator.runs.opening import open_run
from orchestrator.runs.store import Store, run_name
from orchestrator.runs.survey import Survey, survey
from orchestrator.service.agenda import AUDIT, Ending
from orchestrator.service.lanes import LanePool, Seat, SharingCrew
from orchestrator.service.voice import Voice
from orchestrator.views.outcome_posts import quoted
from orchestrator.views.stop_posts import without_paths
from orchestrator.wave.coordinator import RunOptions

# What differs from run to run in the words for one fault: ids, numbers and times.
_PARTICULARS = re.compile(r"\w*\d[\w.,]*")
_NAMES_AN_ISSUE = re.compile(r"#\d|\b(?:epic|issue)[ -]\d|\d\.md\b")


def name_of(number: int) -> str:
    return "audit" if number == AUDIT else run_name(number)


def signature_of(error: OrchestratorError) -> str:
    words = _PARTICULARS.sub("N", error.message.partition("\n")[0])
    return f"daily budget until {error.until}" if isinstance(error, DayOverBudget) else words


@dataclass(frozen=True)
class Sitting:
    project: Project
    journal: Journal
    """The service's own. The run opens another."""
    voice: Voice
    number: int

    async def of_audit(self) -> Ending:
        last_call = self._last_call()
        try:
            with pausing_when_full(self.project.state_dir):
                result = await audit(self.project, self.voice.log, file_epic=True)
        except Exception as error:
            return self._halted(Ending(), error, last_call, is_own=True)
        if result.halt:
            return self._halted(Ending(), result.halt, last_call, is_own=True)
        label = self.project.settings.serve.label
        advice = f" To have it landed, put the label `{label}` on #{result.epic}." if result.epic else ""
        self.voice.finished("audit", result.epic, audit_headline(result) + advice)
        return Ending(done=result.complete)

    async def of_epic(self, pool: LanePool, seat: Seat, is_followed: Callable[[int], bool]) -> Ending:
        """`is_followed` says whether another epic's run is still to be carried on."""
        last_call, last = self._last_call(), Store(self.journal, self.number).epic()
        with_deferred = bool(last and last.with_deferred)
        try:
            surveyed = await asyncio.to_thread(survey, self.project, self.number, include_deferred=with_deferred)
            await asyncio.to_thread(_refuse_outsiders_list, surveyed, set(Store(self.journal, self.number).all()))
        except Exception as error:
            # A refused token or a missing base names no issue, and is the same for every run.
            if isinstance(error, UsageError) and _NAMES_AN_ISSUE.search(error.message):
                await self._say_why_not(error)
                return self._halted(Ending(), error, last_call, is_own=True)
            return self._halted(Ending(), error, last_call, is_own=False)
        if last is None and (itself := surveyed.epic.leaves.get(self.number)):
            seat.is_listed = True
            await pool.all_listed()
            if itself.state != "open":
                return Ending(done=True)
            if self._is_in_an_epic(is_followed):
                return Ending(behind=frozenset({self.number}))
        notifier = Notifier(self.project, self.number)

        def listen(event: Event) -> None:
            self.voice.log(event)
            notifier.hear(event)

        halt: Exception | None
        try:
            with pausing_when_full(self.project.state_dir):
                async with open_run(surveyed, listen, WAVE_ROLES, runner=True) as run:
                    run.crew = SharingCrew(run, pool, seat)
                    run.store.leaves_issues_to = is_followed
                    options = RunOptions(self.project.settings.limits.lanes, stack=True)
                    outcome = await work_through(run, options, "", include_deferred=with_deferred)
                    behind = _explain_others(run)
            ending = Ending(done=outcome.done, cancelled=bool(surveyed.epic.cancelled), behind=behind)
            halt = outcome.halt
        except Exception as error:
            ending, halt = Ending(), error
        finally:
            notifier.leave()
        ending = self._with_watch(ending, surveyed)
        return self._halted(ending, halt, last_call, is_own=False) if halt else ending

    def _is_in_an_epic(self, is_followed: Callable[[int], bool]) -> bool:
        """A leaf that has the label too lands with its epic, in its turn and on its epic's target."""
        records = Store(self.journal, self.number).in_other_epics(self.number)
        return any(record.member and is_followed(record.epic) for record in records)

    def _with_watch(self, ending: Ending, surveyed: Survey) -> Ending:
        records = [record for record in Store(self.journal, self.number).all().values() if record.member]
        pulls = (record.url.rpartition("/")[2] for record in records)
        watched = surveyed.reader.numbers | {int(number) for number in pulls if number.isdecimal()}
        return replace(ending, watched=watched, has_ready=any(record.state == "ready" for record in records))

    def _halted(self, ending: Ending, error: Exception, last_call: int, *, is_own: bool) -> Ending:
        halt = error if isinstance(error, OrchestratorError) else crashed(error)
        signature = signature_of(halt)
        if is_own or isinstance(halt, RunOverBudget | LeafOverBudget):
            signature = f"{name_of(self.number)}: {signature}"
        runs = "audit-*" if self.number == AUDIT else run_name(self.number)
        sql = "SELECT 1 FROM calls WHERE id > ? AND run GLOB ? AND (cost_usd > 0 OR tokens > 0) LIMIT 1"
        paid = bool(self.journal.db.value(sql, last_call, runs))
        return replace(ending, done=False, halt=halt, signature=signature, paid=paid)

    def _last_call(self) -> int:
        return self.journal.db.value("SELECT max(id) FROM calls") or 0

    async def _say_why_not(self, error: UsageError) -> None:
        """Whoever put the label on looks at the issue, and not at our log."""
        key, said = f"refused:{run_name(self.number)}", f"{error.message}\n{error.hint}".strip()
        if self.journal.fact(key, str) == said:
            return
        text = "This cannot be taken up as it stands. Once that is mended, it will be.\n\n"
        text += quoted(without_paths(said, self.project))
        with suppress(OrchestratorError):
            forge = await asyncio.to_thread(open_forge, self.project, Git(self.project.root))
            await asyncio.to_thread(forge.comment, self.number, key, text)
            self.journal.set_fact(key, said)


def _refuse_outsiders_list(surveyed: Survey, known: Collection[int]) -> None:
    """An outsider can edit their issue after it got the label, and so have other issues worked on. Blocking."""
    number, label = surveyed.epic.number, surveyed.project.settings.serve.label
    issue = surveyed.reader.issue(number)
    if not issue or issue.trusted:
        return
    new = surveyed.epic.leaves.keys() - {number, *known, *issue.children}
    listed = sorted(leaf for leaf in new if not _is_follow_up(surveyed, leaf))
    if listed and not label_vouches(surveyed.forge, label, issue):
        raise UsageError(
            f"#{number} is an outsider's issue that lists {named(listed)}, and no label vouches for that list",
            f"Check it, and run `orchestrator wave {number}` once. Putting `{label}` on anew does too,"
            " except in a private Gitea repository.",
        )


def _is_follow_up(surveyed: Survey, leaf: int) -> bool:
    issue = surveyed.reader.issue(leaf)
    return bool(issue and issue.deferred)


def _explain_others(run: RunContext) -> frozenset[int]:
    """The leaves of other runs that this one waits for. Its own record of one says where it is worked on."""
    with run.journal.db.transaction():
        records, elsewhere = run.store.all(), run.store.leases_elsewhere()
        same = {other.id: other for other in elsewhere if other.id in records}
        for number, other in same.items():
            event = events.Waits(f"it is worked on in {run_name(other.epic)}")
            if records[number].state in ("waiting", "blocked") and waiting.is_news(records[number], event):
                run.store.apply(number, event)
    if run.records_lag:
        return frozenset(other.id for other in elsewhere)
    waits = schedule(run.survey.epic, (), waiting.board(records, elsewhere)).waits
    wanted = {number for wait in waits.values() for number in wait.on}
    return frozenset(other.id for other in elsewhere if other.id in wanted or other.id in same)
