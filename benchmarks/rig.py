"""What the benchmarks and campaigns share."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.environment import clean_environment


@contextmanager
def scratch():
    """A temporary folder, and for as long as it lasts an environment with a fresh HOME and no keys."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="orchestrator-bench-", ignore_cleanup_errors=True) as name:
        os.environ.clear()
        os.environ.update(clean_environment(Path(name) / "home"))
        try:
            yield Path(name)
        finally:
            os.environ.clear()
            os.environ.update(before)
