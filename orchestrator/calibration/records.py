"""What a calibration keeps in the state folder. This is a stored format: fields may be added, with defaults."""

from pathlib import Path
from typing import Literal

import msgspec

from orchestrator.core.disk import write_whole
from orchestrator.core.errors import FailedClosed
from orchestrator.core.settings import Project
from orchestrator.core.stored import Stored
from orchestrator.engine.journal import encode

TrialKind = Literal["author", "defect", "sound", "regression"]
TrialOutcome = Literal[
    "solved", "passed_wrong", "unsolved", "stopped", "missed", "accepted", "false_alarm", "no_verdict"
]
REVIEW_KINDS: tuple[TrialKind, ...] = ("defect", "sound", "regression")


class Case(Stored, frozen=True):
    """A past fix whose tests fail when it is undone on `base`.

    Or, with `faulty_lines`, a regression: a commit that broke those tests, and `base` is the fix that mended it.
    """

    commit: str
    base: str
    subject: str
    tests: tuple[str, ...]
    excused: tuple[str, ...] = ()
    """Tests that judge no author: they are red or flaky on the base, or need a name that the fix made up."""
    needed_hunk: int | None = None
    """Which of the fix's hunks the defective change lacks. With none, that change undoes the whole fix."""
    outdates_tests: bool = False
    """Whether the tests from before the fix fail with it."""
    faulty_lines: tuple[tuple[str, int], ...] = ()
    """The file and number of each line of a regression that its fix changed."""


class TrialResult(Stored, frozen=True):
    outcome: TrialOutcome
    detail: str = ""
    lenses: tuple[str, ...] = ()
    """Those whose findings stopped the defect, or raised the false alarm."""
    held: bool = False
    """Whether the pipeline would not have landed a fix that is right."""
    objections: tuple[tuple[str, str], ...] = ()
    """The lens and severity of each finding that stopped the defect, or was confirmed at its place in the real fix."""
    lines: int = 0
    """How many the reviewed change adds and removes."""
    reproduced: tuple[str, ...] = ()
    """The findings on a real fix whose reproduction fails with it and passes before it. They are no false alarms."""


class Spent(Stored, frozen=True):
    calls: int = 0
    cost_usd: float | None = 0.0
    charged_usd: float = 0.0
    """What counts against the budget. It is known even when the cost is not."""
    tokens: int = 0
    """Likewise."""
    seconds: float = 0.0
    dearest_usd: float = 0.0
    """The cost of the dearest single call."""
    by_lens: dict[str, float | None] = msgspec.field(default_factory=dict)


class Trial(Stored, frozen=True):
    case: Case
    kind: TrialKind
    spent: Spent
    transcripts: str
    verdict: TrialResult | None = None
    """None while it is unfinished."""
    combined: bool = False
    """Whether one reviewer had all the lenses."""

    @property
    def went_well(self) -> bool:
        return self.verdict is not None and self.verdict.outcome in ("solved", "stopped", "accepted")


class Run(Stored, frozen=True):
    """All trials of one set of agents, prompts and workflow."""

    id: str
    agents: str
    lenses: tuple[str, ...]
    updated: float = 0.0
    trials: dict[str, Trial] = msgspec.field(default_factory=dict)

    def finished(self, kind: TrialKind, *, combined: bool = False) -> dict[str, Trial]:
        """By the commit of their case."""
        of_kind = (trial for trial in self.trials.values() if (trial.kind, trial.combined) == (kind, combined))
        return {trial.case.commit: trial for trial in of_kind if trial.verdict}


def calibration_dir(project: Project) -> Path:
    return project.state_dir / "calibration"


def run_dir(project: Project, run_id: str) -> Path:
    return calibration_dir(project) / "runs" / run_id


def save_run(project: Project, run: Run) -> None:
    write_whole(run_dir(project, run.id) / "run.json", encode(run).encode())


def load_runs(project: Project) -> list[Run]:
    """The latest first."""
    runs = []
    for file in calibration_dir(project).glob("runs/*/run.json"):
        try:
            runs.append(msgspec.json.decode(file.read_bytes(), type=Run))
        except msgspec.DecodeError as error:
            raise FailedClosed(f"{file} is damaged: {error}", "Remove its folder to forget that run.") from None
    return sorted(runs, key=lambda run: -run.updated)
