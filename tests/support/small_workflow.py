"""A leaf workflow with few agent calls, for tests that are not about the number of lenses or rounds."""

from tests.support.repos import write
from tests.support.world import toml


def small_workflow(world, **changes):
    """One lens, one skeptic and one round, but for the changes."""
    workflow = {"rounds": 1, "skeptics": ["Doubt it."], "lenses": {"correctness": "Is it right?"}} | changes
    text = "".join(f"{key} = {toml(value)}\n" for key, value in workflow.items())
    write(world.repo, {".orchestrator/workflows/leaf.toml": text})
