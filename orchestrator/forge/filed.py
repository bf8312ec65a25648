"""Which issues we filed. Planning and `gather` read that from `Issue.keys` alone, whatever the forge."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from orchestrator.core.issues import Issue
from orchestrator.forge.protocol import Forge


def issues_with_keys(forge: Forge, numbers: Collection[int]) -> dict[int, Issue]:
    """`Forge.issues`, with `keys` filled in from `Forge.filed` where the forge did not give them."""
    issues = dict(forge.issues(numbers))
    unsaid = [issue for issue in issues.values() if issue.keys is None]
    if not unsaid:
        return issues
    # Asked second, so that it knows an issue which another process has just filed.
    keys = defaultdict(list)
    for key, ours in forge.filed("").items():
        keys[ours.number].append(key)
    return issues | {issue.number: replace(issue, keys=tuple(keys[issue.number])) for issue in unsaid}
