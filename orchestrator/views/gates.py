"""A gate's result in a line."""

from collections import Counter

from orchestrator.gates.results import GateResult


def describe_green(result: GateResult) -> str:
    outcomes = Counter(test.outcome for test in result.tests or ())
    details = [f"{count} {outcome}" for outcome, count in sorted(outcomes.items())]
    details += [f"{len(result.known)} of them known to fail on the target"] if result.known else []
    return f"`{result.name}` ({result.command}) passed" + (f": {', '.join(details)}" if details else "")
