"""A world for end-to-end tests: a real repository, issue files, settings, a scripted agent and the command line.

    def test_a_leaf_lands(world):                      # the fixture is in tests/conftest.py
        world.leaf(2, "a.txt")                         # an issue under epic 1, with its files
        world.script(role="review", lens="tests", output={"findings": [finding()]})
        world.configure(limits={"lanes": 2})           # merged into orchestrator.toml
        world.run("wave", "epic-1")                    # asserts the exit status: code=0 by default
        assert world.states() == {2: "landed"}

The one gate is red while a file holds the word BROKEN. The sandbox is off unless a test turns it on.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.support.repos import git, make_repo
from tests.support.warm import WarmProcess

AGENT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("agent.py"))]
EPIC_1662 = json.loads((Path(__file__).parents[1] / "data" / "epic-1662.json").read_text())


def part_of_1662(*numbers):
    """These leaves, and the umbrellas that have one of them."""
    leaves = [leaf for leaf in EPIC_1662["leaves"] if leaf["id"] in numbers]
    return {"leaves": leaves, "umbrellas": sorted({leaf["parent"] for leaf in leaves} - {1662})}


def finding(severity="major", title="A fault", file="a.txt", line=1):
    return {"severity": severity, "title": title, "detail": "Why.", "file": file, "line": line, "suggestion": "How."}


def wait_until(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return found


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(str(k))} = {toml(v)}" for k, v in value.items() if v is not None) + "}"
    return json.dumps(value)


def merged(old, new):
    both_tables = isinstance(old, dict) and isinstance(new, dict)
    return old | {key: merged(old.get(key), value) for key, value in new.items()} if both_tables else new


class World:
    warm = False
    """Tests turn it on: see `warm.py`."""

    def __init__(self, folder, files=None, env=None):
        self.folder, self.epic, self.env = folder, 1, env
        self.repo = make_repo(folder / "repo", files or {"README.md": "A project.\n", "a.txt": "a\n", "b.txt": "b\n"})
        self.state, self.agent = folder / "state", folder / "agent"
        self.issues = self.repo / ".orchestrator" / "issues"
        (self.agent / "calls").mkdir(parents=True)
        self.rules, self.settings, self.started = [], {}, []
        self.script(role="none")
        self.configure(
            state_dir=str(self.state),
            sandbox="off",
            forge={"kind": "local"},
            gates={"test": "! grep -r --exclude=.git BROKEN ."},
            agents={"default": {"backend": "command", "command": [*AGENT, str(self.agent)]}},
            limits={"retry_wait_s": 0},
        )
        self.issue(1, "The epic")

    def configure(self, **settings):
        """Merge these into the settings file. None removes a key."""
        self.settings = merged(self.settings, settings)
        lines = [f"{key} = {toml(value)}\n" for key, value in self.settings.items() if value is not None]
        (self.repo / "orchestrator.toml").write_text("".join(lines))

    def issue(self, number, title, body="", **front):
        self.issues.mkdir(parents=True, exist_ok=True)
        fields = "".join(f"{key}: {json.dumps(value)}\n" for key, value in ({"title": title} | front).items())
        (self.issues / f"{number}.md").write_text(f"---\n{fields}---\n{body}\n")

    def leaf(self, number, *files, title=None, body="Do it.", **front):
        self.issue(number, title or f"Leaf {number}", body, **{"parent": self.epic, "files": files} | front)

    def epic_1662(self):
        (self.issues / "1.md").unlink()
        self.epic = 1662
        self.issue(1662, "Pay down the debt")
        for number in EPIC_1662["umbrellas"]:
            self.issue(number, f"Umbrella {number}", parent=1662)
        for leaf in EPIC_1662["leaves"]:
            self.leaf(leaf["id"], *leaf["files"], **{k: leaf[k] for k in ("title", "size", "parent", "blocked_by")})

    def script(self, **rule):
        """Add a rule for the agent. The newest that matches is obeyed.

        To match: role, leaf, model, any key of the context (lens, round, repair, skeptic, domain), prompt_has, and
        times (how often it applies). To do, in this order: wait_for (a name to `release`), sleep, write and append
        (text by path, None deletes; with these or shell, the usual edit is not made), shell. To answer: output (over
        the usual one), usage (None for none), raw (the text to print), exit.
        """
        self.rules.append(rule)
        (self.agent / "rules.new").write_text(json.dumps(self.rules))
        (self.agent / "rules.new").replace(self.agent / "rules.json")

    def release(self, name):
        (self.agent / name).touch()

    def calls(self, **wanted):
        """The agent's questions so far, oldest first, with `started`, `ended`, `pid`, `cwd` and `env`."""
        found = []
        for path in sorted((self.agent / "calls").glob("*.json")):
            call, ended = json.loads(path.read_text()), path.with_suffix(".ended")
            call["ended"] = ended.stat().st_mtime if ended.exists() else None
            if all((call["context"] | call).get(key) == value for key, value in wanted.items()):
                found.append(call)
        return found

    def start(self, *args, env=None, cwd=None, program=None):
        """A command in the background. `finish` waits for it. `program` gives a new interpreter's own arguments."""
        log = self.folder / f"output-{len(self.started)}"
        words, cwd, env = list(map(str, args)), cwd or self.repo, dict(self.env or os.environ) | (env or {})
        with open(f"{log}.out", "w") as out, open(f"{log}.err", "w") as err:
            if self.warm and not program and "PYTHONPATH" not in env:
                process = WarmProcess(words, cwd, env, out.name, err.name)
            else:
                argv = [sys.executable, *(program or ("-m", "orchestrator")), *words]
                streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
                process = subprocess.Popen(argv, cwd=cwd, env=env, start_new_session=True, **streams)
        process.log = log
        self.started.append(process)
        return process

    def finish(self, process, code=0):
        """Its stdout, stderr and both as `text`. With code=None, any exit status will do."""
        process.wait(500)
        out, err = (Path(f"{process.log}.{name}").read_text() for name in ("out", "err"))
        done = subprocess.CompletedProcess(process.args, process.returncode, out, err)
        done.text = out + err
        assert "Traceback (most recent" not in err, done.text
        assert code in (None, done.returncode), f"exit status {done.returncode}, not {code}:\n{done.text}"
        return done

    def run(self, *args, code=0, **options):
        return self.finish(self.start(*args, **options), code)

    def wave(self, *args, code=0, **options):
        return self.run("wave", f"epic-{self.epic}", *args, code=code, **options)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.wait()
        for rule in self.rules:
            if "wait_for" in rule:
                self.release(rule["wait_for"])

    def status(self):
        return json.loads(self.run("status", self.epic, "--json").stdout)

    def rows(self):
        return {leaf["id"]: leaf for leaf in self.status()["leaves"]}

    def states(self):
        return {number: leaf["state"] for number, leaf in self.rows().items()}

    @property
    def target(self):
        return f"orchestrator/epic-{self.epic}"

    def git(self, *args):
        return git(self.repo, *args)

    def read(self, path):
        """A file on the target."""
        return self.git("show", f"{self.target}:{path}")

    def landed(self):
        """The leaves on the target's first-parent line, oldest first."""
        trailers = "--format=%(trailers:key=Orchestrator-Leaf,valueonly)"
        if not self.git("for-each-ref", f"refs/heads/{self.target}"):
            return []
        return [int(n[1:]) for n in self.git("log", "--first-parent", "--reverse", trailers, self.target).split()]

    def is_closed(self, number):
        return "state: closed" in (self.issues / f"{number}.md").read_text()
