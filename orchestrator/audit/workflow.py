"""The data of `audit` and `verify`, from `workflows/audit.toml`."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from orchestrator.core.errors import UsageError
from orchestrator.core.loading import read_toml
from orchestrator.core.resources import overridable
from orchestrator.core.settings import Count, Section

# A domain's name is also that of its report's file.
Name = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]*\Z", description="lower-case text, like `dead-code`")]


class Specialist(Section, frozen=True):
    focus: str
    sensitive: bool = False
    """What it finds is not posted where strangers can read it."""


class Domain(Specialist, frozen=True):
    include: tuple[str, ...] = ("**",)
    skip: tuple[str, ...] = ()
    """Names of `groups`."""


class AuditWorkflow(Section, frozen=True):
    domains: Annotated[dict[Name, Domain], Meta(min_length=1)]
    specialists: Annotated[dict[Name, Specialist], Meta(min_length=1)]
    skeptics: Annotated[tuple[str, ...], Meta(min_length=1)]
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    partition_bytes: Annotated[int, Meta(ge=1000)] = 240_000
    partition_files: Count = 100
    # One leaf may get all the findings of a part, and they must fit in its issue.
    diagnose_findings: Annotated[int, Meta(ge=1, le=100)] = 60


def audit_workflow(root: Path) -> AuditWorkflow:
    file = overridable(root, "workflows/audit.toml")
    workflow = read_toml(file, AuditWorkflow)
    for name, domain in workflow.domains.items():
        for group in set(domain.skip) - workflow.groups.keys():
            message = f"{file}: the domain `{name}` skips `{group}`, which is not under [groups]"
            raise UsageError(message, "Add that group, or take it out of `skip`.")
    return workflow
