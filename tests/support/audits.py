"""A little code to audit, and the answers of agents that audit it."""

import json

from orchestrator.audit.findings import located
from tests.support.repos import commit, write
from tests.support.world import toml

APP = {
    "app/db.py": 'def find(db, name):\n    return db.run("SELECT " + name)\n',
    "app/jobs.py": "def nightly(queue):\n    queue.drain()\n",
    "app/web.py": "def page(request):\n    return render(request.page)\n",
}


def fault(title="Injection", file="app/db.py", quote='db.run("SELECT " + name)', priority="P1", **fields):
    plain = {"detail": "Why.", "line": 1, "suggestion": "How."}
    return {"priority": priority, "title": title, "file": file, "quote": quote} | plain | fields


def narrow(world, **changes):
    """Two domains in place of eight, over Python files only."""
    domains = {
        "security": {"focus": "Holes.", "include": ["**/*.py"], "sensitive": True},
        "smells": {"focus": "Smells.", "include": ["**/*.py"]},
    }
    specialists = {name: {"focus": "Look.", "sensitive": name == "security"} for name in ("security", "drift")}
    workflow = {"skeptics": ["One.", "Two."], "domains": domains, "specialists": specialists} | changes
    text = "".join(f"{key} = {toml(value)}\n" for key, value in workflow.items())
    write(world.repo, {".orchestrator/workflows/audit.toml": text})


def publish(world, files):
    """Commit to the base, wherever that is."""
    if hub := getattr(world, "hub", None):
        world.git("pull", "--quiet", hub.bare.path, "main")
    commit(world.repo, files)
    if hub:
        world.git("push", "--quiet", hub.bare.path, "main")


def with_code(world):
    publish(world, APP)
    narrow(world)
    return world


def audit(world, *args, code=0):
    return json.loads(world.run("audit", "--json", *args, code=code).stdout)


def leaf(title, *files, detail="Do it.", size="small"):
    return {"title": title, "detail": detail, "files": files, "size": size}


def cause(findings, chosen, *leaves):
    """A root cause of the findings at the `chosen` places of a list. They must quote `APP`."""
    ids = [located(raw, raw["file"], APP[raw["file"]], "", "").id for raw in (findings[n] for n in chosen)]
    return {"title": "A habit", "detail": "It recurs.", "finding_ids": ids, "leaves": leaves}
