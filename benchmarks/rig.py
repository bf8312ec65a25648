"""What the benchmarks and campaigns share."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.environment import CACHE, clean_environment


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


def clone_of(url):
    """A bare one, which is kept in .cache."""
    folder = CACHE / "histories" / url.rpartition("/")[2]
    if not folder.exists():
        subprocess.run(["git", "clone", "--quiet", "--bare", url, folder], check=True)
    return folder
