"""`calibrate`: the result beside an earlier run's and as a page, or the cases with a forecast."""

from orchestrator.calibration import views
from orchestrator.calibration.document import Document, document
from orchestrator.calibration.flow import Calibration
from orchestrator.calibration.records import Run, load_runs, run_dir
from orchestrator.calibration.scores import compare
from orchestrator.commands.forecast import review_range, small_leaf_range
from orchestrator.core.disk import write_whole
from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project


def named_run(project: Project, run_id: str) -> Run:
    runs = load_runs(project)
    if found := next((run for run in runs if run.id == run_id.strip().lower()), None):
        return found
    known = ", ".join(f"{run.id} ({run.agents})" for run in runs) or "none yet"
    raise UsageError(f"there is no calibration run `{run_id}`", f"The runs are: {known}.")


def result(project: Project, calibration: Calibration, other: Run | None) -> Document:
    """Writes the page. Unless `other` is given, it is the latest run that shares a case."""
    run = calibration.run
    other = other or next((old for old in load_runs(project) if old.id != run.id and compare(run, old)), None)
    page = run_dir(project, run.id) / "report.html"
    described = document(calibration, other) | {"page": str(page)}
    write_whole(page, views.page(described).encode(errors="replace"))
    return described


def preview(project: Project, calibration: Calibration) -> Document:
    authors = sum(planned.kind == "author" for planned in calibration.left)
    combined = sum(planned.combined for planned in calibration.left)
    reviews = len(calibration.left) - authors - combined
    leaf, basis = small_leaf_range(project)
    one_round, review_basis = review_range(project)
    ends = list(zip(leaf, one_round, strict=True))
    # A combined review is a round with one call in place of the lenses'.
    spared = combined * (min(len(calibration.run.lenses), round(one_round[0].calls)) - 1)
    rounds = [reviews + combined - spared / review.calls for review in one_round]
    costs = [
        round(authors * author.cost_usd + count * review.cost_usd, 2)
        for (author, review), count in zip(ends, rounds, strict=True)
        if author.cost_usd is not None and review.cost_usd is not None
    ]
    forecast = {
        "trials": len(calibration.left),
        "calls": [
            round(authors * author.calls + (reviews + combined) * review.calls) - spared for author, review in ends
        ],
        "cost_usd": costs or None,
        "basis": f"{basis}, and for the review trials on {review_basis}",
    }
    return document(calibration, None) | {"complete": False, "forecast": forecast}
