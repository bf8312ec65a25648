"""Starts `python -m orchestrator` as a real process, forked from one that has most modules imported already.

That more than halves the suite's time. Benchmarks that measure time never start this way.
"""

import gc
import multiprocessing.connection
import os
import runpy
import subprocess
import sys
import threading

SCRIPT = "--script"
"""As the first argument: the others are a script to run instead, and its arguments."""
# An exit status can be read only once: a second thread would get 255. Starting a process reads the others'.
_READING = threading.Lock()
_CONTEXT = multiprocessing.get_context("forkserver")
_FOR_LOCAL_RUNS = [
    *("asyncio", "genai_prices", "git", "jinja2", "jsonschema", "markdown_it", "msgspec", "networkx", "psutil"),
    *("sqlite3", "typer", "typer._adapters", "wcmatch.glob", "yaml", "concurrent.futures.thread"),
    *("orchestrator.commands.status", "orchestrator.commands.wave", "orchestrator.commands.replay"),
    *("orchestrator.forge.local.forge", "orchestrator.planning.reading", "orchestrator.planning.graph"),
    *("orchestrator.agents.programs.command", "orchestrator.cli.run", "orchestrator.commands.notify"),
    *("orchestrator.cli.progress", "orchestrator.cli.steer", "orchestrator.commands.interruption"),
    "orchestrator.cli.audit",
]
_OTHERS = ["anthropic", "github", "openai", "pydantic", "orchestrator.forge.github.forge"]
_CONTEXT.set_forkserver_preload([*_FOR_LOCAL_RUNS, *_OTHERS])


def preload_only_for_local_runs():
    """Before the first process. A smaller server starts and forks faster."""
    _CONTEXT.set_forkserver_preload(_FOR_LOCAL_RUNS)


def _become(args, cwd, env, out, err):
    gc.freeze()
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate((os.devnull, out, err)):
        os.dup2(os.open(path, os.O_RDWR), number)
    if args and args[0] == SCRIPT:
        sys.argv = args[1:]
        runpy.run_path(args[1], run_name="__main__")
        return
    sys.argv = ["orchestrator", *args]
    sys.path.insert(0, os.getcwd())
    runpy.run_module("orchestrator", run_name="__main__")


class WarmProcess:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, cwd, env, out, err):
        self.args, self._process = args, _CONTEXT.Process(target=_become, args=(args, cwd, env, out, err))
        with _READING:
            self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    @property
    def returncode(self):
        with _READING:
            return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        multiprocessing.connection.wait([self._process.sentinel], timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)
