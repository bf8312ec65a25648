"""What a leaf with one fault and a person's small request cost, today and in the last release.

python -m benchmarks.review_cost

The leaf's diff is 300 lines of this project's own source. Three lenses raise its one fault, a skeptic reproduces it,
and the fix changes one line. Each judge answers from its prompt, and the scripted server counts the tokens.
"""

import os
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.caching import source
from benchmarks.rig import scratch
from tests.support.agent import TRACE
from tests.support.github import GitHubWorld
from tests.support.models import ModelServer, answer, use
from tests.support.models.agents import KEY, agent_settings
from tests.support.models.crew import FINDING, role_of
from tests.support.release import RELEASES, Release
from tests.support.world import World

MOST_LEAF_CALLS = 10
MOST_REQUEST_CALLS = 3
MOST_TOKEN_SHARE = 0.7
_FAULT = "LIMIT = None"
_SHOWS = {"files": [], "command": f"! grep '{_FAULT}' part.py", "symptom": _FAULT}
IN_OWN_WORDS = {"correctness": "A None limit crashes", "security": "Unbounded work", "architecture": "No bound is set"}
IN_ONE_WORDING = dict.fromkeys(IN_OWN_WORDS, "No limit")


def script(titles):
    def play(request):
        role, turn = role_of(request), len(request.results)
        if role == "implementer":
            return [use("write", path="part.py", content=f"{_FAULT}\n{source(0)}"), answer(**TRACE)][turn]
        if role == "fixer":
            return [use("edit", path="part.py", old=_FAULT, new="LIMIT = 100"), answer(summary="Set it.")][turn]
        if role == "reviewer":
            raised = [title for lens, title in titles.items() if f"# Your lens: {lens}" in request.prompt]
            findings = [FINDING | {"title": title, "file": "part.py"} for title in raised]
            return answer(findings=findings if f"+{_FAULT}" in request.prompt else [])
        if role == "skeptic":
            return answer(real=True, reason="Line 1.", reproduction=_SHOWS)
        return answer(holds=True, reason="Line 1 sets it.")

    return play


def leaf_cost(folder: Path, titles, env) -> tuple[int, int]:
    """The calls, and the input tokens."""
    with closing(World(folder)) as world, ModelServer(script(titles), key=KEY) as server:
        os.environ.update(server.as_proxy, MODEL_KEY=KEY)
        world.configure(agents={"default": {"command": None} | agent_settings("anthropic", server.url)})
        world.leaf(2, "part.py")
        world.wave(env=env)
        assert world.read("part.py").startswith("LIMIT = 100")
        calls = sum(not request.results for request in server.requests)
        return calls, sum(request.bill.prompt for request in server.requests)


def request_calls(folder: Path, env) -> int:
    with closing(GitHubWorld(folder)) as world:
        world.hub.protect(approvals=1)
        world.leaf(2, "a.txt")
        world.wave(code=1, env=env)
        before = len(world.calls())
        world.hub.review(world.pull(2), "CHANGES_REQUESTED", "Name the unit.")
        world.script(role="fix", write={"a.txt": "seconds\n"})
        world.wave(code=1, env=env)
        assert world.hub.bare.git("show", f"{world.pull(2).tip}:a.txt") == "seconds"
        return len(world.calls()) - before


def main() -> None:
    """Fails if a target is missed."""
    is_met = []
    with scratch() as folder:
        released = Release(folder / "release", RELEASES[-1]).env
        for name, titles in {"one wording": IN_ONE_WORDING, "three wordings": IN_OWN_WORDS}.items():
            old_calls, old_tokens = leaf_cost(folder / f"old {name}", titles, released)
            calls, tokens = leaf_cost(folder / f"new {name}", titles, {})
            print(f"a leaf with one fault in {name}: {calls} calls, and {old_calls} in {RELEASES[-1]}")
            print(f"  {tokens:,} input tokens, {tokens / old_tokens:.2f} of that release's {old_tokens:,}", flush=True)
            is_met += [calls <= MOST_LEAF_CALLS, tokens <= MOST_TOKEN_SHARE * old_tokens]
    with scratch() as folder:
        released = Release(folder / "release", RELEASES[-1]).env
        old_calls, calls = request_calls(folder / "old", released), request_calls(folder / "new", {})
        print(f"a person's small request: {calls} calls, and {old_calls} in {RELEASES[-1]}")
    if not all([*is_met, calls <= MOST_REQUEST_CALLS]):
        sys.exit(
            f"missed a target: {MOST_LEAF_CALLS} calls, {MOST_TOKEN_SHARE} of the tokens, {MOST_REQUEST_CALLS} calls"
        )


if __name__ == "__main__":
    main()
