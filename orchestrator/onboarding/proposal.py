"""The set-up, gates and `[after_edit]` to propose for a repository: CI's checks, else its stacks' usual ones."""

import itertools
import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from shutil import which

from orchestrator.core.settings import AfterEdit, Gate, Service
from orchestrator.onboarding import shell, tools
from orchestrator.onboarding.checks import USES_CI_VALUE, ci_commands, identity, is_covered, left_out
from orchestrator.onboarding.expansion import Expander
from orchestrator.onboarding.node import LOCKS, Node
from orchestrator.onboarding.python import Python, is_python_project
from orchestrator.onboarding.services import PORTS, service_for, what_to_install
from orchestrator.onboarding.shell import Container, ShellCommand
from orchestrator.onboarding.stacks import Go, Make, Rust, Stack, in_folder, other_tests
from orchestrator.onboarding.tools import tool_of

_STACKS = {"python": Python, "node": Node, "go": Go, "rust": Rust}
_MANIFESTS = {"node": "package.json", "go": "go.mod", "rust": "Cargo.toml"}
_MIGRATES = re.compile(r"(?<![\w-])migrate(?![\w-])|alembic upgrade")
_NAMES_A_SERVICE = re.compile(r"^(PG|DB_)|postgres|redis|database", re.I)

# By default jest-junit names no test's file, and leaves out a file that cannot load.
_JEST_JUNIT = (
    "JEST_JUNIT_CLASSNAME='{filepath}'",
    "JEST_JUNIT_TITLE='{classname} > {title}'",
    "JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true",
)


@dataclass
class ProposedSettings:
    setup: list[str] = field(default_factory=list)
    caches: list[str] = field(default_factory=list)
    gates: dict[str, Gate] = field(default_factory=dict)
    after_edit: dict[str, AfterEdit] = field(default_factory=dict)
    services: dict[str, Service] = field(default_factory=dict)
    proof_gate: str | None = None
    doubts: list[str] = field(default_factory=list)
    is_tried: bool = False
    left_out: list[str] = field(default_factory=list)
    """What CI runs that no gate does, and why."""


