"""What each kind of rule means for a run, on the target and on the branches that we push."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from orchestrator.forge.examining.facts import ON_EPIC_BRANCH, Facts, shown
from orchestrator.forge.protocol import Check
from orchestrator.forge.pulls.values import Pattern, Restriction, Rules

# Landing waits for these on the target. On a branch of ours they refuse every push after the first.
_ON_MERGING = ("merging", "scanning")
_ON_CUTTING = ("creation", "branch name")
_ON_HISTORY = {
    "deletion": "so a landed leaf's branch is left behind",
    "rewriting": "so a leaf that is done over cannot be pushed",
    "merge commits": "so a leaf that the target is merged into cannot be pushed",
}
_EXEMPT = "Leave orchestrator/** out of that rule, or let this token bypass it."
_SIGN = "Set `git config commit.gpgsign true`, with a key that the forge knows."

_Objection = tuple[Literal["warning", "failed"], str, str]
"""How grave it is, what follows from the rule, and the remedy."""


def restriction_checks(facts: Facts, target: Rules, base: str) -> Iterator[Check]:
    if any(rule.limits == "signatures" for rule in target.restrictions):
        needs = f"{shown(target.branch)} needs them"
        if facts.signs_commits:
            yield Check("signed commits", "ok", f"{needs}, and git signs here")
        else:
            yield Check("signed commits", "failed", f"{needs}, and git does not sign here", _SIGN)
    for rule in target.restrictions:
        if rule.limits not in _ON_CUTTING and rule.bypass == "never":
            yield from _check(target.branch, rule, _on_target(rule, facts))
        # We cut an epic's branch, by a push.
        elif rule.limits in _ON_CUTTING and rule.bypass != "always" and target.branch != base:
            yield from _check(target.branch, rule, _on_own_branch(target.branch, rule, facts))
    for rule in facts.leaf.restrictions:
        if rule.bypass != "always":
            yield from _check(facts.leaf.branch, rule, _on_own_branch(facts.leaf.branch, rule, facts))


def _check(branch: str, rule: Restriction, objection: _Objection | None) -> Iterator[Check]:
    if objection:
        status, consequence, remedy = objection
        yield Check("rules", status, f"the rule `{rule.name}` covers {shown(branch)}, {consequence}.", remedy)


def _on_target(rule: Restriction, facts: Facts) -> _Objection | None:
    if rule.limits == "updates":
        return "failed", "so nothing can be merged", f"Let this token bypass that rule, or {ON_EPIC_BRANCH}."
    if rule.limits == "other systems":
        return "warning", "so a pull request may wait for it", "Use `wave --watch`."
    if rule.limits in (*_ON_MERGING, *_ON_HISTORY, "signatures"):
        return None
    objection = _anywhere(rule, facts)
    # The forge chooses the addresses of the commit that it makes.
    return ("warning", *objection[1:]) if objection and rule.limits in ("author", "committer") else objection


def _on_own_branch(branch: str, rule: Restriction, facts: Facts) -> _Objection | None:
    if rule.limits in ("creation", "updates", "other systems", *_ON_MERGING):
        return "failed", "so our pushes would be refused", _EXEMPT
    if rule.limits == "branch name":
        # Leaves are numbered from 1.
        return _tried(rule.pattern, [branch.removesuffix("0") + "1"], "its name", _EXEMPT)
    if rule.limits == "signatures":
        return None if facts.signs_commits else ("failed", "and git does not sign here", _SIGN)
    if rule.limits in _ON_HISTORY:
        return "warning", _ON_HISTORY[rule.limits], _EXEMPT
    return _anywhere(rule, facts)


def _anywhere(rule: Restriction, facts: Facts) -> _Objection | None:
    samples = facts.samples.get(rule.limits, [])
    if rule.limits == "message":
        return _tried(rule.pattern, samples, "a leaf's message", "Set [commits] title or sign_off to suit it.")
    if rule.limits in ("author", "committer"):
        remedy = "Set `git config user.email` to an address that it allows."
        return _tried(rule.pattern, samples, ", ".join(samples), remedy)
    if rule.limits == "files":
        return "warning", f"so a leaf that breaks it ({rule.says}) is refused", "Keep such work out of the epic."
    return "warning", "which this version does not know", "If it refuses or blocks a leaf, the run says so."


def _tried(pattern: Pattern, samples: Sequence[str], subject: str, remedy: str) -> _Objection | None:
    wanted = f"{'not ' * pattern.is_negated}{pattern.operator.replace('_', ' ')} `{pattern.text}`"
    try:
        allowed = [_matches(pattern, text) != pattern.is_negated for text in samples]
    except (re.error, KeyError):
        return "warning", f"and its pattern cannot be tried here ({wanted})", remedy
    if all(allowed):
        return None
    if any(allowed):
        return "warning", f"and {subject} does not always meet it ({wanted})", remedy
    return "failed", f"and {subject} does not meet it ({wanted})", remedy


def _matches(pattern: Pattern, text: str) -> bool:
    if pattern.operator == "regex":
        return bool(re.search(pattern.text, text))
    tests = {"starts_with": text.startswith, "ends_with": text.endswith, "contains": text.__contains__}
    return tests[pattern.operator](pattern.text)
