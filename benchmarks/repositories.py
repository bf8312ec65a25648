"""Tries a repository as a new user would: `init`, `doctor`, then one scripted leaf, with the sandbox on.

    python -m benchmarks.repositories CLONE FOLDER

CLONE is any clone, which is only read. FOLDER is new, and keeps the copy, its home folder and every command's output.
The settings that `init` writes are used as they are, but for the agent: a script that adds a line to the README.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.environment import clean_environment
from tests.support.repos import git, write
from tests.support.world import AGENT

MANAGERS = ("uv", "poetry", "pnpm", "npm", "node", "python3")
# What package managers need to reach their registries from this machine.
CLIENT_SETTINGS = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT")


def environment(home):
    env = clean_environment(home)
    needed = {str(Path(program).parent) for program in map(shutil.which, MANAGERS) if program}
    folders = dict.fromkeys([*(folder for folder in os.get_exec_path() if folder in needed), "/usr/bin", "/bin"])
    return (
        env | {"PATH": ":".join(folders)} | {name: os.environ[name] for name in CLIENT_SETTINGS if name in os.environ}
    )


def main(clone, folder):
    folder.mkdir(parents=True)
    repo, env = folder / "repo", environment(folder / "home")
    shutil.copytree(clone, repo, symlinks=True)
    write(folder, {"agent/rules.json": "[]", "agent/calls/.keep": ""})

    def run(*words):
        argv = [sys.executable, "-m", "orchestrator", *words]
        done = subprocess.run(argv, cwd=repo, env=env, capture_output=True, text=True, check=False)
        (folder / f"{words[0]}.log").write_text(done.stdout + done.stderr)
        return done.returncode

    result = {"commit": git(repo, "rev-parse", "--short", "HEAD"), "init": run("init")}
    if result["init"] == 0:
        settings = repo / "orchestrator.toml"
        agent = f'backend = "command"\ncommand = {json.dumps([*AGENT, str(folder / "agent")])}'
        text = re.sub(r'backend = ".*"\nmodel = ".*"', lambda _: agent, settings.read_text())
        settings.write_text(f'sandbox = "required"\n{text}')
        readme = next(path.name for path in sorted(repo.iterdir()) if path.name.lower().startswith("readme"))
        edit = {"role": "implement", "append": {readme: "\nA line from a scripted leaf.\n"}}
        write(folder, {"agent/rules.json": json.dumps([edit])})
        leaf = f"---\ntitle: Add a line\nparent: 1\nfiles: [{readme}]\n---\nAdd a line.\n"
        write(repo, {".orchestrator/issues/1.md": "---\ntitle: The epic\n---\n", ".orchestrator/issues/2.md": leaf})
        result["doctor"] = run("doctor")
        if result["doctor"] == 0:
            result["wave"] = run("wave", "1")
        if result.get("wave") == 0:
            result["changed"] = git(repo, "diff", "--name-only", "HEAD", "orchestrator/epic-1").split()
    print(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
