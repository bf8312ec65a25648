"""The id under which release `40dba0c` stored a calibration.

It hashed its own prompts and workflow with the user's, so they are kept beside this file, only to be hashed.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, defstruct

from orchestrator.core.settings import AgentSettings
from orchestrator.engine.journal import digest
from orchestrator.steps.workflow import LeafWorkflow

_AGENT_FIELDS = (
    *("backend", "model", "base_url", "command", "api_key_env", "api", "fallback_model"),
    *("max_turns", "max_output_tokens", "context_tokens", "effort", "service_tier"),
)
_WORKFLOW_FIELDS = ("lenses", "skeptics", "rounds", "gate_fixes", "repairs", "diff_part_chars", "max_findings")


def released_id(
    agents: Sequence[AgentSettings], prompts: Mapping[str, str], workflow: LeafWorkflow | None, rules: object
) -> str:
    """`prompts` and `workflow` are the user's own."""
    bundled = json.loads(Path(__file__).with_name("bundled-40dba0c.json").read_bytes())
    their_agents = [_with_only(_AGENT_FIELDS, agent) for agent in agents]
    their_workflow = _with_only(_WORKFLOW_FIELDS, workflow or LeafWorkflow(**bundled["workflow"]))
    return digest([their_agents, bundled["prompts"] | dict(prompts), their_workflow, rules])[:8]


def _with_only(fields: Sequence[str], section: Struct) -> Struct:
    """A struct, since a digest keeps the order of its fields and sorts those of a dict."""
    return defstruct("Released", fields)(*(getattr(section, name) for name in fields))
