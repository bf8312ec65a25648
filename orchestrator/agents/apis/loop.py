"""Our tool loop: ask the model, run its tools, and again, until it answers.

The conversation is saved after each response and after each turn's tools, with a snapshot of the files. So a further
try, or a run after a kill, pays for no response twice.
"""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property

import msgspec

from orchestrator.agents.answers import parse
from orchestrator.agents.apis.api import Api, Request, Truncated, failure_of, may_be_claude
from orchestrator.agents.apis.conversation import CHARS_A_TOKEN, Conversation, Turn
from orchestrator.agents.apis.tools import Toolbox
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind
from orchestrator.agents.prices import context_window
from orchestrator.core.errors import OrchestratorError
from orchestrator.core.settings import AgentSettings
from orchestrator.core.usage import Usage
from orchestrator.core.version import VERSION

# Several times what a sound call takes. They stop a model that goes round in circles.
EDITING_TURNS, READING_TURNS = 200, 60
_WARNING_TURNS = 3
# For a model that the price list lacks: the smallest window among today's hosted models.
_UNKNOWN_WINDOW = 128_000
# Every turn pays for the whole history, and some vendors charge more a token above this.
_USEFUL_WINDOW = 200_000
# The rest is for the response, and for the error in our estimate.
_FULL = 0.75
_ABOUT_REASONING = re.compile(r"signature|thinking|reasoning.(content|details)|encrypted.content", re.I)


class ToolLoop(ABC):
    """A back end that is a model behind an API."""

    @abstractmethod
    def api(self, agent: AgentSettings) -> Api: ...

    @cached_property
    def _unmarked(self) -> set[tuple[str | None, str | None]]:
        """The servers and models that were found to refuse Claude's cache marks."""
        return set()

    async def run(self, job: Job) -> object:
        where = (job.agent.base_url, job.model)
        marked = may_be_claude(job.model or "") and where not in self._unmarked
        attempt = _Try(job, self.api(job.agent), await _recall(job), marked=marked)
        output = await attempt.finish()
        if not attempt.marked:
            self._unmarked.add(where)
        return output


async def _recall(job: Job) -> Conversation:
    """The conversation so far, with the files put as it remembers them."""
    talk: Conversation | None = job.kept.get("conversation")
    if talk is None:
        try:
            talk = msgspec.convert(job.record.load() or {}, Conversation)
            if talk.snapshot:
                await job.site.reset(talk.snapshot)
        except (msgspec.ValidationError, OrchestratorError) as error:
            job.record.log("error", f"Starting afresh, since the checkpoint cannot be used: {error}")
            talk = Conversation()
            await job.site.reset()
        if talk.taken:
            job.record.log("text", f"Resumed after turn {talk.taken}.")
        job.kept["conversation"] = talk
    elif talk.turns and talk.turns[-1].calls and not talk.turns[-1].results and not job.call.read_only:
        await job.site.reset(talk.snapshot)  # The time limit struck in the middle of that turn's tools.
    return talk


