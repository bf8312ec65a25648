"""What a contained worktree gets from outside: package caches, and the hosts that its set-up may reach.

A commit of the base is the user's own. Its set-up may reach any host, and it fills the caches for everybody. Any other
commit may reach only the hosts that the base has shown, and what it puts in a cache stays in its worktree.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from orchestrator.core.settings import Project
from orchestrator.core.tooling.hosts import endpoint_of, is_allowed, patterns_of
from orchestrator.sandbox.bubblewrap import can_overlay
from orchestrator.sandbox.containment import Access, Sandbox
from orchestrator.sandbox.doors import open_door
from orchestrator.sandbox.opening import Opening
from orchestrator.sandbox.proxy import Proxy
from orchestrator.sandbox.traffic import Traffic
from orchestrator.workspace.base_hosts import base_of, cool_unexplained_caches, known_hosts, note_answers, note_hosts
from orchestrator.workspace.cache_layers import LayeredCaches
from orchestrator.workspace.caches import Caches, CopiedCaches
from orchestrator.workspace.checkout import Checkout
from orchestrator.workspace.installed import Installed, is_only_packages
from orchestrator.workspace.registries import mirrors_in, public_registries
from orchestrator.workspace.setup_cache import GIT, SetupCache, key_of, words_in

StudyBase = Callable[[str, str | None, tuple[str, ...]], Awaitable[None]]
"""Sets up a commit of the base, and runs a command there if one is given, so that their hosts are known.

