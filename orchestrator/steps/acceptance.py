"""What an answer must satisfy beyond its schema. An objection goes back to the agent and uses up a try."""

from typing import Any

from orchestrator.agents.call import Call
from orchestrator.core.errors import UsageError
from orchestrator.planning.footprint import Tree

# Each group is an agent with a worktree of its own, inside one lane.
MAX_GROUPS = 8


def objection(call: Call, output: dict[str, Any]) -> str:
    if call.role == "plan" and len(output["groups"]) > MAX_GROUPS:
        return f"the plan has {len(output['groups'])} groups, and {MAX_GROUPS} is the most"
    owners = {"scout": [output], "plan": output.get("groups", [])}.get(call.role, [])
    try:
        for owner in owners:
            Tree(()).footprint(owner["files"])
    except UsageError as error:
        return error.message
    return ""
