"""A Python project, under uv, Poetry or plain pip. Its set-up installs every tool that a gate runs."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from orchestrator.core.settings import AfterEdit
from orchestrator.onboarding.shell import ShellCommand, unquoted, values
from orchestrator.onboarding.sources import document, listed, mapping, text
from orchestrator.onboarding.stacks import Stack
from orchestrator.onboarding.tools import tool_of

_USUAL_GROUPS = ("dev", "test", "tests", "testing")
_PACKAGES = {"lint-imports": "import-linter"}
_NOT_A_MODULE = ("lint-imports", "codespell")
# CI installs these to drive or report its checks, and no gate runs them.
_DRIVERS = re.compile(r"pip|wheel|uv|poetry|pdm|hatch|tox(-.*)?|nox(-.*)?|pre-commit(-.*)?|codecov|coveralls|twine")
# The options of `pip install` that take a value.
_PIP_VALUED = (
    *("-r", "--requirement", "-c", "--constraint", "--group", "--python", "-p", "-i", "--index-url", "-f"),
    *("--extra-index-url", "--find-links", "--upgrade-strategy", "--only-binary", "--no-binary"),
)
# Given a folder, these check .venv with the rest. Each is listed with the files that it reads.
_ENTERS_VENV = dict.fromkeys(("flake8", "pycodestyle", "pyflakes", "bandit", "vulture"), "*.py") | {
    "yamllint": "*.y*ml"
}


def is_python_project(path: Path) -> bool:
    signs = ["pyproject.toml", "setup.py", "pytest.ini"]
    if not any(path.glob("*[Mm]akefile")):
        signs += ["test_*.py", "test*/test_*.py"]
    return bool(_requirement_files(path)) or any(any(path.glob(sign)) for sign in signs)


class Python(Stack):
    name = "python"

    def __init__(self, root: Path, folder: str = ".") -> None:
        super().__init__(root, folder)
        self._config = document(self.path / "pyproject.toml")
        self._tools = mapping(self._config, "tool")
        self._all_extras = mapping(self._config, "project", "optional-dependencies")
        self._all_groups = mapping(self._config, "dependency-groups")
        is_poetry = (self.path / "poetry.lock").exists() or "poetry" in self._tools
        self._manager = "uv" if (self.path / "uv.lock").exists() else "poetry" if is_poetry else "pip"
        self.cache = ({"uv": "~/.cache/uv", "poetry": "~/.cache/pypoetry", "pip": "~/.cache/pip"}[self._manager],)
        self.is_workspace = self._manager == "uv" and "workspace" in mapping(self._tools, "uv")
        self._extras: list[str] = []
        self._groups: list[str] = []
        self._files: list[str] = []
        self._packages: list[str] = []
        self._apart: list[str] = []
        self._uses_path = False

    def usual_checks(self) -> list[str]:
        checks = []
        if "ruff" in self._tools or any(self.path.glob("*ruff.toml")):
            checks.append("ruff check .")
        mypy_ini = text(self.path / "mypy.ini") + text(self.path / ".mypy.ini")
        if "mypy" in self._tools or mypy_ini:
            keys = {*mapping(self._tools, "mypy"), *re.findall(r"(?m)^(\w+) *=", mypy_ini)}
            names_files = keys & {"files", "packages", "modules"}
            checks.append("mypy" if names_files else "mypy .")
        return [*checks, "pytest -q"]

    def provide(self, checks: Sequence[ShellCommand], installs: Sequence[ShellCommand]) -> None:
        for install in installs:
            self._read(install)
        if not (self._extras or self._groups or self._files):
            self._extras = [name for name in _USUAL_GROUPS if name in self._all_extras]
            self._groups = [name for name in _USUAL_GROUPS if name in self._all_groups]
            self._files = _requirement_files(self.path) if self._manager == "pip" else []
        self._apart = [package for check in checks for package in check.own_packages]
        tools = [tool.program for check in checks if not check.own_packages and (tool := tool_of(check))]
        if any(word.startswith("--cov") for check in checks for word in check.words):
            tools.append("pytest-cov")
        has_dependencies = self._installed() or self._apart or self._files or self._extras
        is_bare = not has_dependencies and not (self.path / "setup.py").exists()
        if self._manager == "pip" and is_bare and all(map(shutil.which, tools)):
            self._uses_path, self.cache = True, ()
            return
        for package in (_PACKAGES.get(tool, tool) for tool in tools if tool != "unittest"):
            self._require(package)

    def _read(self, install: ShellCommand) -> None:
        """Take over what one of CI's commands installs."""
        words = install.words
        self._extras += self._all_extras if "--all-extras" in words else values(words, "--extra", "--extras", "-E")
        self._groups += self._all_groups if "--all-groups" in words else values(words, "--group", "--only-group")
        if install.program == "poetry":
            self._groups += ",".join(values(words, "--with", "--only")).split(",")
            self._extras += mapping(self._tools, "poetry", "extras") if "--all-extras" in words else []
        if not (re.match(r"(\S*pip3?|uv pip) install ", install.text) and install.folder == self.folder):
            return
        self._files += [name for name in values(words, "-r", "--requirement") if (self.path / name).is_file()]
        given = words[words.index("install") :]
        for before, word in zip(given, map(unquoted, given[1:]), strict=False):
            if word.startswith("-") or before in _PIP_VALUED:
                continue
            if word.startswith("."):
                self._extras += re.findall(r"[\w-]+", word.partition("[")[2])
            elif not (re.search(r"[$/*]", word.partition("=")[0]) or "$" in word or _DRIVERS.fullmatch(_name(word))):
                self._packages.append(word)

    def _require(self, package: str) -> None:
        """Have a tool installed, at the project's own version if it names one."""
        if package in self._installed():
            return
        groups = [name for name in self._group_names() if package in map(_name, self._group(name))]
        extras = [name for name, items in self._all_extras.items() if package in map(_name, items)]
        if groups:
            self._groups.append(groups[0])
        elif extras:
            self._extras.append(extras[0])
        else:
            self._packages.append(package)

    def _installed(self) -> set[str]:
        wanted = [*listed(mapping(self._config, "project").get("dependencies")), *self._packages]
        wanted += [item for name in self._extras for item in listed(self._all_extras.get(name))]
        wanted += [item for name in [*self._groups, *self._default_groups()] for item in self._group(name)]
        wanted += [line for name in self._files for line in text(self.path / name).splitlines()]
        return set(filter(None, map(_name, wanted)))

    def _group_names(self) -> list[str]:
        return [*self._all_groups, *mapping(self._tools, "poetry", "group")]

    def _default_groups(self) -> list[str]:
        if self._manager == "uv":
            chosen = mapping(self._tools, "uv").get("default-groups", "dev")
            return list(self._all_groups) if chosen == "all" else listed(chosen)
        groups = mapping(self._tools, "poetry", "group")
        usual = [name for name in ["dev", *self._group_names()] if not mapping(groups, name).get("optional")]
        return usual if self._manager == "poetry" else []

    def _group(self, name: str, outer: tuple[str, ...] = ()) -> Iterator[str]:
        """A dependency group's requirements, in any of the forms that uv and Poetry have had."""
        for item in listed(self._all_groups.get(name)):
            if isinstance(item, str):
                yield item
            elif name not in outer:
                yield from self._group(mapping(item).get("include-group", ""), (*outer, name))
        if self._manager == "poetry":
            yield from mapping(self._tools, "poetry", "group", name, "dependencies")
        if name == "dev":
            yield from listed(mapping(self._tools, self._manager).get("dev-dependencies"))

    def setup(self) -> list[str]:
        if self._uses_path:
            return []
        extras = list(dict.fromkeys(self._extras))
        known = [name for name in dict.fromkeys(self._groups) if name in self._group_names()]
        groups = [name for name in known if name not in self._default_groups()]
        wanted = [*(f"-r {shlex.quote(name)}" for name in self._files), *map(shlex.quote, self._packages)]
        if self._manager == "uv":
            sync = "uv sync --frozen --all-packages" if self.is_workspace else "uv sync --frozen"
            lines = [" ".join([sync, *_each("--extra", extras), *_each("--group", groups)])]
        elif self._manager == "poetry":
            install = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
            # Poetry would install into a virtual environment that is active.
            lines = [
                "python3 -m venv .venv",
                " ".join([f". .venv/bin/activate && {install}", *_each("--extras", extras), *_each("--with", groups)]),
            ]
        else:
            lines = ["python3 -m venv .venv"]
            own = [shlex.quote(item) for name in groups for item in self._group(name)]
            if "project" in self._config or "build-system" in self._config or (self.path / "setup.py").exists():
                own.insert(0, f"-e '.[{','.join(extras)}]'" if extras else "-e .")
            wanted = own + wanted
        lines += self._install(".venv", wanted)
        if self._apart:
            lines.append(f"{'uv venv -q' if self._manager == 'uv' else 'python3 -m venv'} .venv/tools")
            lines += self._install(".venv/tools", list(map(shlex.quote, self._apart)))
        return lines

    def _install(self, venv: str, wanted: Sequence[str]) -> list[str]:
        pip = f"uv pip install -q --python {venv}" if self._manager == "uv" else f"{venv}/bin/pip install -q"
        return [" ".join([pip, *dict.fromkeys(wanted)])] if wanted else []

    def start(self, command: ShellCommand) -> str:
        tool = tool_of(command)
        if tool and tool.name == "ruff check" and self._ruff_fixes() and "--no-fix" not in command.words:
            command = command.running(*command.words, "--no-fix")
        if self._uses_path:
            env = ["PYTHONPATH=src:."] if not tool or tool.kind == "test" else []
            return " ".join([*env, *command.env, *command.words])
        own_venv = ".venv/tools" if command.own_packages else ".venv"
        venv = posixpath.relpath(f"{self.folder}/{own_venv}", command.folder)
        path = f"PATH=$PWD/{venv}/bin:$PATH"
        if not tool:
            return " ".join([path, *command.env, *command.words])
        if tool.program in _ENTERS_VENV and command.folder == self.folder:
            command = _around_venv(command, _ENTERS_VENV[tool.program])
        program = tool.program if tool.program in _NOT_A_MODULE else f"python -m {tool.program}"
        # Tests may start the project's own programs, and pyright looks for its Python on PATH.
        env = [path] if tool.kind == "test" or "pyright" in tool.name else []
        return " ".join([*env, *command.env, f"{venv}/bin/{program}", *command.words[1:]])

    def _ruff_fixes(self) -> bool:
        """Whether Ruff's settings have it mend what it finds, and pass."""
        settings = [mapping(self._tools, "ruff"), *map(document, self.path.glob("*ruff.toml"))]
        return any(table.get("fix") for table in settings)

    def lock(self) -> AfterEdit | None:
        if self._manager == "uv":
            manifest = "**/pyproject.toml" if self.is_workspace else "pyproject.toml"
            return self._lock("uv lock", [manifest], "uv.lock")
        # Poetry 1 upgrades every package unless told not to, and Poetry 2 refuses that option.
        is_old = "generated by Poetry 1" in text(self.path / "poetry.lock")[:100]
        run = "(poetry lock --no-update || poetry lock)" if is_old else "poetry lock"
        return self._lock(run, ["pyproject.toml"], "poetry.lock")


def _around_venv(command: ShellCommand, pattern: str) -> ShellCommand:
    """In place of `.`, its tracked files and folders. Folders stay whole, so that the tool's own exclusions hold."""
    tracked = f"$(git ls-files '{pattern}' | cut -d/ -f1 | uniq)"
    names_nothing = not command.paths and not re.search(r"[*$]", command.text)
    if command.program == "flake8" and names_nothing:
        return command.running(*command.words, tracked)
    return command.running(*(tracked if word in (".", "./") else word for word in command.words))


def _requirement_files(path: Path) -> list[str]:
    return sorted(file.name for file in path.glob("requirements*.txt") if "doc" not in file.name)


def _name(requirement: str) -> str:
    found = re.match(r"\s*(\w[\w.-]*)", requirement)
    return found[1].lower().replace("_", "-") if found else ""


def _each(option: str, names: Iterable[str]) -> list[str]:
    return [f"{option} {shlex.quote(name)}" for name in names]
