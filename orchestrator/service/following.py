"""Which runs the service follows: those with a trusted person's label, and unfinished ones that nobody has stopped."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from orchestrator.core.stored.service import ServiceRecord
from orchestrator.forge.labels import Labelling
from orchestrator.service.agenda import Agenda, Entry
from orchestrator.service.memory import Memory
from orchestrator.service.sitting import name_of
from orchestrator.service.voice import Voice


class Following:
    def __init__(
        self, saved: ServiceRecord, agenda: Agenda, memory: Memory, voice: Voice, cancel: Callable[[int], None]
    ) -> None:
        self._agenda, self._memory, self._voice, self._cancel = agenda, memory, voice, cancel
        self.stopped = set(saved.stopped)
        """Unfinished runs whose label was taken off."""
        self.ignored = dict(saved.ignored)
        """Who labelled each issue that no trusted person has."""

    @property
    def labelled(self) -> set[int]:
        return {entry.number for entry in self._agenda.entries.values() if entry.by_label} | self.ignored.keys()

    def includes(self, number: int) -> bool:
        return number in self._agenda.entries

    def carry_on_unfinished(self) -> None:
        for number in self._memory.unfinished():
            self.carry_on(number)
        self.stopped = set(filter(self._memory.is_unfinished, self.stopped))

    def carry_on(self, number: int) -> None:
        if number not in self.stopped:
            entry = self._agenda.add(number, time.time())
            entry.by_label = entry.by_label or self._memory.served(number).by_label
            self._agenda.wake(entry)

    def hear_of_label(self, number: int, labelling: Labelling | None) -> None:
        entry, was_ignored = self._agenda.entries.get(number), self.ignored.pop(number, None) is not None
        if labelling and labelling.trusted:
            if labelling.is_open:
                self._take(number, labelling)
            elif entry and not entry.is_running and not entry.has_news:
                self._drop_if_closed(entry)
            return
        if labelling and labelling.is_open:
            self.ignored[number] = who = labelling.by or "someone whom the forge does not name"
            if not was_ignored:
                self._voice.say("warning", f"#{number} was labelled by {who}, who is not trusted")
        if entry and entry.by_label:
            self._stop(entry)

    def drop(self, entry: Entry) -> None:
        del self._agenda.entries[entry.number]
        self._voice.forget(name_of(entry.number))

    def _take(self, number: int, labelling: Labelling) -> None:
        if number not in self._agenda.entries:
            self._voice.say("queued", f"labelled by {labelling.by}", name_of(number))
        self.stopped.discard(number)
        self._agenda.add(number, time.time()).by_label = True

    def _drop_if_closed(self, entry: Entry) -> None:
        if entry.ending is None and not self._memory.is_unfinished(entry.number):
            self.drop(entry)

    def _stop(self, entry: Entry) -> None:
        self._cancel(entry.number)
        self.drop(entry)
        if entry.is_running or self._memory.is_unfinished(entry.number):
            self.stopped.add(entry.number)
        else:
            self._memory.note(entry.number, replace(self._memory.served(entry.number), is_over=True))
        self._agenda.hear_of_leaves(None)
        self._voice.say("stopped", "its label is off. All work is kept", name_of(entry.number))
