"""Optional parts. A missing one gives its install command."""

import shlex
import sys
from importlib.util import find_spec

from orchestrator.core.errors import UsageError


def require_extra(extra: str, package: str) -> None:
    if not find_spec(package):
        from importlib.metadata import requires

        # By the package's own name: ours may be another project's on the package index.
        wanted = next(line for line in requires("orchestrator") or [] if line.startswith(package)).partition(";")[0]
        raise UsageError(
            f"the `{extra}` extra is not installed",
            f"Install it: {shlex.join([sys.executable, '-m', 'pip', 'install', wanted])}",
        )
