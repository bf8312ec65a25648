"""Gives the demo's sample a past of four fixes, and scripted agents of known skill, for `demo --calibrate`."""

import json
import re
import sys
import tomllib

from orchestrator.commands.demo.sample import SAMPLE
from orchestrator.core.loading import load_project
from orchestrator.core.settings import Project
from orchestrator.git.repository import Git


def with_history(project: Project) -> Project:
    git, root = Git(project.root), project.root
    fixes = tomllib.loads((SAMPLE / "history.toml").read_text("utf-8"))["fix"]
    for number, fix in enumerate(fixes, 1):
        for edit in fix["edit"]:
            file = root / edit["file"]
            file.write_text(file.read_text("utf-8").replace(edit["old"], edit["new"]), "utf-8")
        (root / "tests" / f"test_fix_{number}.py").write_text(f"from unittest import TestCase\n\n{fix['test']}")
        git.run("add", ".")
        git.run("commit", "--quiet", "-m", fix["message"])
    if not project.settings.proof_gate:
        with project.settings_file.open("a", encoding="utf-8") as settings:
            settings.write('\n[proof]\ngate = "test"\n')
    return load_project(folder=root)


def with_skill(project: Project, skill: str) -> Project:
    """Have the settings name the agent of known skill. `sample/skilled_agent.py` lists the skills."""
    command = [sys.executable, "-I", "-S", str(SAMPLE / "skilled_agent.py")]
    lines = f'command = {json.dumps(command, ensure_ascii=False)}\nmodel = "{skill}"\n'
    text = project.settings_file.read_text("utf-8")
    project.settings_file.write_text(re.sub(r"(?m)^command = .*\n(model = .*\n)?", lambda _: lines, text), "utf-8")
    return load_project(folder=project.root)
