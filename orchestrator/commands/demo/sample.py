"""Lays out the demo: the bundled sample as a real repository, with its issues and settings."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from orchestrator.core.environment import REPOSITORY_VARIABLES
from orchestrator.core.errors import UsageError
from orchestrator.core.loading import load_project
from orchestrator.core.resources import BUNDLED
from orchestrator.core.settings import Project
from orchestrator.git.direct import init_repository

SAMPLE = BUNDLED / "sample"
_KEPT_VARIABLES = ("PATH", "TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "LANG", "TZ")


def lay_out(folder: Path, agent: dict[str, str], pace_s: float, *, to_audit: bool = False) -> Project:
    """With no `agent` settings the answers are scripted, and this process forgets the user's home and keys.

    A sample `to_audit` has one more file, and no issues yet.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder", "Name a new one, or leave out --dir.")
    if not shutil.which("git"):
        raise UsageError("cannot run git", "Install git 2.38 or later.")
    _own_environment(folder, scripted=not agent)
    repo = folder / "shop"
    shutil.copytree(SAMPLE / "repo", repo, ignore=shutil.ignore_patterns("__pycache__"))
    scripts = ["audit.toml", "answers.toml"] if to_audit else ["answers.toml"]
    scripted = {
        "backend": "command",
        "command": [sys.executable, "-IS", str(SAMPLE / "agent.py"), str(folder), str(pace_s), *scripts],
    }
    gate = shlex.join([sys.executable, "-B", str(SAMPLE / "run_tests.py")])
    tables: dict[str, dict[str, object]] = {
        "forge": {"kind": "local"},
        "workspace": {"readable": sorted({sys.prefix, sys.base_prefix, str(SAMPLE)})},
        "gates.test": {"run": gate, "junit": "report.xml"},
        "agents.default": dict(agent or scripted),
        "limits": {} if agent else {"retry_wait_s": 0.5},
    }
    lines = ['state_dir = "../state"', f'sandbox = "{"auto" if agent else "off"}"']
    for name, table in tables.items():
        lines += [
            "",
            f"[{name}]",
            *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()),
        ]
    (repo / "orchestrator.toml").write_text("\n".join(lines) + "\n", "utf-8")
    (repo / ".gitignore").write_text("__pycache__/\n/report.xml\n/.orchestrator/issues/\n")
    if to_audit:
        shutil.copy(SAMPLE / "receipts.py", repo / "shop")
    else:
        shutil.copytree(SAMPLE / "issues", repo / ".orchestrator" / "issues")
    if not (to_audit or agent):
        # A real model might ask something that the demo has no answer for.
        shutil.copytree(SAMPLE / "outcomes", repo / ".orchestrator" / "issues", dirs_exist_ok=True)
    git = init_repository(repo, "--initial-branch=main")
    git.run("config", "user.name", "orchestrator")
    git.run("config", "user.email", "orchestrator@localhost")
    git.run("config", "commit.gpgsign", "false")
    git.run("add", ".")
    git.run("commit", "--quiet", "-m", "Open the shop")
    return load_project(folder=repo)


def _own_environment(folder: Path, *, scripted: bool) -> None:
    for name in list(os.environ):
        ours = name in ("ORCHESTRATOR_CONFIG", "GAIA_INTERAGENT_DATA_DIR") or REPOSITORY_VARIABLES.fullmatch(name)
        if ours or (scripted and name not in _KEPT_VARIABLES and not name.startswith(("LD_", "DYLD_", "LC_"))):
            del os.environ[name]
    if scripted:
        (folder / "home").mkdir(parents=True)
        os.environ.update(HOME=str(folder / "home"), GIT_CONFIG_NOSYSTEM="1")
        # The scripted reproductions run `python3`.
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
