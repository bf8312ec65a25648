"""The data that ships with the package: workflows, prompts, schemas and the demo's sample."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.core.roles import ROLE_TABLE, Role

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the data inside the package; a checkout holds it beside the package.
BUNDLED = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent


def overridable(root: Path, name: str) -> Path:
    """A prompt or workflow such as `prompts/fix.md`: the one under the user's `.orchestrator/`, else ours."""
    theirs = root / ".orchestrator" / name
    return theirs if theirs.is_file() else BUNDLED / name


@cache
def schema(role: Role) -> dict[str, Any]:
    """The JSON Schema of a role's output."""
    name = ROLE_TABLE[role].schema
    loaded: dict[str, Any] = json.loads((BUNDLED / "schemas" / f"{name}.json").read_text("utf-8"))
    return loaded
