import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.arguments import Budget
from orchestrator.core.errors import UsageError

if TYPE_CHECKING:
    from orchestrator.commands.wave import WaveOutcome
    from orchestrator.core.settings import Project

_SCRIPTED = """\
A sample shop with nine real bugs, and an epic to mend them. The agents'
answers are scripted: no model is called. Git, gates, journal and bus are real.
Watch for a retried overload and a proven fix (#2), a shared file (#2, #3), a
false finding that a run refutes (#4), a reproduced finding (#5), a large leaf
(#6), a deferred finding (#7), a scout and an empty test that is caught (#8),
an issue that is already done (#10), a question that holds a leaf until a
comment answers it (#11), and leaves stacked on others that have yet to land.
"""
_SCRIPTED_AUDIT = """\
A sample shop with real bugs, and no issue about them. The agents' answers are
scripted: no model is called. Scanner, git, gates, journal and bus are real.
Of the auditors' findings one is dropped for a false quote, two are merged,
and one is refuted. The rest of the grave ones become an epic, which lands."""
_SCRIPTED_CALIBRATION = """\
A sample shop with past fixes. Two scripted agents are measured on them: one is
right half of the time, and one always. No model is called, and the costs are
made up. Git, gates and the pipeline are real."""
_ANSWER = "Use a minus sign."
_CLOSING = """
Look around:
  cd {repo}
  git log --stat {target}
  orchestrator status epic-{epic}
  orchestrator logs epic-{epic} {leaf} --no-prompts
  and open {report}

On your own repository:
  orchestrator init && orchestrator doctor
  orchestrator plan epic-N
  orchestrator wave epic-N --budget 50"""


def demo_command(
    backend: Annotated[str | None, typer.Option(metavar="B", help="Use a real model, which costs money.")] = None,
    model: Annotated[str | None, typer.Option(metavar="M", help="The model, with --backend.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Its server, with --backend.")] = None,
    budget: Budget = None,
    folder: Annotated[Path | None, typer.Option("--dir", help="A new folder for it. Default: a temporary one.")] = None,
    audit: Annotated[bool, typer.Option("--audit", help="The whole loop: scan, audit, epic, wave, verify.")] = False,
    calibrate: Annotated[bool, typer.Option("--calibrate", help="Measure agents on the past fixes.")] = False,
) -> None:
    """Land an epic on a bundled sample, with no key and no network."""
    import tempfile

    from orchestrator.cli.audit import holds_after_wave
    from orchestrator.cli.progress import conclude, follow
    from orchestrator.commands.demo.sample import lay_out
    from orchestrator.commands.report import load_report
    from orchestrator.commands.status import status
    from orchestrator.commands.wave import wave
    from orchestrator.runs.waiting import finished
    from orchestrator.views.report.page import html

    agent = {key: value for key, value in {"backend": backend, "model": model, "base_url": base_url}.items() if value}
    if agent and not backend:
        raise UsageError("--model and --base-url need --backend", "Such as: --backend anthropic")
    if audit and calibrate:
        raise UsageError("--audit and --calibrate are two demos", "Run one at a time.")
    folder = (folder or Path(tempfile.mkdtemp(prefix="orchestrator-demo-"))).resolve()
    project = lay_out(folder, agent, pace_s=1.2 if sys.stdout.isatty() else 0, to_audit=audit)
    if calibrate:
        _calibrate(project, budget, is_scripted=not agent)
        return
    scripted = _SCRIPTED_AUDIT if audit else _SCRIPTED
    print(f"A sample shop with real bugs, to be mended on {backend}.\n" if agent else scripted, flush=True)
    epic = 1
    if audit:
        epic, budget = _find_epic(project, budget, folder / "audit")
        _announce(f"wave epic-{epic} --verify")
    holds = True

    def verify(outcome: "WaveOutcome") -> None:
        nonlocal holds
        holds = not audit or holds_after_wave(project, outcome, budget)

    outcome = follow(project, lambda listener: wave(project, epic, listener, budget_usd=budget), then=verify)
    asking = [] if agent or outcome.halt else [row.id for row in status(project, epic).leaves if row.question]
    for leaf in asking:
        _comment(project, leaf, _ANSWER)
    if asking:
        _announce(f"wave epic-{epic}")
        outcome = follow(project, lambda listener: wave(project, epic, listener, budget_usd=budget))
    report = load_report(project, outcome.epic)
    (folder / "report.html").write_text(html(report), "utf-8", "replace")
    places = {"repo": project.root, "target": report.status.epic.target, "report": folder / "report.html"}
    print(_CLOSING.format(epic=outcome.epic, leaf=report.status.leaves[0].id, **places))
    if not holds or (asking and not all(map(finished, report.status.leaves))):
        raise typer.Exit(1)
    conclude(outcome)


def _find_epic(project: "Project", budget: float | None, out: Path) -> tuple[int, float | None]:
    """Scan and audit the sample. Returns the epic, and what is left of the budget."""
    from contextlib import chdir, suppress

    from orchestrator.audit.flow import audit
    from orchestrator.audit.views.terminal import summary
    from orchestrator.cli.progress import print_event
    from orchestrator.cli.scan import scan_command
    from orchestrator.commands.interruption import run_flow
    from orchestrator.runs.budget_flag import with_budget

    _announce("scan")
    with chdir(project.root), suppress(typer.Exit):
        scan_command()
    _announce("audit --file-epic")
    result = run_flow(audit(with_budget(project, budget), print_event, out=out, file_epic=True))
    print(summary(result), flush=True)
    if result.halt or not result.epic:
        raise result.halt or typer.Exit(0 if result.complete else 1)
    return result.epic, budget and max(budget - sum(call.cost_usd or 0 for call in result.calls), 0)


def _calibrate(project: "Project", budget: float | None, *, is_scripted: bool) -> None:
    from orchestrator.cli.calibrate import calibrated
    from orchestrator.commands.demo.sample_history import with_history, with_skill
    from orchestrator.runs.budget_flag import with_budget

    project = with_history(project)
    print(_SCRIPTED_CALIBRATION if is_scripted else "A sample shop with past fixes.", flush=True)
    for skill in ["half", "perfect"] if is_scripted else [None]:
        _announce("calibrate --cases 2")
        calibrated(with_budget(with_skill(project, skill) if skill else project, budget), 2)
    print(f"\nLook around:\n  cd {project.root}\n  orchestrator calibrate --dry-run")


def _comment(project: "Project", leaf: int, text: str) -> None:
    """As a person would. On the local forge a comment is a file."""
    file = Path(project.settings.forge.issues, f"{leaf}.comments", "answer.md")
    print(f'\nA comment on #{leaf} answers it:\n$ echo "{text}" > {file}', flush=True)
    (project.root / file).write_text(f"{text}\n", "utf-8")


def _announce(words: str) -> None:
    print(f"\n$ orchestrator {words}", flush=True)
