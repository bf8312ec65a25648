"""Runs the gates on a commit. Each sees the commit's tracked files, and of other files only what set-up and the gates
before it made."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace

from orchestrator.core.output import without_colour
from orchestrator.core.settings import Gate, Settings
from orchestrator.gates.reports import Reported, gate_origin, read_reports, report_stamps
from orchestrator.gates.results import Expected, combined, deserves_another_try, has_only_known_failures
from orchestrator.gates.results import GateResult as GateResult
from orchestrator.gates.runner_logs import PrintedFailures
from orchestrator.gates.turns import turn
from orchestrator.workspace.services import did_not_start
from orchestrator.workspace.worktrees import SetupFailed, Worktree, Worktrees

# By default pytest runs no test at all once a file cannot load. Other runners go on.
_RUN_EVERY_TEST = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --continue-on-collection-errors --maxfail=0"\n'
# Its command line outranks that variable, and there the last option counts.
_EXITS_FIRST = re.compile(r"\bpytest\b[^;&|\n]*\s(-[qvsl]*x[qvsl]*|--exitfirst|--maxfail[= ]\d+)(?![\w-])")


async def run_gates(
    worktrees: Worktrees,
    commit: str,
    commands: Mapping[str, str],
    on_line: Callable[[str], None] | None = None,
    contained: bool = True,
    expected: Mapping[str, Expected] | None = None,
    on_start: Callable[[str], None] | None = None,
    alone: bool = False,
) -> list[GateResult]:
    """The gates' results, up to the first that stays red. Failed set-up is a red gate named `setup`.

    So is a service that does not start: no gate has run, so it is no evidence about any test.
    A gate that may be red only for known failures does not stop those after it. The caller judges it.
    `contained=False` is for a commit that no model has touched. With `alone`, no other suite runs meanwhile.
    """
    async with turn(worktrees.project, alone=alone) as had_company:
        for _ in range(2):
            try:
                async with worktrees.borrow(commit, "gates", contained=contained) as worktree:
                    suite = _Suite(worktrees.project.settings, worktree, commit, commands, on_line)
                    results = await suite.until_red(expected or {}, on_start)
                break
            except SetupFailed as error:
                results = [_failed_setup(error)]
        return [replace(result, had_company=had_company()) for result in results]


async def run_once(
    worktrees: Worktrees, commit: str, commands: Mapping[str, str], timeout_s: float | None, alone: bool = False
) -> list[GateResult]:
    """Run each gate once, red or not. `timeout_s` is for the last; those before it only build what it tests."""
    *earlier, last = commands
    commands = {**commands, last: _EXITS_FIRST.sub(r"\g<0> --maxfail=0", commands[last])}
    async with turn(worktrees.project, alone=alone) as had_company:
        try:
            async with worktrees.borrow(commit, "gates") as worktree:
                suite = _Suite(worktrees.project.settings, worktree, commit, commands)
                results = await suite.prepare(earlier)
                results.append(await suite.run(last, timeout_s, prelude=_RUN_EVERY_TEST))
        except SetupFailed as error:
            results = [_failed_setup(error)]
        return [replace(result, had_company=had_company()) for result in results]


async def run_each(settings: Settings, worktree: Worktree, commit: str) -> AsyncIterator[GateResult]:
    """Every gate once, red or not, on a worktree's files as they are."""
    suite = _Suite(settings, worktree, commit, settings.gate_commands(landing=True))
    for name in settings.gates:
        yield await suite.run(name)


class _Suite:
    """The gates, in one worktree."""

    def __init__(
        self,
        settings: Settings,
        worktree: Worktree,
        commit: str,
        commands: Mapping[str, str],
        on_line: Callable[[str], None] | None = None,
    ) -> None:
        self._settings, self._worktree, self._commit = settings, worktree, commit
        self._commands, self._on_line = commands, on_line

    async def until_red(
        self, expected: Mapping[str, Expected], on_start: Callable[[str], None] | None
    ) -> list[GateResult]:
        results: list[GateResult] = []
        for name in self._commands:
            if on_start:
                on_start(name)
            known = expected.get(name, Expected())
            result = await self._try(name, known, [earlier.name for earlier in results])
            results.append(result)
            if not (result.passed or self._may_be_tolerated(name, result, known)):
                break
        return results

    async def prepare(self, names: list[str]) -> list[GateResult]:
        """Run these gates for what they leave behind."""
        results = []
        for name in names:
            results.append(await self.run(name))
            await self._worktree.mark()
        return results

    async def run(self, name: str, timeout_s: float | None = None, prelude: str = "") -> GateResult:
        command, junit, root = self._commands[name], self._gate(name).junit, self._worktree.path
        before = await asyncio.to_thread(report_stamps, root, junit) if junit else {}
        limit_s = timeout_s or self._settings.limits.gate_timeout_s
        printed = PrintedFailures()

        def hear(line: str) -> None:
            printed.hear(line)
            if self._on_line:
                self._on_line(line)

        done = await self._worktree.run_with_services(prelude + command, limit_s, hear if junit else self._on_line)
        done = replace(done, stdout=without_colour(done.stdout))
        output, advice = self._worktree.explain(command, done)
        if did_not_start(done.code, done.stdout):
            return GateResult("setup", "[services]", False, output, done.seconds, exit_code=done.code)
        if timeout_s and done.code is None:
            output = f"{done.stdout}\n[ended after {timeout_s:g} s]"
        report = Reported(None)
        if junit:
            origin = gate_origin(self._settings, name)
            report = await asyncio.to_thread(read_reports, root, junit, before, origin, printed)
        return GateResult(
            name,
            command,
            passed=done.ok and not any(test.red for test in report.tests or ()),
            output="\n".join(filter(None, [report.log, output])),
            seconds=done.seconds,
            advice=advice,
            exit_code=done.code,
            tests=report.tests,
            flakes=tuple(test.id for test in report.tests or () if test.retried),
            gap=report.gap,
        )

    async def _try(self, name: str, expected: Expected, earlier: list[str]) -> GateResult:
        tolerates = self._gate(name).tolerates
        mark = await self._worktree.mark() if earlier else None
        result, tries = await self.run(name), 1
        while not result.passed and deserves_another_try(result, expected, tries):
            if tolerates and has_only_known_failures(result, expected):
                break
            # What the red run left behind must not be what turns the next green.
            if not await self._worktree.rewind(mark):
                await self._worktree.reset(self._commit)
                await self.prepare(earlier)
                mark = await self._worktree.mark() if earlier else None
            result = combined(result, await self.run(name), keep_passes=tolerates)
            tries += 1
        return result

    def _may_be_tolerated(self, name: str, result: GateResult, expected: Expected) -> bool:
        if result.name != name or not self._gate(name).tolerates:
            return False
        return not result.unexplained if expected.failing is None else has_only_known_failures(result, expected)

    def _gate(self, name: str) -> Gate:
        return self._settings.gate(name) if name in self._settings.gates else Gate(self._commands[name])


def _failed_setup(error: SetupFailed) -> GateResult:
    return GateResult("setup", error.command, False, error.output, error.seconds, advice=error.advice, exit_code=1)
