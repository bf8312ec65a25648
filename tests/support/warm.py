"""Starts `python -m orchestrator` as a real process, forked from one that has most modules imported already.

That more than halves the suite's time. Benchmarks that measure time never start this way.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("anthropic", "asyncio", "genai_prices", "git", "github", "jinja2", "jsonschema", "markdown_it", "msgspec"),
        *("networkx", "openai", "psutil", "pydantic", "sqlite3", "typer", "typer._adapters", "wcmatch.glob", "yaml"),
        *("orchestrator.commands.status", "orchestrator.commands.wave", "orchestrator.commands.replay"),
        *("orchestrator.forge.github.forge", "orchestrator.forge.local.forge", "orchestrator.planning.reading"),
        *("orchestrator.agents.programs.command", "orchestrator.cli.run", "orchestrator.cli.audit"),
        *("orchestrator.planning.graph", "orchestrator.commands.notify", "concurrent.futures.thread"),
        *("orchestrator.cli.progress", "orchestrator.cli.steer", "orchestrator.commands.interruption"),
    ]
)


def _become(args, cwd, env, out, err):
    gc.freeze()
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate((os.devnull, out, err)):
        os.dup2(os.open(path, os.O_RDWR), number)
    sys.argv = ["orchestrator", *args]
    sys.path.insert(0, os.getcwd())
    runpy.run_module("orchestrator", run_name="__main__")


class WarmProcess:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, cwd, env, out, err):
        self.args, self._process = args, _CONTEXT.Process(target=_become, args=(args, cwd, env, out, err))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)