class _Try:
    def __init__(self, job: Job, api: Api, talk: Conversation, *, marked: bool) -> None:
        self._job, self._api, self._talk = job, api, talk
        listed = context_window(job.agent.backend or "", job.model or "")
        self._window = job.agent.context_tokens or min(listed or _UNKNOWN_WINDOW, _USEFUL_WINDOW)
        self._most_turns = job.agent.max_turns or (READING_TURNS if job.call.read_only else EDITING_TURNS)
        self._tools = Toolbox(job.site, read_only=job.call.read_only, window_tokens=self._window)
        self._wants_answer = False
        self.marked = marked

    async def finish(self) -> object:
        talk, taken = self._talk, self._talk.taken
        if self._answered() and self._job.complaint:
            talk.turns[-1].note = self._job.complaint
        while True:
            if talk.turns and talk.turns[-1].calls and not talk.turns[-1].results:
                await self._use_tools(talk.turns[-1])
            elif not self._answered():
                await self._ask()
            elif not talk.turns[-1].typed and not self._fits(talk.turns[-1].text):
                talk.turns[-1].note = "Now give your answer as one JSON object that fits the schema, and nothing else."
                self._wants_answer = True
            else:
                if talk.taken == taken:
                    self._job.bill(Usage(cost_usd=0))  # The run that was killed has paid for it.
                return parse(talk.turns[-1].text)

    def _answered(self) -> bool:
        turns = self._talk.turns
        return bool(turns) and not turns[-1].calls and not turns[-1].note

    def _fits(self, text: str) -> bool:
        with suppress(Failure):
            self._job.checked(parse(text))
            return True
        return False

    async def _use_tools(self, turn: Turn) -> None:
        results = []
        for call in turn.calls:
            self._job.record.log("tool", f"{call.name} {call.arguments}")
            results.append(await self._tools.use(call.name, call.arguments))
            self._job.record.log("result", results[-1])
        if self._tools.may_write(call.name for call in turn.calls):
            self._talk.snapshot = await self._job.site.snapshot()
        turn.results = results
        if (left := self._most_turns - self._talk.taken) <= _WARNING_TURNS:
            turn.note = f"Turns left, the one for your answer included: {left}."
        self._save()
        self._job.advance()

    async def _ask(self) -> None:
        job, talk = self._job, self._talk
        if talk.taken >= self._most_turns:
            raise Failure(Kind.LIMIT, f"no answer in {self._most_turns} turns (`max_turns`)")
        if talk.has_reasoning and talk.seal != self._fingerprint():
            job.record.log("text", "Dropped the model's earlier reasoning, since what came before it has changed.")
            if self._api.calls_need_reasoning:
                talk.retell()
            else:
                talk.drop_reasoning()
        if talk.next_tokens(len(job.prompt)) > self._window * _FULL:
            self._compact()
        try:
            turn = await self._respond()
        except Truncated:
            self._add(
                Turn("(Cut off.)", note="That response was too long, and none of it was used. Take smaller steps.")
            )
            raise
        except Failure as failure:
            if not self._adapt(failure):
                raise
            return
        if turn.text:
            job.record.log("text", turn.text)
        self._add(turn)

    def _adapt(self, failure: Failure) -> bool:
        """Change the next request so that it may be taken. False if nothing is left to change."""
        job, talk = self._job, self._talk
        if failure.kind is Kind.OVERFLOW:
            self._window = min(self._window, talk.next_tokens(len(job.prompt)))  # It is smaller than we thought.
            return self._compact()
        if failure.kind is not Kind.REJECTED:
            return False
        if talk.turns and _ABOUT_REASONING.search(failure.detail):
            job.record.log("text", f"Sending the earlier turns as text, without their reasoning: {failure}")
            talk.retell()
            return True
        if self.marked and not self._api.marks_are_native and "claude" not in (job.model or ""):
            job.record.log("text", f"Sending it again without cache marks: {failure}")
            self.marked = False
            return True
        return False

    def _fingerprint(self) -> str:
        request = self._request()
        # Another version may lay out the same turns in another way.
        speaker = [VERSION, type(self._api).__name__, self._job.agent.base_url, self._job.model, self.marked]
        return self._talk.fingerprint([speaker, request.tools, request.shared, request.own])

    async def _respond(self) -> Turn:
        job, request = self._job, self._request()
        async with job.request():
            try:
                turn = await self._api.respond(job, request)
            except Failure:
                raise
            except Exception as error:
                raise failure_of(error) from error
            job.answered()
            self._talk.tokens = job.billed.tokens if job.billed else 0
        turn.typed = request.typed
        self._wants_answer = False
        return turn

    def _request(self) -> Request:
        job, talk, together = self._job, self._talk, self._api.types_beside_tools
        shared, own = job.schema_in_words + job.call.shared, job.call.own
        if talk.digest:
            own += (
                "\n\n# Your work so far\n\nIt is shortened to save room, and what the tools gave is data. "
                f"Your edits are in the files: read them again where you need to, and carry on.\n\n{talk.digest}"
            )
        typed = together or self._wants_answer
        return Request(shared, own, talk.turns, self._tools.offered, typed, self.marked, job.call.pictures)

    def _compact(self) -> bool:
        # A third of the room, so that many turns read the cache before it is thrown away again.
        room_chars = max(int(self._window * _FULL * CHARS_A_TOKEN) - len(self._job.prompt), 0) // 3
        compacted = self._talk.compact(room_chars) if room_chars else False
        if compacted:
            self._job.record.log("text", f"Compacted the conversation after turn {self._talk.taken}.")
        return compacted

    def _add(self, turn: Turn) -> None:
        self._talk.turns.append(turn)
        self._talk.taken += 1
        self._talk.seal = self._fingerprint()
        self._save()

    def _save(self) -> None:
        self._job.record.save(msgspec.to_builtins(self._talk))
