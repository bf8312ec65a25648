"""The roles that agents play. A new role is a name in `Role`, a row in `ROLE_TABLE`, and its prompt."""

from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal[
    "scout", "plan", "implement", "integrate", "review", "skeptic", "fix", "resolve", "audit", "diagnose", "verify",
    "setup",
]  # fmt: skip


@dataclass(frozen=True)
class RoleSpec:
    schema: str
    """The name of the file under `schemas/` that its output must fit."""
    edits: bool
    """Whether it may change files. Any other role is read-only."""
    in_wave: bool
    """Whether a wave may call it, and so checks its back end first."""
    judges: bool = False
    """Whether it may run commands in a throw-away copy."""


# A wave checks its roles in this order, so that a fault that they share is reported for `implement`.
ROLE_TABLE: dict[Role, RoleSpec] = {
    "implement": RoleSpec(schema="implement", edits=True, in_wave=True),
    "review": RoleSpec(schema="review", edits=False, in_wave=True, judges=True),
    "skeptic": RoleSpec(schema="skeptic", edits=False, in_wave=True, judges=True),
    "fix": RoleSpec(schema="fix", edits=True, in_wave=True),
    "verify": RoleSpec(schema="verify", edits=False, in_wave=True, judges=True),
    "resolve": RoleSpec(schema="fix", edits=True, in_wave=True),
    "scout": RoleSpec(schema="scout", edits=False, in_wave=True),
    "plan": RoleSpec(schema="plan", edits=False, in_wave=True),
    "integrate": RoleSpec(schema="implement", edits=True, in_wave=True),
    "audit": RoleSpec(schema="audit", edits=False, in_wave=False, judges=True),
    "diagnose": RoleSpec(schema="diagnose", edits=False, in_wave=False),
    "setup": RoleSpec(schema="setup", edits=True, in_wave=False),
}
ALL_ROLES: tuple[Role, ...] = get_args(Role)
WAVE_ROLES: tuple[Role, ...] = tuple(role for role, spec in ROLE_TABLE.items() if spec.in_wave)
