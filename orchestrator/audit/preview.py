"""`audit --dry-run`: the partitions and a forecast. It calls no model and keeps nothing."""

from orchestrator.agents.prices import price
from orchestrator.audit.flow import commit_to_audit, today
from orchestrator.audit.memory import Memory
from orchestrator.audit.panel import quotable
from orchestrator.audit.part import WHOLE, Part
from orchestrator.audit.scope import find_scope
from orchestrator.audit.views.facts import Preview
from orchestrator.audit.workflow import audit_workflow
from orchestrator.core.settings import Project
from orchestrator.core.usage import Usage
from orchestrator.engine.journal import Journal
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.steps.prompts import Prompts, repository_rules

# Assumed, not measured: the usual rule of thumb for tokens, and an answer of half a dozen findings.
_BYTES_A_TOKEN = 4
_OUTPUT_TOKENS = 1500
# The tags and the label around a quoted file.
_FRAME_BYTES = 48


def preview(project: Project, *, rev: str | None = None, full: bool = False, part: Part = WHOLE) -> Preview:
    git, workflow = Git(project.root), audit_workflow(project.root)
    commit = commit_to_audit(git, open_forge(project, git), rev)
    with Journal(project.state_dir, write=False) as journal:
        memory = Memory(journal)
        run, results = memory.current_run(commit, today(), full=full and part.is_whole), memory.results()
    valid = range(run.since, run.number + 1)
    coverage = find_scope(project, workflow, commit, results, valid, part, afresh=full and not part.is_whole).coverage

    prompts = Prompts(project.root)
    values = quotable({}, 0) | {"rules": repository_rules(git, commit), "leads": [], "earlier": []}
    bare = {
        name: len("".join(prompts.render("audit", values | {"domain": name, "focus": domain.focus})))
        for name, domain in workflow.domains.items()
    }
    parts = coverage.partitions
    size = sum(bare[p.domain] + p.bytes + sum(len(path) + _FRAME_BYTES for path in p.files) for p in parts)
    tokens, agent = size // _BYTES_A_TOKEN, project.settings.agent("audit")
    mean = Usage(tokens // max(len(parts), 1), _OUTPUT_TOKENS)
    a_call = price(project.settings, agent.backend or "", agent.model, mean) if parts else 0.0
    basis = (
        f"one request a call, {_BYTES_A_TOKEN} bytes a token, {_OUTPUT_TOKENS:,} tokens an answer, list prices and no "
        f"cache. An auditor's own reading, {len(workflow.skeptics)} skeptics for each P0 or P1 finding and the "
        "diagnosis come on top"
    )
    cost = None if a_call is None else round(a_call * len(parts), 2)
    return Preview(commit, project.state_dir, coverage, tokens, cost, basis)
