"""The gate runs of this process's links, in the background. A cancelled one ends its processes and has no verdict."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.core.errors import OrchestratorError
from orchestrator.engine.journal import Place
from orchestrator.landing.chain import LinkState
from orchestrator.landing.trial_merge import MergedLeaf
from orchestrator.leaf.stages import LANDING_GATES, Stage
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import check, forget_landing_gates

# While gates run, the target is read this often at most, so that a push does not waste the rest of them.
_WATCH_S = 1.0


async def gate(run: RunContext, leaf: int, trial: MergedLeaf, on_red: Callable[[], None] = lambda: None) -> str:
    """What is red about the merged tree, or nothing. `on_red` is called before a red one's base is tried again."""
    assert trial.commit
    at = Place(run.name, leaf, Stage.LAND, LANDING_GATES)
    return await check(run, at, trial.onto, trial.commit, landing=True, on_red=on_red)


@dataclass
class _Run:
    tree: str
    task: asyncio.Task[str]
    was_red: bool = False


class GateRuns:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._runs: dict[int, _Run] = {}
        self._watcher: asyncio.Task[None] | None = None
        self.head = ""
        """The commit of the target that the runs stand on."""
        self.news = False
        """Whether a run has ended or gone red, or the target has moved, since the merge loop last set this to False."""

    @property
    def busy(self) -> bool:
        return any(not run.task.done() for run in self._runs.values())

    def start(self, leaf: int, trial: MergedLeaf, text: str) -> None:
        run = self._run
        # A verdict from before may have been the machine's fault. A run that a kill cut short is attached to.
        if any(step.key and step.name == LANDING_GATES and step.finished for step in run.journal.steps(run.name, leaf)):
            forget_landing_gates(run, leaf)
        run.tell(leaf, "gating", text)
        self._runs[leaf] = _Run(trial.tree, asyncio.create_task(self._gate(leaf, trial)))
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())

    def state(self, leaf: int) -> LinkState:
        """A run that raised is red, and `failure` raises that again."""
        run = self._runs[leaf]
        if not run.task.done():
            return "doubtful" if run.was_red else "gating"
        return "red" if run.task.exception() or run.task.result() else "green"

    def failure(self, leaf: int) -> str:
        return self._runs[leaf].task.result()

    async def keep_only(self, trees: dict[int, str]) -> None:
        """Cancel each run that is not on its leaf's tree here, and wait until it has given back its slot."""
        void = {leaf: run.task for leaf, run in self._runs.items() if trees.get(leaf) != run.tree}
        cancelled = [leaf for leaf, task in void.items() if task.cancel()]
        await asyncio.gather(*void.values(), return_exceptions=True)
        for leaf in void:
            del self._runs[leaf]
        for leaf in cancelled:
            forget_landing_gates(self._run, leaf)
            self._run.tell(leaf, "cancelled", "its gates, because that tree will not land")

    async def close(self) -> None:
        tasks = [*(run.task for run in self._runs.values()), *([self._watcher] if self._watcher else [])]
        self._runs = {}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _gate(self, leaf: int, trial: MergedLeaf) -> str:
        def on_red() -> None:
            self._runs[leaf].was_red = True
            self._wake()

        # The news is set before the task ends. In a moment with neither a run nor news, the wave would end.
        try:
            failure = await gate(self._run, leaf, trial, on_red)
            self._run.tell(leaf, "gated", failure.partition("\n")[0] or "green")
        except Exception:
            self._wake()
            raise
        self._wake()
        return failure

    async def _watch(self) -> None:
        target = self._run.target
        while self.busy:
            await asyncio.sleep(max(target.poll_s, _WATCH_S))
            try:
                has_moved = await asyncio.to_thread(target.head) != self.head
            except OrchestratorError:
                # An outage need not end the runs. The merge loop meets it if it lasts until they have a verdict.
                continue
            if has_moved:
                self._wake()

    def _wake(self) -> None:
        self.news = True
        self._run.wake.set()
