"""Runs commands in a worktree: contained, and with the network, caches and services that each may have."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from orchestrator.core.concurrency import to_the_end
from orchestrator.core.disk import disk_full, is_full, pausing_when_full
from orchestrator.core.environment import command_env
from orchestrator.core.errors import Paused
from orchestrator.core.output import shortened
from orchestrator.core.secrets.redaction import redact
from orchestrator.core.settings import Project
from orchestrator.core.tooling.build_folders import with_private_builds
from orchestrator.sandbox import process
from orchestrator.sandbox.containment import Access, Sandbox
from orchestrator.sandbox.own_python import interpreter_paths
from orchestrator.sandbox.process import Finished
from orchestrator.workspace.base_hosts import give_up_on
from orchestrator.workspace.checkout import Checkout
from orchestrator.workspace.hints import missing_content
from orchestrator.workspace.services import with_services
from orchestrator.workspace.supplies import Launch, Supplies

T = TypeVar("T")
Use = Literal["edit", "gates", "read"]
# The head and tail of a longer output say what went wrong, and fit in a prompt.
_KEEP_CHARS = 60_000


class HostsDown(Paused):
    """A command with the network failed while hosts that it may use could not be reached."""

    def __init__(self, command: str, output: str, hosts: list[str]) -> None:
        message = redact(f"{', '.join(hosts)} cannot be reached, and `{command}` failed:\n{shortened(output, 2000)}")
        super().__init__(message, "No leaf is at fault. Check the network and your proxy, then run the same command.")
        self.hosts = hosts


class Shell:
    def __init__(self, project: Project, checkout: Checkout, use: Use, sandbox: Sandbox | None) -> None:
        self.path = checkout.path
        self._project, self._checkout, self._use, self._sandbox = project, checkout, use, sandbox
        self._setup = () if use == "read" else project.settings.workspace.setup
        self._supplies: Supplies | None = None
        """For the commit that is checked out, if commands are contained."""

    async def run(
        self,
        command: str,
        timeout_s: float,
        on_line: Callable[[str], None] | None = None,
        *,
        setup: bool = False,
        by_model: bool = False,
    ) -> Finished:
        """Run a shell command, contained. Its stderr is merged into its stdout.

        `setup` gives a command of the user's the network. If it fails while a host is down, this raises `HostsDown`.
        One that is written `by_model` is never tried on the base, where it could reach any host. Nor does it wait for
        a host that has never answered.
        """
        if not (setup and self._supplies):
            return await self._start(self._launch(command, setup=setup), timeout_s, on_line)
        supplies, to_study = self._supplies, None if by_model or command in self._setup else command
        if to_study:
            await supplies.study_base(to_study)
        done = await self._start(self._launch(command, setup=True), timeout_s, on_line)
        if not done.ok and done.traffic.refused:
            # The leaf may not have asked for it: a registry can move its files, which the base's warm cache hides.
            await supplies.study_base(to_study, done.traffic.refused)
            if await self._blocking(lambda: supplies.would_let_through(done.traffic.refused, self._env())):
                done = await self._start(self._launch(command, setup=True), timeout_s, on_line)
        down = await self._blocking(lambda: supplies.hosts_down(done.traffic, passed=done.ok))
        if done.ok or not down or (by_model and await self._blocking(lambda: give_up_on(self._project, down))):
            return done
        raise HostsDown(command, done.stdout, down)

    async def lacks_network(self, command: str, timeout_s: float) -> bool:
        """Whether a command that has failed on a leaf's commit wants only the hosts that set-up may reach there.

        It is tried with those. With no set-up, nothing has them yet, and we only see what it asks for.
        """
        supplies = self._supplies
        if not supplies or self._project.settings.workspace.network or await self._blocking(lambda: supplies.on_base):
            return False
        env, own = self._env(), self._own_access(setup=False)
        done = await self._start(supplies.launch(command, env, own, setup=True, closed=not self._setup), timeout_s)
        if self._setup:
            return done.ok and bool(done.traffic.reached)
        return await self._blocking(lambda: supplies.would_let_through(done.traffic.refused, env))

    async def run_with_services(
        self, command: str, timeout_s: float, on_line: Callable[[str], None] | None = None, *, needed: bool = True
    ) -> Finished:
        """Run a shell command beside fresh `[services]`. Unless they are `needed`, it runs even if one is broken."""
        if not self._project.settings.services:
            return await self.run(command, timeout_s, on_line)
        contained = self._sandbox is not None
        async with with_services(self._project, command, timeout_s, contained=contained, needed=needed) as served:
            return await self.run(served, timeout_s, on_line)

    def explain(self, command: str, done: Finished, *, setup: bool = False) -> tuple[str, str]:
        """A command's output, which tells of a timeout, and advice if the worktree or the sandbox seems at fault."""
        output = done.stdout
        if done.code is None:
            output += f"\n[ended after {self._project.settings.limits.gate_timeout_s:g} s: `[limits] gate_timeout_s`]"
        if done.ok:
            return output, ""
        lack = missing_content(self._checkout, f"{command}\n{output}")
        advice = [lack or (self._sandbox.advice(command, output, setup=setup) if self._sandbox else "")]
        if setup and self._supplies:
            advice.append(self._supplies.advice(done.traffic))
        return output, " ".join(filter(None, advice))

    async def _start(
        self,
        launching: AbstractAsyncContextManager[Launch],
        timeout_s: float,
        on_line: Callable[[str], None] | None = None,
    ) -> Finished:
        try:
            async with launching as launch:
                done = await process.run(
                    launch.argv,
                    cwd=self.path,
                    env=launch.env,
                    timeout_s=timeout_s,
                    merge=True,
                    keep_chars=_KEEP_CHARS,
                    on_line=on_line,
                    pass_fds=launch.pass_fds,
                )
        except (OSError, ValueError) as error:
            return Finished(126, f"cannot start the command: {error}", "", 0.0)
        if not done.ok and is_full(self.path.parent):
            raise disk_full(self.path)
        return replace(done, traffic=launch.traffic)

    def _env(self) -> Mapping[str, str]:
        withheld = self._sandbox.withheld if self._sandbox else ()
        env = {name: value for name, value in command_env(self._project, self.path).items() if name not in withheld}
        return with_private_builds(env, self.path, self._checkout.files)

    def _launch(self, command: str, *, setup: bool) -> AbstractAsyncContextManager[Launch]:
        argv, env = ["/bin/sh", "-c", command], self._env()
        if self._supplies:
            return self._supplies.launch(command, env, self._own_access(setup=setup), setup=setup)
        if self._sandbox:
            argv = self._sandbox.argv(command, self.path, self._own_access(setup=setup), setup=False)
        return nullcontext(Launch(argv, env))

    def _own_access(self, *, setup: bool) -> dict[Path, Access]:
        own: dict[Path, Access] = {self.path: "read" if self._use == "read" else "write"}
        inner = list(self._checkout.nested())
        own |= {checkout.objects: "read" for checkout in (self._checkout, *inner)}
        if self._project.settings.services:
            own |= dict.fromkeys(interpreter_paths(), "read")
        if self._use == "edit" and not setup:
            # An agent program may run git here outside our sandbox, and would obey what a command wrote.
            repositories = [checkout.path / ".git" for checkout in (self._checkout, *inner)]
            # Binding a path that a command has turned into a link would show where that leads.
            own |= {path: "read" for path in repositories if path.resolve() == path}
        return own

    async def _blocking(self, action: Callable[[], T]) -> T:
        with pausing_when_full(self.path):
            return await to_the_end(action)
