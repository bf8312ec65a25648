"""Prints as JSON the public names and the command line of whichever `orchestrator` is first on the path."""

import inspect
import json
import pkgutil
from importlib import import_module

import typer

import orchestrator
from orchestrator.cli import build


def kind(thing):
    if inspect.isclass(thing):
        return "exception" if issubclass(thing, BaseException) else "class"
    return "coroutine function" if inspect.iscoroutinefunction(thing) else type(thing).__name__


def public_names():
    """Importing a submodule binds its name in the package, which would hide a public name that is spelt the same."""
    for module in pkgutil.walk_packages(orchestrator.__path__, "orchestrator."):
        if not module.name.endswith(".__main__"):
            import_module(module.name)
    return {name: kind(getattr(orchestrator, name)) for name in orchestrator.__all__}


def usages(words, command):
    """Each command, and each command with one of its options."""
    yield words
    for param in command.params:
        if param.param_type_name == "option":
            value = "" if param.is_flag else " VALUE"
            yield from (f"{words} {spelling}{value}" for spelling in [*param.opts, *param.secondary_opts])
    for name, inner in getattr(command, "commands", {}).items():
        yield from usages(f"{words} {name}", inner)


if __name__ == "__main__":
    commands = list(usages("orchestrator", typer.main.get_command(build())))
    print(json.dumps({"file": orchestrator.__file__, "names": public_names(), "usages": commands}))