def propose(root: Path, files: Sequence[str]) -> ProposedSettings:
    """`files` are the tracked ones."""
    stacks = _Stacks(root, files)
    in_ci = ci_commands(root, files)
    migrations = [item for item in in_ci if item.containers and _migrates(item) and not item.obstacle]
    in_ci = [stacks.judged(command) for command in in_ci if command not in migrations]
    checks = _distinct(in_ci)
    usual = _usual_checks(stacks, Expander(root, files), in_ci)
    checks += [check for check in usual if not check.obstacle]

    proposal = ProposedSettings(left_out=left_out(in_ci, checks))
    proposal.doubts += [f"`{check.text}` is no gate: {check.obstacle}." for check in usual if check.obstacle]
    if ".gitmodules" in files:
        proposal.setup.append("git submodule update --init --recursive")
    used = list(dict.fromkeys([*stacks.at_root, *map(stacks.of, checks)]))
    for stack in used:
        own = [check for check in checks if stacks.of(check) is stack]
        stack.provide(own, [command for command in in_ci if _installs_for(command, own)])
        proposal.setup += [in_folder(stack.folder, line) for line in stack.setup()]
        proposal.caches += [cache for cache in stack.cache if cache not in proposal.caches]
        if lock := stack.lock():
            proposal.after_edit[_unused(proposal.after_edit, "lock", f"{stack.name}-lock")] = lock
    several = len({stacks.of(check).name for check in checks} & _STACKS.keys()) > 1
    tests = []
    for check in checks:
        stack, tool = stacks.of(check), tool_of(check)
        prefix = f"{stack.name}-" if several else ""
        names = [tool.kind, tool.program] if tool else [check.label or check.program]
        name = _unused(proposal.gates, *(prefix + re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") for name in names))
        first = ""
        if _is_test(check):
            tests.append(name)
            # Each gate gets an empty database.
            own = [item for item in migrations if item.source == check.source and item.folder == check.folder]
            first = "".join(f"{stack.start(item)} && " for item in own)
        proposal.gates[name] = _gate(stack, check, name, first)
        if any(tools.is_install(part) for part in check.parts):
            proposal.doubts.append(f"`{check.text}` installs packages, and gates have no network: do that in `setup`.")
        if tool and tool.kind == "format":
            formatter = replace(check, words=tools.formatting(tool, check.words), script="")
            proposal.after_edit[name] = AfterEdit(in_folder(check.folder, stack.start(formatter)))
    if not tests and (other := other_tests(root)):
        setup, caches, gate = other
        tests.append(_unused(proposal.gates, "test"))
        proposal.setup += setup
        proposal.caches += caches
        proposal.gates[tests[0]] = gate
    if not tests:
        proposal.doubts.append("No command that runs the tests was found.")
    proposal.proof_gate = next((name for name in tests if not proposal.gates[name].junit), None)
    is_guess = tests and not any(check.source for check in checks if _is_test(check))
    if is_guess:
        proposal.doubts.append(f"`{tests[0]}` is the usual command for such a project, and may not be CI's.")
    # Where we could not read CI's test command, ours needs the servers that CI starts for it.
    _add_services(proposal, [*checks, *in_ci] if is_guess else checks)
    return proposal


class _Stacks:
    """Finds the stack that a command belongs to."""

    def __init__(self, root: Path, files: Sequence[str]) -> None:
        self._root, self._files = root, files
        self._made: dict[tuple[str, str], Stack] = {}
        self.at_root = [self._stack(name, ".") for name in _STACKS if self._has_project(name, ".")]
        self.make, self._other = Make(root), Stack(root)

    def of(self, command: ShellCommand) -> Stack:
        tool = tool_of(command)
        name = "node" if command.in_package else tool.stack if tool else ""
        python = [stack for stack in self.at_root if isinstance(stack, Python)]
        if name == "python" and python and python[0].is_workspace:
            return python[0]
        if not name:
            # A script or a target may well start Python's tools.
            return next(iter(python), self.make if command.program == "make" else self._other)
        folders = [command.folder, *(parent.as_posix() for parent in Path(command.folder).parents)]
        projects = [folder for folder in folders if self._has_project(name, folder)]
        if name == "node":
            # The packages of a workspace are installed from the folder that has the lock file.
            locked = [folder for folder in projects if any((self._root / folder / lock).exists() for lock in LOCKS)]
            projects = locked or projects
        if projects or name == "python":
            return self._stack(name, next(iter(projects), "."))
        return self._other

    def judged(self, command: ShellCommand) -> ShellCommand:
        """The command, with the reason if it cannot be a gate."""
        if command.obstacle or tools.is_chore(command):
            return command
        stack, tool = self.of(command), tool_of(command)
        if tool and stack is self._other:
            return command.blocked(f"there is no {_MANIFESTS[tool.stack]} to install it from")
        if not (tool or self._is_own_check(command)):
            return command.blocked("it is no check that `init` knows how to set up")
        return command.blocked(stack.obstacle(command))

    def _is_own_check(self, command: ShellCommand) -> bool:
        """Whether it is a script or target of the repository, named as a check."""
        if command.in_package:
            return tools.is_named_as_check(command.label)
        if command.program == "make":
            # Beside a stack that we know, a target with none of its tools needs something that we do not install.
            return any(map(tools.is_named_as_check, command.words)) or (command.words == ("make",) and not self.at_root)
        script = command.words[1:2] if re.fullmatch(r"(ba)?sh|python3?", command.program) else command.words[:1]
        path = posixpath.normpath(f"{command.folder}/{shell.unquoted(''.join(script))}")
        return path in self._files and path != "setup.py" and any(map(tools.is_named_as_check, [path, *command.words]))

    def _has_project(self, name: str, folder: str) -> bool:
        path = self._root / folder
        if name != "python":
            return (path / _MANIFESTS[name]).exists()
        return (
            is_python_project(path)
            if folder == "."
            else any(map(Path.exists, [path / "pyproject.toml", path / "setup.py", path / "requirements.txt"]))
        )

    def _stack(self, name: str, folder: str) -> Stack:
        if (name, folder) not in self._made:
            self._made[name, folder] = _STACKS[name](self._root, folder)
        return self._made[name, folder]


def _add_services(proposal: ProposedSettings, checks: Sequence[ShellCommand]) -> None:
    """A port has one service, which is the first job's."""
    taken: dict[int, Container] = {}
    for check, container in [(one, container) for one in checks for container in one.containers]:
        if container.image not in PORTS or taken.setdefault(container.port, container)[1:] != container[1:]:
            proposal.doubts.append(f"CI also starts the service `{container.name}`, and no gate gets it.")
            continue
        pairs = (item.split("=", 1) for item in check.env if _NAMES_A_SERVICE.search(item) and "$" not in item)
        service = service_for(container, {name: shell.unquoted(value) for name, value in pairs})
        proposal.services.setdefault(taken[container.port].name, service)
        if package := what_to_install(container):
            proposal.doubts.append(f"Install the package `{package}`, which the service `{container.name}` needs.")


def _distinct(commands: Sequence[ShellCommand]) -> list[ShellCommand]:
    """The checks that can be gates. Of the jobs that run one tool on the same paths, the first speaks for all."""
    checks: list[ShellCommand] = []
    for command in commands:
        if command.obstacle or tools.is_chore(command):
            continue
        alike = [check for check in checks if identity(check) == identity(command)]
        # A job may use one tool for two things, but options alone tell only the rows of a matrix apart.
        is_second_use = all(check.source == command.source and _targets(check) != _targets(command) for check in alike)
        if not is_covered(command, checks) or (alike and is_second_use):
            checks.append(command)
    return checks


def _targets(command: ShellCommand) -> list[str]:
    return [word for word in command.words[1:] if not word.startswith("-")]


def _usual_checks(stacks: _Stacks, expander: Expander, in_ci: Sequence[ShellCommand]) -> list[ShellCommand]:
    """For each stack whose tests CI does not show. A tool that CI runs is left to CI's own command."""
    # Such a check is no gate as CI words it, but nothing forbids its usual form.
    unreadable = (shell.IN_CONDITION, USES_CI_VALUE)
    shown = [command for command in in_ci if not tools.is_chore(command) and command.obstacle not in unreadable]
    found = []
    for stack in stacks.at_root:
        if not any(_is_test(command) and stacks.of(command) is stack for command in shown):
            usual = expander.expand(ShellCommand(tuple(line.split())) for line in stack.usual_checks())
            judged = [stacks.judged(command) for command in usual if not tools.publishes(command)]
            found += [command for command in _distinct(judged) if not is_covered(command, shown)]
    # What a Makefile needs cannot be told, so it speaks only where nothing else names a test.
    if not any(map(_is_test, [*shown, *found])):
        targets = [ShellCommand(tuple(line.split()), label=line.split()[1]) for line in stacks.make.usual_checks()]
        gated = {command.text for command in shown}
        for target in (target for target in targets if target.text not in gated):
            parts = tuple(inner for part in expander.expand([target]) for inner in part.parts or [part])
            if not (any(map(tools.publishes, parts)) or tools.checks_nothing(replace(target, parts=parts))):
                found.append(replace(target, parts=parts, obstacle=_missing_linter(target, parts)))
    return found


def _missing_linter(target: ShellCommand, parts: Sequence[ShellCommand]) -> str:
    """Set-up installs only the tools that we know. Tests stay a gate regardless, and `doctor` names what they lack."""
    programs = [part.words[0] for part in parts if not (tool_of(part) or tools.is_chore(part) or part.in_package)]
    missing = [name for name in programs if re.fullmatch(r"\w[\w+-]*", name) and not which(name)]
    return f"{missing[0]} is not installed" if missing and target.label == "lint" else ""


def _is_test(command: ShellCommand) -> bool:
    if tool := tool_of(command):
        return tool.kind == "test"
    is_script = command.in_package or bool(command.parts) or not command.obstacle
    is_named_so = is_script and re.search(r"(?<!la)test", f"{command.label} {command.text}")
    return bool(is_named_so) or any(_is_test(part) for part in command.parts if part.parts or tool_of(part))


def _migrates(command: ShellCommand) -> bool:
    return not _is_test(command) and any(_MIGRATES.search(part.text) for part in (command, *command.parts))


def _installs_for(command: ShellCommand, checks: Sequence[ShellCommand]) -> bool:
    """Whether CI installs this on its way to one of the checks."""
    on_the_way = any(check.source[: len(command.source)] == command.source for check in checks)
    return on_the_way and tools.is_install(command) and not command.obstacle


def _gate(stack: Stack, check: ShellCommand, name: str, first: str) -> Gate:
    tool = tool_of(check)
    if not tool:
        return Gate(in_folder(check.folder, first + stack.start(check)))
    words, report = tools.reporting(tool, tools.checking(tool, check.words), f"junit-{name}.xml")
    if isinstance(stack, Node) and tool.name == "jest" and stack.installs("jest-junit", check.folder):
        words, report = (*words, "--reporters=default", "--reporters=jest-junit"), f"junit-{name}.xml"
        check = replace(check, env=(*check.env, f"JEST_JUNIT_OUTPUT_FILE={report}", *_JEST_JUNIT))
    if isinstance(stack, Node) and check.script and words[: len(check.words)] == check.words:
        line = stack.start_script(check, *words[len(check.words) :])
    else:
        line = stack.start(replace(check, words=words, script=""))
    junit = posixpath.normpath(f"{check.folder}/{report}") if report else None
    return Gate(in_folder(check.folder, first + line), junit=junit)


def _unused(taken: Collection[str], *names: str) -> str:
    numbered = (f"{names[-1]}-{number}" for number in itertools.count(2))
    # `setup` is the name under which a failed set-up is shown.
    return next(name for name in itertools.chain(names, numbered) if name not in taken and name != "setup")
