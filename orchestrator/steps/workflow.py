"""The leaf pipeline's data, from `workflows/leaf.toml`."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from orchestrator.core.loading import read_toml
from orchestrator.core.resources import overridable
from orchestrator.core.settings import Count, Section


class LeafWorkflow(Section, frozen=True):
    lenses: Annotated[dict[str, str], Meta(min_length=1)]
    skeptics: Annotated[tuple[str, ...], Meta(min_length=1)]
    rounds: Count = 2
    gate_fixes: Annotated[int, Meta(ge=0)] = 2
    repairs: Annotated[int, Meta(ge=0)] = 2
    diff_part_chars: Annotated[int, Meta(ge=1000)] = 120_000
    small_change_lines: Annotated[int, Meta(ge=0)] = 100
    max_findings: Count = 40


def leaf_workflow(root: Path) -> LeafWorkflow:
    return read_toml(overridable(root, "workflows/leaf.toml"), LeafWorkflow)
