"""One lent worktree: it holds its commit's files, what set-up makes of them, and nothing else."""

import asyncio
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator.core.disk import remove
from orchestrator.core.errors import SetupFault, StepFailed
from orchestrator.core.output import shortened
from orchestrator.core.secrets.redaction import redact
from orchestrator.core.settings import Project
from orchestrator.sandbox.containment import Sandbox
from orchestrator.sandbox.traffic import Traffic
from orchestrator.workspace.checkout import Checkout
from orchestrator.workspace.copies import copy_into, files_to_copy
from orchestrator.workspace.edits import Edits, collect
from orchestrator.workspace.leftovers import Stamps, leftovers, sweep
from orchestrator.workspace.setup_cache import GIT, AccessWatch, SetupCache, key_of, words_in
from orchestrator.workspace.shell import Shell, Use
from orchestrator.workspace.supplies import StudyBase, Supplies


class SetupFailed(StepFailed):
    """A command of `[workspace] setup` failed."""

    def __init__(self, command: str, output: str, seconds: float, advice: str, traffic: Traffic) -> None:
        message = redact(f"the set-up command `{command}` failed:\n{shortened(output, 4000)}")
        super().__init__(message, advice or "Check `[workspace] setup`.")
        self.command, self.output, self.seconds, self.advice = command, output, seconds, advice
        self.traffic = traffic


