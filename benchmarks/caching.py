"""What the five lenses' first requests are billed, against the same requests uncached, on the demo's epic.

python -m benchmarks.caching [BACKEND ...]

Each leaf's diff is 300 lines of this project's own source. The scripted server bills by the vendors' documented cache
rules (tests/support/models/cache.py), so this measures our requests and their order, and no vendor's bill.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.rig import scratch
from tests.support.environment import ROOT
from tests.support.models import ModelServer
from tests.support.models.agents import APIS, GPT, KEY, PROGRAMS, agent_settings
from tests.support.models.crew import crew, leaf_of, role_of
from tests.support.world import World

TARGET = 0.45
OWN_LOOP = [*APIS, "proxy"]
DIFF_LINES = 300
# Until a response begins its prompt cannot be read from the cache, so lenses that did not wait would all miss.
_THINKING_S = 0.5


def source(leaf: int) -> str:
    """Other lines of real code for each leaf."""
    lines = "".join(path.read_text() for path in sorted((ROOT / "orchestrator/planning").glob("**/*.py"))).splitlines()
    start = leaf * 200 % (len(lines) - DIFF_LINES)
    return "\n".join(lines[start : start + DIFF_LINES]) + "\n"


def script():
    play = crew(source)
    return lambda request: play(request).but(delay_s=_THINKING_S if role_of(request) == "reviewer" else 0)


def shares(requests) -> dict[int, float]:
    """By leaf, the price of the lenses' prompts as a share of their price uncached."""
    bills = defaultdict(list)
    for request in requests:
        if role_of(request) == "reviewer":
            bills[leaf_of(request)].append(request.bill)
    assert {len(five) for five in bills.values()} == {5}
    return {leaf: sum(b.weighted for b in five) / sum(b.prompt for b in five) for leaf, five in bills.items()}


def measure(backend: str, folder: Path) -> dict[int, float]:
    repo = ROOT / "sample/repo"
    files = (path for path in repo.rglob("*") if path.suffix in (".py", ".md"))
    world = World(folder, files={path.relative_to(repo).as_posix(): path.read_bytes() for path in files})
    try:
        with ModelServer(script(), key=KEY) as server:
            os.environ.update(server.as_proxy, MODEL_KEY=KEY)
            for issue in (ROOT / "sample/issues").glob("*.md"):
                (world.issues / issue.name).write_text(issue.read_text())
            reviewer = agent_settings(backend, server.url) | ({"model": GPT} if backend == "codex" else {})
            author = agent_settings("anthropic" if backend in PROGRAMS else backend, server.url)
            world.configure(agents={"default": {"command": None} | author, "review": reviewer})
            world.configure(gates={"test": "true"})
            world.wave()
            return shares(server.requests)
    finally:
        world.close()


def main(backends: list[str] = OWN_LOOP) -> None:
    """Fails if a back end misses the target, but for Codex, which takes no cache mark."""
    missed = []
    for backend in backends:
        with scratch() as folder:
            found = measure(backend, folder).values()
        print(f"{backend}: {min(found):.1%} to {max(found):.1%} of uncached, over {len(found)} leaves", flush=True)
        missed += [backend] if backend != "codex" and max(found) > TARGET else []
    if missed:
        sys.exit(f"above the target of {TARGET:.0%}: {', '.join(missed)}")


if __name__ == "__main__":
    main(sys.argv[1:] or OWN_LOOP)
