"""What makes two calibrations one run: the same agents, prompts and workflow."""

from orchestrator.calibration.records import Run, Spent, TrialKind, load_runs
from orchestrator.core.resources import BUNDLED
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.engine.journal import digest
from orchestrator.steps.workflow import leaf_workflow


def current_run(project: Project) -> Run:
    """The run of today's set-up, with the trials that it has had."""
    settings, workflow = project.settings, leaf_workflow(project.root)
    folders = (BUNDLED / "prompts", project.root / ".orchestrator" / "prompts")
    prompts = {file.name: file.read_text("utf-8-sig", "replace") for at in folders for file in at.glob("*.md")}
    agents = [settings.agent(role) for role in WAVE_ROLES]
    rules = [settings.lazy_skeptics, settings.unresolved_blocking, settings.proof.required]
    run_id = digest([agents, prompts, workflow, rules])[:8]
    kept = next((run for run in load_runs(project) if run.id == run_id), None)
    return kept or Run(run_id, describe_agents(project), tuple(workflow.lenses))


def describe_agents(project: Project) -> str:
    """The author's back end, model and effort, and those of the roles that have others."""

    def name(agent: AgentSettings) -> str:
        return " ".join(filter(None, [agent.backend, agent.model, agent.effort and f"at {agent.effort} effort"]))

    names = {role: name(project.settings.agent(role)) for role in WAVE_ROLES}
    others = [f"{role}: {named}" for role, named in names.items() if named != names["implement"]]
    return "; ".join([names["implement"], *others])


def measured(project: Project, *kinds: TrialKind) -> list[Spent]:
    """What the finished trials of today's models took, whatever the prompts were."""
    agents = describe_agents(project)
    runs = [run for run in load_runs(project) if run.agents == agents]
    trials = (trial for run in runs for kind in kinds for trial in run.finished(kind).values())
    return [trial.spent for trial in trials if trial.spent.calls]
