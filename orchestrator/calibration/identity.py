"""What makes two calibrations one run: the same agents, and the same prompts and workflow of the user's own.

Our bundled wording and our new settings do not count, so an upgrade pays for no trial again.
"""

from msgspec import structs

from orchestrator.calibration.records import Run, Spent, TrialKind, load_runs
from orchestrator.calibration.released_ids import released_id
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.core.settings import AgentSettings, Project, Section
from orchestrator.engine.journal import digest
from orchestrator.steps.workflow import leaf_workflow


def current_run(project: Project) -> Run:
    """The run of today's set-up, with the trials that it has had."""
    settings, workflow = project.settings, leaf_workflow(project.root)
    own = project.root / ".orchestrator"
    prompts = {file.name: file.read_text("utf-8-sig", "replace") for file in own.glob("prompts/*.md")}
    own_workflow = workflow if (own / "workflows" / "leaf.toml").is_file() else None
    agents = [settings.agent(role) for role in WAVE_ROLES]
    rules = [settings.lazy_skeptics, settings.unresolved_blocking, settings.proof.required]
    run_id = digest([list(map(_chosen, agents)), prompts, own_workflow and _chosen(own_workflow), rules])[:8]
    ids = (run_id, released_id(agents, prompts, own_workflow, rules))
    kept = next((run for run in load_runs(project) if run.id in ids), None)
    return kept or Run(run_id, describe_agents(project), tuple(workflow.lenses))


def _chosen(section: Section) -> dict[str, object]:
    """The values that are not the defaults."""
    values = structs.asdict(section)
    return {field.name: values[field.name] for field in structs.fields(section) if values[field.name] != field.default}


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
