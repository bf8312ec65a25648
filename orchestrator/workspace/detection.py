"""Guesses a repository's set-up and gates from the files at its root. `doctor` then tries the guess."""

import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.core.errors import UsageError


@dataclass(frozen=True)
class Stack:
    name: str
    setup: list[str]
    gates: dict[str, str]
    writable: list[str] = field(default_factory=list)
    network: bool = False


def detect(root: Path) -> list[Stack]:
    stacks = [*_python(root), *_node(root)]
    if (root / "go.mod").exists():
        gates = {"vet": "go vet ./...", "test": "go test ./..."}
        stacks.append(Stack("go", ["go mod download"], gates, ["~/go/pkg", "~/.cache/go-build"]))
    if (root / "Cargo.toml").exists():
        caches = ["~/.cargo/registry", "~/.cargo/git"]
        stacks.append(Stack("rust", ["cargo fetch"], {"test": "cargo test --offline"}, caches))
    # What a Makefile needs cannot be told, so it speaks only where nothing else names a test.
    return stacks if any("test" in stack.gates for stack in stacks) else [*stacks, *_make(root)]


def _python(root: Path) -> Iterator[Stack]:
    requirements = sorted(path.name for path in root.glob("requirements*.txt") if "doc" not in path.name)
    signs = ["pyproject.toml", "setup.py", "pytest.ini"]
    if not any(root.glob("*[Mm]akefile")):
        signs += ["test_*.py", "test*/test_*.py"]
    if not (requirements or any(any(root.glob(sign)) for sign in signs)):
        return
    config = _parsed(root / "pyproject.toml")
    project, tools = config.get("project", {}), config.get("tool", {})
    gates = {"lint": "ruff check ."} if "ruff" in tools or (root / "ruff.toml").exists() else {}
    if "mypy" in tools:
        gates["types"] = "mypy" if "files" in tools["mypy"] else "mypy ."
    gates["test"] = "pytest -q"
    programs = [command.split()[0] for command in gates.values()]
    extras = [name for name in ("dev", "test", "tests") if name in project.get("optional-dependencies", {})]
    groups = [name for name in ("dev", "test", "tests") if name in config.get("dependency-groups", {})]
    grouped = [shlex.quote(item) for name in groups for item in config["dependency-groups"][name] if type(item) is str]
    needs_more = requirements or project.get("dependencies") or extras or grouped or (root / "setup.py").exists()
    if (root / "uv.lock").exists():
        setup, cache = [" --extra ".join(["uv sync --frozen", *extras])], "~/.cache/uv"
    elif (root / "poetry.lock").exists() or "poetry" in tools:
        setup, cache = ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"], "~/.cache/pypoetry"
    elif not needs_more and all(map(shutil.which, programs)):
        yield Stack("python", [], gates | {"test": "PYTHONPATH=src:. pytest -q"})
        return
    else:
        wanted = [f"-r {name}" for name in requirements]
        if project or (root / "setup.py").exists():
            wanted.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
        setup = ["python3 -m venv .venv", f".venv/bin/pip install -q {' '.join([*wanted, *grouped, *programs])}"]
        cache = "~/.cache/pip"
    yield Stack("python", setup, {name: f".venv/bin/python -m {gate}" for name, gate in gates.items()}, [cache])


def _node(root: Path) -> Iterator[Stack]:
    if not (root / "package.json").exists():
        return
    managers = {
        "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "~/.local/share/pnpm"),
        "yarn.lock": ("yarn install --frozen-lockfile", "~/.cache/yarn"),
        "bun.lock*": ("bun install --frozen-lockfile", "~/.bun/install"),
        "package-lock.json": ("npm ci", "~/.npm"),
        "package.json": ("npm install --no-package-lock", "~/.npm"),
    }
    install, cache = next(manager for lock, manager in managers.items() if any(root.glob(lock)))
    scripts, program = _parsed(root / "package.json").get("scripts") or {}, install.split()[0]
    names = [
        n for n in ("lint", "typecheck", "build", "test") if n in scripts and "no test specified" not in scripts[n]
    ]
    gates = {
        name: f"{program} test" if name == "test" and program != "bun" else f"{program} run {name}" for name in names
    }
    yield Stack("node", [install], gates, [cache])


def _make(root: Path) -> Iterator[Stack]:
    for path in (path for name in ("GNUmakefile", "Makefile") if (path := root / name).is_file()):
        text = path.read_text("utf-8", "replace")
        targets = " ".join(re.findall(r"(?m)^(\w[\w ./-]*):(?!:?=)", text)).split()
        gates: dict[str, str] = {name: f"make {name}" for name in ("lint", "check", "test") if name in targets}
        yield Stack("make", [], gates, network=bool(re.search(r"\b(pip3? install|npm (ci|i\w*)|curl|wget)\b", text)))
        return


def _parsed(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        return dict(json.loads(text) if path.suffix == ".json" else tomllib.loads(text))
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"cannot read {path}: {error}", "Mend it, then run `orchestrator init` again.") from None