Given hosts that were refused, it does so anew, with empty caches.
"""


@dataclass
class Launch:
    """How to start one command."""

    argv: list[str]
    env: Mapping[str, str]
    pass_fds: tuple[int, ...] = ()
    traffic: Traffic = field(default_factory=Traffic)
    """Known once the command has ended."""


class Supplies:
    """For a checkout, at the commit that it has now. Methods that are not `async` block."""

    def __init__(self, project: Project, checkout: Checkout, sandbox: Sandbox, study: StudyBase | None) -> None:
        """With no `study`, set-up is not the user's own, and is never run on the base."""
        self._project, self._checkout, self._sandbox, self._study = project, checkout, sandbox, study
        self._settings = project.settings.workspace
        self._is_srt = Path(sandbox.program).name == "srt"
        self._caches: Caches = CopiedCaches(project, checkout.notes)
        self._installed: Installed | None = None
        if self._settings.caches and not self._is_srt and can_overlay(sandbox.program, checkout.notes.parent):
            self._caches = layers = LayeredCaches(project, checkout.notes)
            self._installed = Installed(project, checkout.path, layers)

    @cached_property
    def _base(self) -> str | None:
        return base_of(self._project, self._checkout.git, self._checkout.commit)

    @property
    def on_base(self) -> bool:
        return self._base == self._checkout.commit

    def still_hold(self) -> bool:
        """Put the caches back as set-up left them. False if set-up must run again."""
        if self._settings.setup and known_hosts(self._project) is None and self._base:
            return False
        return not self._settings.caches or self._caches.put_back()

    async def study_base(self, command: str | None = None, refused: tuple[str, ...] = ()) -> None:
        """See that the base has shown its hosts: those of set-up, and of a command if one is given."""
        if not (self._study and (command or self._settings.setup)):
            return
        if (base := await asyncio.to_thread(lambda: self._base)) and not self.on_base:
            await self._study(base, command, refused)

    def is_set_up_as_the_base(self, inputs: list[str]) -> bool:
        """Whether this is a leaf's commit that changes nothing on which a set-up with these inputs depends."""
        if not (self._study and self._base) or self.on_base or GIT in inputs:
            return False
        ours, theirs = self._checkout.files, self._checkout.git.entries(self._base)
        # Set-up may have looked for a deleted file, which leaves no trace.
        if theirs.keys() - ours.keys():
            return False
        setup, words = self._settings.setup, words_in(self._checkout.path, inputs)
        return key_of(ours, setup, inputs, words, None) == key_of(theirs, setup, inputs, words, None)

    def would_let_through(self, hosts: Iterable[str], env: Mapping[str, str]) -> bool:
        """Whether set-up on a leaf's commit may now reach one of these."""
        allowed = self._allowed(env) or set()
        return any(is_allowed(endpoint_of(f"https://{host}"), allowed) for host in hosts)

    def hosts_down(self, traffic: Traffic, *, passed: bool) -> list[str]:
        """Those whose silence may be an outage. A host that has always been dead explains no failure."""
        if not (traffic.reached or traffic.unreachable):
            return []
        dead = note_answers(self._project, traffic, base_passed=passed and self.on_base)
        return [host for host in traffic.unreachable if host not in dead]

    def copy_setup(self, fits: Callable[[SetupCache], bool]) -> SetupCache | None:
        """Give the worktree what the base's set-up made, if that `fits` it. Set-up then need not run."""
        if self._installed and known_hosts(self._project) is not None:
            return self._installed.take(fits)
        return None

    def begin_from_base(self, key: Callable[[Mapping[str, str], list[str], list[str]], str]) -> SetupCache | None:
        """Copy the base's packages if the leaf only adds files to folders that set-up lists. Set-up still runs."""

        def fits(setup: SetupCache) -> bool:
            files_read = [path for path in setup.inputs if not path.endswith("/")]
            if not (self._base and setup.made and is_only_packages(setup) and self.is_set_up_as_the_base(files_read)):
                return False
            return setup.key == key(self._checkout.git.entries(self._base), setup.inputs, setup.words)

        return self.copy_setup(fits) if self._installed and self._installed.can_carry_on else None

    def before_setup(self, *, cold: bool) -> None:
        cool_unexplained_caches(self._project)
        if self._settings.caches:
            self._caches.start_afresh(cold=cold)

    def after_setup(self) -> None:
        if self._settings.caches:
            self._caches.settle()
            if self.on_base:
                note_hosts(self._project, ())
                self._caches.share_setup()

    def offer_setup(self, setup: SetupCache) -> None:
        """Call it straight after set-up."""
        if self._installed and self.on_base:
            self._installed.keep(setup)

    def share_caches(self) -> None:
        """Call it only if nothing but the user's own commands has run here."""
        if self._settings.caches and self._caches.has_news() and self.on_base:
            note_hosts(self._project, ())
            self._caches.share()

    @asynccontextmanager
    async def launch(
        self, command: str, env: Mapping[str, str], own: Mapping[Path, Access], *, setup: bool, closed: bool = False
    ) -> AsyncIterator[Launch]:
        """`setup` is for a command of the user's that has the network. A `closed` proxy only notes what is asked."""
        with self._caches.mounts() as mounts:
            path, opening = self._checkout.path, Opening(self._settings.network, mounts)
            env = {**env, **self._caches.variables(mounted=not self._is_srt)}
            if not setup or self._settings.network:
                launch = Launch(self._sandbox.argv(command, path, own, setup=setup, opening=opening), env)
                yield launch
            else:
                proxy = Proxy(() if closed else await asyncio.to_thread(self._allowed, env))
                async with open_door(proxy, command, bridged=self._is_srt) as door:
                    readable: dict[Path, Access] = dict.fromkeys(door.readable, "read")
                    opening = replace(opening, proxy_port=door.proxy_port)
                    argv = self._sandbox.argv(door.command, path, readable | dict(own), setup=setup, opening=opening)
                    launch = Launch(argv, env, door.pass_fds)
                    yield launch
                launch.traffic = proxy.traffic
        if setup and await asyncio.to_thread(lambda: self.on_base):
            await asyncio.to_thread(note_hosts, self._project, launch.traffic.reached + launch.traffic.unreachable)

    def advice(self, traffic: Traffic) -> str:
        """For a failed command that has the network."""
        if traffic.refused:
            return (
                f"It was not let through to {', '.join(traffic.refused)}. Before review, only the base's own hosts "
                "are open. Do without, or have a person add the host to `[workspace] hosts`."
            )
        if self.on_base and not (self._settings.network or traffic.reached):
            return (
                "It called no host through `HTTP_PROXY`, its only way out of the sandbox. "
                "A program that ignores that variable, such as `ssh`, needs `[workspace] network = true`."
            )
        return ""

    def _allowed(self, env: Mapping[str, str]) -> set[str] | None:
        if self.on_base:
            return None
        allowed = {pattern for entry in self._settings.hosts for pattern in patterns_of(entry)}
        allowed |= mirrors_in(env) | (known_hosts(self._project) or set())
        if self._base:
            allowed |= public_registries(self._checkout.git.files(self._base))
        return allowed
