"""Runs one of our modules with our own interpreter, in a place that may not see our package."""

import inspect
import shlex
import sys
from functools import cache
from pathlib import Path
from types import ModuleType


def command_for(module: ModuleType, *arguments: str) -> str:
    python = str(Path(sys.executable).resolve())
    return f"exec {shlex.join([python, '-I', '-S', '-c', inspect.getsource(module), *arguments])}"


@cache
def interpreter_paths() -> tuple[Path, ...]:
    """What such a command must be able to read."""
    return Path(sys.executable).resolve(), *(path.resolve() for path in Path(sys.base_prefix).glob("lib*"))
