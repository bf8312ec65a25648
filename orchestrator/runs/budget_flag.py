"""`--budget` binds every later command on its epic, until another is given or `[limits] budget_usd` changes."""

from msgspec.structs import replace

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.core.stored import Stored
from orchestrator.engine.journal import Journal
from orchestrator.runs.store import Store, run_name


class BudgetFlag(Stored, frozen=True):
    usd: float | None
    setting_usd: float | None
    """The setting that it was given beside."""


def binding_flag(project: Project, epic: int, given: float | None) -> BudgetFlag:
    setting = project.settings.limits.budget_usd
    if given is not None:
        return BudgetFlag(given, setting)
    with Journal(project.state_dir, write=False) as journal:
        last, record = journal.fact(_key(epic), BudgetFlag), Store(journal, epic).epic()
    if last is None:
        return BudgetFlag(record.budget_flag_usd if record else None, setting)
    return last if last.setting_usd == setting else BudgetFlag(None, setting)


def remember_flag(journal: Journal, epic: int, flag: BudgetFlag) -> None:
    if journal.fact(_key(epic), BudgetFlag) != flag:
        journal.set_fact(_key(epic), flag)


def with_budget(project: Project, budget_usd: float | None) -> Project:
    if budget_usd is None:
        return project
    if not 0 <= budget_usd < float("inf"):
        raise UsageError(f"--budget must be an amount in dollars, not {budget_usd}")
    settings = project.settings
    return replace(project, settings=replace(settings, limits=replace(settings.limits, budget_usd=budget_usd)))


def _key(epic: int) -> str:
    return f"budget:{run_name(epic)}"
