"""The steps that run gates, and what is kept of them: which trees have passed, and their results by test.

A tree that passes with known failures passes only as a change to one base, since the known failures are that base's.
"""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from msgspec import structs

from orchestrator.core.secrets.redaction import redact
from orchestrator.core.settings import Project
from orchestrator.engine.executor import Executor, GateJob
from orchestrator.engine.journal import Journal, Place, Step, digest, encode
from orchestrator.engine.transcript import Transcript
from orchestrator.gates.known_failures import grandfathered, judged
from orchestrator.gates.reports import gate_origin, has_origins
from orchestrator.gates.results import Expected, GateResult, flakes, red
from orchestrator.gates.touching import touching_every_folder, touching_the_same
from orchestrator.git.awaiting import tree_of
from orchestrator.git.repository import Git
from orchestrator.steps.crowding import is_crowded
from orchestrator.steps.flaky import flaky_on_target, remember_flaky

Commands = dict[str, str]

# Raise it when gates are run or judged more strictly. Every verdict then lapses, and a run of the gates finds it again.
_WAY_OF_JUDGING = 2


class GateSteps:
    def __init__(self, project: Project, git: Git, journal: Journal, executor: Executor) -> None:
        self.project, self.git, self.journal, self._executor = project, git, journal, executor

    async def gates(
        self,
        at: Place,
        commit: str,
        *,
        landing: bool,
        base: str | None = None,
        afresh: bool = False,
        last: str = "",
        alone: bool = False,
    ) -> list[GateResult]:
        """The gates' verdict on a commit's tree. A tree that has passed these very gates is not tried again.

        `base` is the commit that it changes; with none, it is a commit of the target. No gate after `last` is run.
        """
        commands = _up_to(self.project.settings.gate_commands(landing=landing), last)
        tree = await tree_of(self.git, commit)
        base_tree = await tree_of(self.git, base) if base else tree

        async def action(step: Step) -> list[GateResult]:
            if (self.is_green(tree, landing=landing, base_tree=base_tree) and not afresh) or not commands:
                results = [await self._as_passed(tree, name, command) for name, command in commands.items()]
            else:
                expected = await self._expected(base_tree, commands)
                job = GateJob(job_id(step), commit, commands, at.leaf, expected, alone=alone)
                results = await self._judge(at, await self._run(step, job), base or commit, commit, landing=landing)
                self._keep_verdict(tree, base_tree, commands, results)
            if not base:
                remember_flaky(self.journal, flakes(results))
            return [replace(result, output="") if result.passed else result for result in results]

        tolerates = any(self.project.settings.gate(name).tolerates for name in commands)
        inputs = [*self._gate_inputs(tree, commands), *([base_tree] if tolerates else [])]
        return await self.journal.step(at, inputs, list[GateResult], action)

    async def gate_once(
        self, at: Place, commit: str, gate: str, timeout_s: float | None = None, *, alone: bool = False
    ) -> GateResult:
        """One run of one gate on any commit, with no second try. It is no verdict: nothing may land on it.

        Set-up runs first, and so do the earlier gates that have no report, since they may build what this one tests.
        The result is named `setup` if set-up failed.
        """
        settings = self.project.settings
        earlier = _up_to(settings.gate_commands(landing=settings.gate(gate).when == "landing"), gate)
        commands = {name: run for name, run in earlier.items() if name == gate or not settings.gate(name).junit}
        tree = await tree_of(self.git, commit)

        async def action(step: Step) -> GateResult:
            job = GateJob(job_id(step), commit, commands, at.leaf, once=True, timeout_s=timeout_s, alone=alone)
            return (await self._run(step, job))[-1]

        return await self.journal.step(at, self._gate_inputs(tree, commands), GateResult, action)

    async def kept_result(self, tree: str, gate: str) -> GateResult | None:
        """A gate's result, with its tests and its time, from when this tree last passed it."""
        return await self.journal.long_fact(self._result_key(tree, gate), GateResult)

    def is_green(self, tree: str, *, landing: bool, base_tree: str = "") -> bool:
        """Whether this very tree has passed the gates as they are set today: outright, or as a change to that base."""
        suites = [self.project.settings.gate_commands(landing=every) for every in {landing, True}]
        keys = (self._green_key(tree, commands) for commands in suites)
        return any(self.journal.fact(key, bool) or base_tree in self._tolerated_on(key) for key in keys)

    def forget_all_but(self, trees: Collection[str]) -> None:
        """Drop the verdicts and results of every other tree."""
        settings = self.project.settings
        suites = [settings.gate_commands(landing=landing) for landing in (False, True)]
        kept = [self._result_key(tree, gate) for tree in trees for gate in settings.gates]
        for key in (self._green_key(tree, commands) for tree in trees for commands in suites):
            kept += [key, f"tolerated:{key}"]
        self.journal.db.rows(
            "DELETE FROM facts WHERE (key GLOB 'green:*' OR key GLOB 'result:green:*' OR key GLOB 'tolerated:green:*')"
            " AND key NOT IN (SELECT value FROM json_each(?))",
            encode(kept),
        )

    def _tolerated_on(self, green_key: str) -> list[str]:
        """The base trees whose known failures excuse a tree. Its own is one: having landed, it is the target."""
        return self.journal.fact(f"tolerated:{green_key}", list[str]) or []

    async def _run(self, step: Step, job: GateJob) -> list[GateResult]:
        job = structs.replace(job, alone=job.alone or is_crowded(self.journal))
        results = await self._executor.gates(job, Transcript.of(self.project.state_dir, step))
        return await asyncio.to_thread(lambda: list(map(_redacted, results)))

    async def _expected(self, base_tree: str, commands: Commands) -> dict[str, Expected]:
        flaky = flaky_on_target(self.journal)

        async def known_failures(name: str) -> tuple[str, ...] | None:
            if not self.project.settings.gate(name).tolerates:
                return ()
            kept = await self.kept_result(base_tree, name)
            return kept.known if kept else None

        return {name: Expected(await known_failures(name), flaky) for name in commands}

    async def _judge(
        self, at: Place, results: list[GateResult], base: str, commit: str, *, landing: bool
    ) -> list[GateResult]:
        """The results up to the first red one, where those that known failures excuse have passed."""
        settings, base_tree = self.project.settings, await tree_of(self.git, base)
        verdicts = []
        for result in results:
            if not result.passed and result.name in settings.gates and settings.gate(result.name).tolerates:
                if base != commit and not await self.kept_result(base_tree, result.name):
                    await self.gates(at._replace(name=f"{at.name}/known"), base, landing=landing, last=result.name)
                on_base = await self.kept_result(base_tree, result.name)
                if base == commit and not on_base:
                    result = grandfathered(result)
                else:
                    result = await asyncio.to_thread(judged, result, on_base, self.git, base, commit)
            elif result.passed and await self._has_lost_its_report(at, result, base, commit):
                said = "It exited with 0, but wrote no report that can be read. Without the change it writes one."
                result = replace(result, passed=False, output=f"{result.output}\n{said}")
            verdicts.append(result)
            if not result.passed:
                break
        return verdicts

    async def _has_lost_its_report(self, at: Place, result: GateResult, base: str, commit: str) -> bool:
        """As when the runner crashes in a pipe, or the code under test exits with 0.

        A task runner also writes none if no package is affected. Then it writes none for an edit of the same files that
        means nothing, and does write one when every folder is touched.
        """
        junit = self.project.settings.gate(result.name).junit
        if result.tests is not None or not junit:
            return False
        on_base = await self.kept_result(await tree_of(self.git, base), result.name)
        base_wrote_one = bool(on_base and on_base.tests)
        touched = at._replace(name=f"{at.name}/touched")

        # With a report for each package, the base itself may have had none to test.
        if base != commit and (base_wrote_one or "*" in junit):
            same = await asyncio.to_thread(touching_the_same, self.git, base, commit)
            alike = await self.gate_once(touched, same, result.name)
            if alike.tests or (base_wrote_one and not alike.passed):
                return True
        if not base_wrote_one:
            return False
        everywhere = await asyncio.to_thread(touching_every_folder, self.git, base)
        return not (await self.gate_once(touched, everywhere, result.name)).tests

    def _keep_verdict(self, tree: str, base_tree: str, commands: Commands, results: list[GateResult]) -> None:
        journal, key = self.journal, self._green_key(tree, commands)
        passed = not red(results) and len(results) == len(commands)
        excused = any(result.known for result in results)
        with journal.db.transaction():
            for result in (result for result in results if result.passed):
                journal.set_fact(self._result_key(tree, result.name), replace(result, output=""))
            journal.set_fact(key, passed and not excused)
            if passed and excused:
                journal.set_fact(f"tolerated:{key}", sorted({*self._tolerated_on(key), base_tree, tree}))
            if not passed and base_tree == tree:
                self._forget_green(tree)

    def _forget_green(self, tree: str) -> None:
        for landing in (False, True):
            key = self._green_key(tree, self.project.settings.gate_commands(landing=landing))
            self.journal.set_fact(key, False)
            self.journal.set_fact(f"tolerated:{key}", [])

    async def _as_passed(self, tree: str, name: str, command: str) -> GateResult:
        """The result of a gate that was not run again."""
        kept = await self.kept_result(tree, name) or GateResult(name, command, True, "", 0.0)
        return replace(kept, seconds=0.0)

    def _gate_inputs(self, tree: str, commands: Commands) -> list[object]:
        settings = self.project.settings
        gates = {name: settings.gate(name) for name in commands}
        reports = [[name, gate.junit, gate.known_failures] for name, gate in gates.items() if gate.junit]
        origins = [gate_origin(settings, name) for name in commands if has_origins(settings, name)]
        return [tree, list(commands.items()), settings.workspace.setup, *reports, *origins, *settings.services.items()]

    def _green_key(self, tree: str, commands: Commands) -> str:
        settings = self.project.settings
        conditions = [self._gate_inputs(tree, commands), settings.sandbox, settings.workspace, _WAY_OF_JUDGING]
        return f"green:{digest(conditions)}"

    def _result_key(self, tree: str, gate: str) -> str:
        return f"result:{self._green_key(tree, {gate: self.project.settings.gate(gate).run})}"


def job_id(step: Step) -> str:
    return f"{step.id}-{digest([step.key, step.started])[:16]}"


def _up_to(commands: Commands, last: str) -> Commands:
    names = list(commands)
    return {name: commands[name] for name in (names[: names.index(last) + 1] if last in names else names)}


def _redacted(result: GateResult) -> GateResult:
    tests = result.tests and tuple(
        structs.replace(test, message=redact(test.message)) if test.message else test for test in result.tests
    )
    return replace(result, output=redact(result.output), tests=tests)
