"""`--budget` binds every later command on its epic, until another is given or `[limits] budget_usd` changes."""

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.core.stored import Stored
from orchestrator.engine.journal import Journal
from orchestrator.runs.store import run_name


class BudgetFlag(Stored, frozen=True):
    usd: float | None
    setting_usd: float | UnsetType | None = UNSET
    """The setting that it was given beside. Where that is not known, the flag binds."""


def binding_flag(project: Project, epic: int, given: float | None) -> BudgetFlag:
    setting = project.settings.limits.budget_usd
    if given is not None:
        return BudgetFlag(given, setting)
    with Journal(project.state_dir, write=False) as journal:
        last = journal.fact(_key(epic), BudgetFlag)
    if last and last.setting_usd in (setting, UNSET):
        return BudgetFlag(last.usd, setting)
    return BudgetFlag(None, setting)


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
