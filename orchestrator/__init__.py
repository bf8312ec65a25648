"""Has coding agents resolve the leaves of an epic in parallel, and lands them one at a time.

The names in `__all__` are public (see docs/api.md). They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.agents.backend import Backend, Job
    from orchestrator.agents.failures import Failure, Kind
    from orchestrator.api import plan, run, status
    from orchestrator.core.errors import FailedClosed, Interrupted, OrchestratorError, Paused, StepFailed, UsageError
    from orchestrator.core.issues import Brief, Comment, Draft, Issue
    from orchestrator.core.settings import Project
    from orchestrator.core.usage import Usage
    from orchestrator.forge.changes import Changes
    from orchestrator.forge.local.forge import LocalForge
    from orchestrator.forge.protocol import Check, Forge, Proposal, Standing, Target

_HOMES = {
    "api": ("plan", "run", "status"),
    "core.errors": ("FailedClosed", "Interrupted", "OrchestratorError", "Paused", "StepFailed", "UsageError"),
    "agents.backend": ("Backend", "Job"),
    "agents.failures": ("Failure", "Kind"),
    "core.usage": ("Usage",),
    "core.settings": ("Project",),
    "core.issues": ("Brief", "Comment", "Draft", "Issue"),
    "forge.protocol": ("Check", "Forge", "Proposal", "Standing", "Target"),
    "forge.changes": ("Changes",),
    "forge.local.forge": ("LocalForge",),
}
__all__ = [
    "Backend", "Brief", "Changes", "Check", "Comment", "Draft", "FailedClosed", "Failure", "Forge", "Interrupted",
    "Issue", "Job", "Kind", "LocalForge", "OrchestratorError", "Paused", "Project", "Proposal", "Standing",
    "StepFailed", "Target", "Usage", "UsageError", "plan", "run", "status",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
