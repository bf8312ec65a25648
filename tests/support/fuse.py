"""`fuse.py FILE POINT ARGS...` is `orchestrator ARGS...`, but it notes in FILE each point that it passes, and kills
itself with SIGKILL at POINT. Points lie before and after every step and every outward write on this machine."""

import os
import re
import signal
import sys
import threading
from collections import Counter

from orchestrator.bus.crew import Lane
from orchestrator.changes import restacking
from orchestrator.cli import main
from orchestrator.engine.journal import Journal
from orchestrator.forge.local import forge as local
from orchestrator.git.repository import Git
from orchestrator.landing import stacked

passed, turn = Counter(), threading.Lock()


def reach(name):
    with turn:
        passed[name] += 1
        with open(log, "a") as file:
            file.write(f"{name} {passed[name]}\n")
        if f"{name} {passed[name]}" == fatal:
            os.kill(os.getpid(), signal.SIGKILL)


def surround(owner, method, describe):
    real = getattr(owner, method)

    def wrapped(*args):
        name = re.sub(r"[0-9a-f]{40}", "*", describe(*args))
        reach(f"before {name}")
        result = real(*args)
        reach(f"after {name}")
        return result

    setattr(owner, method, wrapped)


def step(journal, at, inputs, kind, action, role=None, real=Journal.step):
    def announced(row):
        reach(f"before step {at.leaf} {at.name}")
        return action(row)

    return real(journal, at, inputs, kind, announced, role)


async def take_move(run, record, moved, real=stacked._take_move):
    reach(f"before taking the move of {record.id}")
    await real(run, record, moved)
    reach(f"after taking the move of {record.id}")


if __name__ == "__main__":
    log, fatal = sys.argv.pop(1), sys.argv.pop(1)
    Journal.step = step
    surround(Journal, "_finish", lambda _, row, *rest: f"recording {row.leaf} {row.name}")
    surround(Git, "move", lambda _, ref, *rest: f"moving {ref}")
    surround(Git, "delete_refs", lambda *_: "deleting refs")
    surround(Lane, "handoff", lambda _, leaf, commit: f"handoff {leaf}")
    surround(local, "_write", lambda path, data: f"writing {path.name}")
    surround(restacking, "lay_footing", lambda run, leaf, *rest: f"laying the footing of {leaf}")
    stacked._take_move = take_move
    main()
