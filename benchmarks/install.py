"""Installs the wheel, and the last commit from a git URL, as a stranger would, and runs the demo from each."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.environment import ROOT, clean_environment


def check(folder, name, source):
    """pip keeps this machine's settings, to reach its index. The installed program gets none of them."""
    venv, empty = folder / name, folder / f"{name}-empty"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [venv / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "-c", ROOT / "constraints.txt"]
    subprocess.run([*pip, source], check=True)
    empty.mkdir()
    env = clean_environment(folder / f"{name}-home")

    def run(*args, code=0):
        done = subprocess.run([venv / "bin/orchestrator", *args], cwd=empty, env=env, capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    assert "10 leaves: 9 landed, 1 closed" in run("demo", "--dir", folder / f"{name}-demo")
    run("demo", "--audit", "--dir", folder / f"{name}-audit")
    assert "pip install 'temporalio" in run("worker", code=2)
    assert "pip install 'litellm" in run("demo", "--backend", "litellm", "--model", "m", "--dir", "x", code=2)
    assert list(venv.glob("lib/*/site-packages/orchestrator/py.typed"))
    print(f"{name}: {run('--version').strip()} ran both demos, and named the missing extras")


def main():
    with tempfile.TemporaryDirectory(prefix="orchestrator-install-") as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT], check=True)
        check(folder, "wheel", next(folder.glob("*.whl")))
        check(folder, "git", f"git+{ROOT.as_uri()}")


if __name__ == "__main__":
    main()
