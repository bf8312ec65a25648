"""Reads how CI stands on many pull requests. A hundred cost one point, since the query has no list."""

from collections.abc import Collection

from orchestrator.forge.github.ci import CiReader
from orchestrator.forge.github.client import Client


def ci_signs(client: Client, reader: CiReader, pulls: Collection[int]) -> dict[int, object]:
    """The merge state shows the end of the required checks while others run, and of those that a token cannot see."""
    if not pulls:
        return {}
    fields = "mergeStateStatus statusCheckRollup { state }" if reader.sees_checks("HEAD") else "mergeStateStatus"
    asked = [f"p{number}: pullRequest(number: {number}) {{ {fields} }}" for number in sorted(pulls)]
    reply = client.batched(asked, "nameWithOwner", ("NOT_FOUND",))
    signs: dict[int, object] = {}
    for number in pulls:
        node = reply[f"p{number}"]
        # Whenever the target moves, all are unknown for a while, and then many are behind.
        if node and node["mergeStateStatus"] != "UNKNOWN":
            state = node["mergeStateStatus"]
            signs[number] = (node.get("statusCheckRollup"), state == "CLEAN", state == "UNSTABLE")
    return signs
