"""Faults of the service's own bookkeeping, which must neither end it nor strand a run."""

import asyncio

import pytest

from orchestrator.core.errors import Paused
from orchestrator.core.loading import load_project
from orchestrator.core.stored.service import SERVICE
from orchestrator.engine.journal import Journal
from orchestrator.service.agenda import Ending
from orchestrator.service.loop import Service
from orchestrator.service.memory import Memory
from orchestrator.service.sitting import Sitting


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [(Memory, "note", Paused("the disk is full")), (Sitting, "_last_call", ValueError("a bug"))],
    ids=["before a run starts", "inside its task"],
)
def test_a_run_is_tried_again_after_a_fault_around_it(served, monkeypatch, owner, name, fault):
    served.single(2)
    project, faults, sat = load_project(folder=served.repo), [fault], asyncio.Event()
    works = getattr(owner, name)

    def fail_once(*arguments):
        if faults:
            raise faults.pop()
        return works(*arguments)

    async def sit(sitting, *_):
        sitting._last_call()
        sat.set()
        return Ending(done=True)

    async def serve_until_it_sits(journal):
        service = Service(project, journal, journal.lock(SERVICE), lambda event: None, once=False)
        tasks = [asyncio.create_task(service.run()), asyncio.create_task(sat.wait())]
        await asyncio.wait(tasks, timeout=15, return_when=asyncio.FIRST_COMPLETED)

    monkeypatch.setattr(owner, name, fail_once)
    monkeypatch.setattr(Sitting, "of_epic", sit)
    with Journal(project.state_dir, write=True) as journal:
        asyncio.run(serve_until_it_sits(journal))
    assert not faults
    assert sat.is_set()