class Worktree(Shell):
    def __init__(
        self, project: Project, checkout: Checkout, use: Use, sandbox: Sandbox | None, study: StudyBase | None
    ) -> None:
        super().__init__(project, checkout, use, sandbox)
        self.found_dirty = False
        self._cache_file = checkout.notes / "warmth.json"
        self._cache = SetupCache()
        self._study = study
        self._looking = asyncio.Lock()
        self._looks_begun = 0
        self._last_look: tuple[int, list[str]] = (0, [])
        """Its number, and the changes that it found."""

    async def reset(self, commit: str, *, mending: bool = True) -> None:
        """Put the files as a commit has them. An editor that is `mending` gets them even if set-up fails there."""
        if await self._blocking(lambda: self._check_out(commit)):
            return
        with suppress(*([SetupFailed] if mending and self._use == "edit" else [])):
            await self._set_up()

    async def capture(self, named: Collection[str] = ()) -> str:
        """The tree of the files as they are. Of those that are ignored or made by set-up, it has only the `named`."""
        return (await self.edits(named)).tree

    async def edits(self, named: Collection[str]) -> Edits:
        """The same tree, with an account of the edits that it lacks. `named` holds paths and globs."""
        settings = self._project.settings
        reports = [report for name in settings.gates if (report := settings.gate(name).junit)]
        return await self._blocking(lambda: collect(self._checkout, self._cache.made, self._copies(), named, reports))

    async def dirty(self) -> list[str]:
        """The changed paths, by a look that began after this call. Readers who finish together share one."""
        begun_before = self._looks_begun
        async with self._looking:
            if self._last_look[0] <= begun_before:
                self._looks_begun += 1
                changed = sorted(await self._blocking(lambda: self._checkout.changes(self._cache.made)))
                self._last_look = self._looks_begun, changed
                self.found_dirty |= bool(changed)
            return list(self._last_look[1])

    async def mark(self) -> Stamps:
        """Put the tracked files back, and note the others for `rewind`."""
        await self._blocking(self._checkout.restore)
        return await self._blocking(self._leftovers)

    async def rewind(self, mark: Stamps | None) -> bool:
        """Go back to a mark, or to the last reset. False if a file from before it has changed, so that we cannot."""
        spare = self._cache.made if mark is None else mark
        return await self._blocking(lambda: self._tidy(spare))

    async def set_up_cold(self) -> None:
        """Run set-up again, with empty caches, so that it shows every host that it needs."""
        await self._blocking(self._forget_setup)
        await self._set_up(cold=True)

    async def share_caches(self) -> None:
        """On a commit of the base, let every worktree have what the user's commands have cached here."""
        if self._supplies:
            await self._blocking(self._supplies.share_caches)

    def _check_out(self, commit: str) -> bool:
        """Returns whether the last set-up still holds. If not, nothing of it is left."""
        self._checkout.aim(commit)
        if self._sandbox and self._use != "read":
            self._supplies = Supplies(self._project, self._checkout, self._sandbox, self._study)
        self._cache = cache = SetupCache.load(self._cache_file)
        fits = self._fits(cache) or not (self._setup or self._copies() or cache.made)
        if fits and (not self._supplies or self._supplies.still_hold()) and self._tidy(cache.made):
            return True
        self._forget_setup()
        return False

    def _forget_setup(self) -> None:
        self._cache = SetupCache()
        remove(self._cache_file)
        remove(self.path / ".git")
        self._tidy({})

    def _leftovers(self) -> Stamps:
        return leftovers(self.path, self._checkout.tracked, contained=self._checkout.is_contained)

    def _tidy(self, spare: Stamps) -> bool:
        intact = sweep(self.path, self._checkout.tracked, spare, contained=self._checkout.is_contained)
        self._checkout.restore()
        self._checkout.renew_repository()
        return intact

    async def _set_up(self, *, cold: bool = False) -> None:
        if self._supplies:
            await self._supplies.study_base()
        if self._supplies and not cold:
            if copied := await self._blocking(partial(self._supplies.copy_setup, self._fits)):
                await self._blocking(lambda: self._note(copied))
                return
            if begun := await self._blocking(partial(self._supplies.begin_from_base, self._key)):
                with suppress(SetupFailed):
                    # An install that finds its work done reads less than it depends on.
                    await self._run_setup(also_read=begun.inputs)
                    return
                await self._blocking(self._forget_setup)
        await self._run_setup(cold=cold)

    async def _run_setup(self, *, cold: bool = False, also_read: Sequence[str] = ()) -> None:
        if self._supplies:
            await self._blocking(partial(self._supplies.before_setup, cold=cold))
        await self._blocking(lambda: copy_into(self.path, self._copies()))
        watch = await self._blocking(lambda: AccessWatch(self.path, self._checkout.files if self._setup else {}))
        for command in self._setup:
            with watch.during(command):
                done = await self.run(command, self._project.settings.limits.gate_timeout_s, setup=True)
            if not done.ok:
                is_unasked = await self._blocking(partial(self._was_refused_unasked, done.traffic, watch))
                await self._blocking(lambda: self._settle(None))
                if is_unasked:
                    raise _unasked(command, done.stdout, done.traffic.refused)
                output, advice = self.explain(command, done, setup=True)
                raise SetupFailed(command, output, done.seconds, advice, done.traffic)
        if self._supplies:
            await self._blocking(self._supplies.after_setup)
        await self._blocking(lambda: self._settle(sorted({*watch.inputs(), *also_read})))
        if self._supplies:
            await self._blocking(partial(self._supplies.offer_setup, self._cache))

    def _was_refused_unasked(self, traffic: Traffic, watch: AccessWatch) -> bool:
        """A registry may send each download to another host, so the base never shows the one that a leaf meets."""
        return bool(traffic.refused and self._supplies and self._supplies.is_set_up_as_the_base(watch.inputs()))

    def _settle(self, inputs: list[str] | None) -> None:
        """Undo what set-up did to tracked files, and note what it made."""
        if self._setup:
            self._checkout.refresh()
            self._checkout.restore()
            self._checkout.renew_repository()
        if inputs is None:
            self._note(SetupCache())
        else:
            words = words_in(self.path, inputs)
            self._note(SetupCache({}, inputs, self._key(self._checkout.files, inputs, words), words))

    def _note(self, setup: SetupCache) -> None:
        # A copy is never committed, even if set-up has moved it away for now.
        made = dict.fromkeys(self._copies(), "") | self._leftovers()
        self._cache = replace(setup, made=made)
        self._cache.save(self._cache_file)

    def _fits(self, setup: SetupCache) -> bool:
        return setup.key == self._key(self._checkout.files, setup.inputs, setup.words)

    def _key(self, files: Mapping[str, str], inputs: list[str], words: list[str]) -> str:
        checkout, settings = self._checkout, self._project.settings.workspace
        copies = [(name, source.stat().st_ctime_ns) for name, source in self._copies().items()]
        variables = [os.environ.get(name) for name in ("PATH", *settings.pass_env)]
        history = [checkout.commit, checkout.git.refs("refs/tags/")] if GIT in inputs else None
        # What model-written code made inside the sandbox must never be run outside it.
        sandbox = self._sandbox and self._sandbox.program
        conditions = [copies, sandbox, settings, variables, history, sorted(checkout.submodules)]
        return key_of(files, self._setup, inputs, words, conditions)

    def _copies(self) -> dict[str, Path]:
        return {} if self._use == "read" else files_to_copy(self._project, self._checkout.tracked)


def _unasked(command: str, output: str, hosts: tuple[str, ...]) -> SetupFault:
    message = f"`{command}` was not let through to {', '.join(hosts)}, and failed:\n{shortened(output, 2000)}"
    hint = "No leaf asked for that: set-up is as on the base. If you trust the host, add it to `[workspace] hosts`."
    return SetupFault(redact(message), hint)
