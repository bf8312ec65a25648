"""Tries a repository as a new user would: `init`, `doctor`, then scripted leaves, in the default sandbox.

    python -m benchmarks.repositories CLONE FOLDER [--leaves N] [--agent PROGRAM]

CLONE is any clone, which is only read. FOLDER is new, and keeps the copy, its home folder and every command's output.
The settings that `init` writes are used as they are, but for the agent: a script that adds a line to the README. Each
further leaf adds a file of its own, so that all run at once. With `--agent`, `init --agent` follows plain `init`, and
PROGRAM is the `command` back end of the role `setup`. The result has each command's exit status.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.environment import clean_environment
from tests.support.repos import git, write
from tests.support.world import AGENT

TOOLCHAINS = ("uv", "poetry", "pnpm", "npm", "node", "python3", "go", "cargo", "java", "mvn", "ruby", "php", "perl")
# What package managers need to reach their registries from this machine.
CLIENT_SETTINGS = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT")


def environment(home):
    env = clean_environment(home)
    needed = {str(Path(program).parent) for program in map(shutil.which, TOOLCHAINS) if program}
    folders = dict.fromkeys([*(folder for folder in os.get_exec_path() if folder in needed), "/usr/bin", "/bin"])
    env["PATH"] = ":".join(folders)
    env |= {name: os.environ[name] for name in CLIENT_SETTINGS if name in os.environ}
    # Rust's programs on PATH only lead to the toolchains in this folder.
    rustup = Path(os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"))
    if rustup.is_dir():
        env["RUSTUP_HOME"] = str(rustup)
    return env


def command_backend(*argv):
    return f'backend = "command"\ncommand = {json.dumps(list(map(str, argv)))}'


def name_agents(settings, scripted, finder):
    text = re.sub(r'backend = ".*"\nmodel = ".*"', lambda _: command_backend(*AGENT, scripted), settings.read_text())
    if finder:
        text = text.replace("\n[limits]\n", f"\n[agents.setup]\n{command_backend(finder)}\n\n[limits]\n")
        text += "agent_timeout_s = 3600\n"
    settings.write_text(text)


def file_epic(repo, scripted, leaves):
    readme = next(path.name for path in sorted(repo.iterdir()) if path.name.lower().startswith("readme"))
    files = {2: readme} | {number: f"NOTE-{number}.md" for number in range(3, leaves + 2)}
    issues = {".orchestrator/issues/1.md": "---\ntitle: The epic\n---\n"}
    rules = []
    for number, name in files.items():
        issue = f"---\ntitle: Add a line to {name}\nparent: 1\nfiles: [{name}]\n---\nAdd a line.\n"
        issues[f".orchestrator/issues/{number}.md"] = issue
        gap = "\n" if name == readme else ""
        rules.append({"role": "implement", "leaf": number, "append": {name: f"{gap}A line from a scripted leaf.\n"}})
    write(repo, issues)
    write(scripted, {"rules.json": json.dumps(rules), "calls/.keep": ""})


def trial(clone, folder, leaves, finder):
    folder.mkdir(parents=True)
    repo, env = folder / "repo", environment(folder / "home")
    shutil.copytree(clone, repo, symlinks=True)
    settings = repo / "orchestrator.toml"
    result = {"commit": git(repo, "rev-parse", "--short", "HEAD")}

    def passes(*words):
        name = "".join(words)
        with (folder / f"{name}.log").open("w") as log:
            argv = [sys.executable, "-m", "orchestrator", *words]
            result[name] = subprocess.run(argv, cwd=repo, env=env, stdout=log, stderr=log, check=False).returncode
        return result[name] == 0

    if not passes("init"):
        return result
    name_agents(settings, folder / "agent", finder)
    if finder and not passes("init", "--agent"):
        return result
    result["gates"] = list(tomllib.loads(settings.read_text())["gates"])
    file_epic(repo, folder / "agent", leaves)
    if passes("doctor") and passes("wave", "1"):
        result["changed"] = git(repo, "diff", "--name-only", "HEAD", "orchestrator/epic-1").split()
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--leaves", type=int, default=1)
    parser.add_argument("--agent", type=os.path.abspath, metavar="PROGRAM")
    given = parser.parse_args()
    print(json.dumps(trial(given.clone, given.folder.resolve(), given.leaves, given.agent)))
