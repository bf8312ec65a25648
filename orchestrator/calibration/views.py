"""A calibration's document in the terminal, and as a page."""

import textwrap
from pathlib import Path
from typing import Any

from orchestrator.calibration.document import Document
from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.engine.transcript import Transcript
from orchestrator.views.logs import entry
from orchestrator.views.report.page import render
from orchestrator.views.status import money

LABELS = {
    "solved": "Bugs solved",
    "passed_wrong": "Wrong fixes let through",
    "stopped": "Planted defects stopped",
    "regressions_stopped": "Real regressions stopped",
    "false_alarms": "False alarms on real fixes",
    "told_apart": "Defect and fix told apart",
}
_DETAIL_CHARS = 160
# The page shows this much of the end of each step. The files hold the rest.
_STEP_CHARS = 4000


def count(rate: Document) -> str:
    return f"{rate['count']} of {rate['of']}"


def share(rate: Document) -> str:
    low, high = rate["interval"]
    return f"{rate['count'] / rate['of']:.0%} ({low:.0%} to {high:.0%})" if rate["of"] else "not tried"


def chance(measure: Document) -> str:
    return f"{'within' if measure['within_chance'] else 'beyond'} chance (p = {measure['p_value']:.2g})"


def notes(result: Document) -> list[str]:
    said = []
    if result["solved_but_held"]:
        said.append(f"The pipeline would not have landed {result['solved_but_held']} of the right fixes.")
    if blindly := result["stopped_blindly"]:
        said.append(f"For {blindly} of the stopped defects, review objected just as much to the real fix.")
    for found in result["reproduced_in_real_fixes"]:
        said.append(
            f"No false alarm, since a run passes before {found['commit'][:10]} and fails on it: {found['finding']}"
        )
    if reviewers := result["reviewers"]:
        said.append(_about_one_call(reviewers))
    if result["no_verdict"]:
        said.append(f"{result['no_verdict']} of the reviews ended with no verdict, which would fail a leaf.")
    if (other := result["comparison"]) and not other["measures"]:
        said.append(f"Run {other['run']} has finished none of these cases, so there is nothing to compare.")
    return [*said, *result["warnings"]]


def _about_one_call(reviewers: Document) -> str:
    if missed := reviewers["missed_at_lines"]:
        return (
            f"One reviewer missed {len(missed)} of those that the lenses stopped (p = {reviewers['p_value']:.2g}). "
            f"The smallest such change has {missed[0]} lines, so keep `one_call_below` at or under that."
        )
    return (
        "One reviewer missed no fault that the lenses stopped, in changes of up to "
        f"{reviewers['most_lines']} lines. Nothing here supports a higher `one_call_below`."
    )


def reviewer_rows(reviewers: Document) -> list[tuple[str, ...]]:
    """A heading, and then each measure for the lenses and for the combined reviewer."""
    both = (reviewers["lenses"], reviewers["combined"])
    counted = [
        (LABELS["stopped"], "defects_stopped", reviewers["defects"]),
        (LABELS["regressions_stopped"], "regressions_stopped", reviewers["regressions"]),
        (LABELS["false_alarms"], "false_alarms", reviewers["sound"]),
    ]
    return [
        ("On the same changes", "each lens", "one reviewer"),
        *((label, *(f"{score[name]} of {tried}" for score in both)) for label, name, tried in counted),
        ("Agent calls", *(str(score["calls"]) for score in both)),
        ("Cost", *(money(score["cost_usd"]) for score in both)),
    ]


def summary(result: Document) -> str:
    state = "" if result["complete"] else ", unfinished"
    lines = ["", f"Run {result['run']} ({result['agents']}) on {len(result['cases'])} cases{state}", ""]
    lines.append(f"{'':<38}rate (95% interval)")
    lines += [f"{LABELS[name]:<28}{count(rate):<10}{share(rate)}" for name, rate in result["rates"].items()]
    lines += ["", f"Cost: {money(result['cost_usd'])}{_per_solved(result)}", ""]
    lines.append(f"{'Lens':<20}{'stopped':>8}{'only it':>9}{'false alarms':>14}{'cost':>10}")
    for lens, it in result["lenses"].items():
        lines.append(f"{lens:<20}{it['stopped']:>8}{it['only']:>9}{it['false_alarms']:>14}{money(it['cost_usd']):>10}")
    if result["reviewers"]:
        lines.append("")
        lines += [f"{label:<28}{lenses:<12}{one}" for label, lenses, one in reviewer_rows(result["reviewers"])]
    lines += ["", "Failures"] * bool(result["failures"])
    for failure in result["failures"]:
        lines.append(f"  {failure['commit'][:10]} {failure['outcome'].replace('_', ' ')}: {failure['subject']}")
        lines += [f"    {textwrap.shorten(failure['detail'], _DETAIL_CHARS)}", f"    {failure['transcripts']}"]
    if (other := result["comparison"]) and other["measures"]:
        lines += ["", f"Against run {other['run']} ({other['agents']}){_per_solved(other)}"]
        lines.append(f"{'On the cases of both':<28}{'this':<10}that")
        for name, it in other["measures"].items():
            lines.append(f"{LABELS[name]:<28}{count(it['now']):<10}{count(it['then']):<10}{chance(it)}")
    lines += [f"\n{textwrap.fill(note, 80)}" for note in notes(result)]
    return printable(redact("\n".join([*lines, "", f"Page: {result['page']}"])))


def preview(result: Document) -> str:
    lines = [""] * bool(result["cases"])
    for case in result["cases"]:
        more = f" and {len(case['tests']) - 1} more" * (len(case["tests"]) > 1)
        lines += [f"{case['commit'][:10]} {case['subject']}", f"    fails without it: {case['tests'][0]}{more}"]
    for case in result["regressions"]:
        lines += [
            f"{case['commit'][:10]} {case['subject']}",
            f"    broke, until {case['fixed_by'][:10]}: {case['tests'][0]}",
        ]
    said = [_forecast(result["forecast"]), *result["warnings"]] if lines else result["warnings"]
    return printable(redact("\n".join([*lines, *(f"\n{textwrap.fill(note, 80)}" for note in said)])))


def page(result: Document) -> str:
    helpers: dict[str, Any] = {"count": count, "share": share, "chance": chance, "steps": _steps}
    helpers["reviewer_rows"] = reviewer_rows
    return render("calibration.html", result=result, labels=LABELS, notes=notes(result), **helpers)


def _forecast(forecast: Document) -> str:
    if not forecast["trials"]:
        return "These agents have finished every trial. Without --dry-run you get the result, at no cost."
    cost = " to ".join(map(money, forecast["cost_usd"])) if forecast["cost_usd"] else "an unknown cost"
    calls = " to ".join(map(str, forecast["calls"]))
    return f"Forecast for {forecast['trials']} trials: {calls} agent calls, {cost}. It rests on {forecast['basis']}."


def _per_solved(result: Document) -> str:
    cost = result["cost_per_solved_usd"]
    return "" if cost is None else f"; {money(cost)} for each solved bug"


def _steps(transcripts: str) -> dict[str, str]:
    """What was said in each step of a trial, but for the prompts."""
    steps = {}
    for file in sorted(Path(transcripts).rglob("*.jsonl"), key=lambda file: file.name):
        said = [entry(said) for said in Transcript(file).new_entries() if said["kind"] != "prompt"]
        steps[file.stem] = "\n".join(said)[-_STEP_CHARS:]
    return steps
