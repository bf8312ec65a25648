"""Between the `setup` role's JSON and the settings. Only what is named here can change, so the sandbox cannot. Pure."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrator.core.settings import Gate, Service, Settings

# Each gate is run up to four times in a trial.
_MOST_COMMANDS = 20
_NAME = re.compile(r"[A-Za-z0-9][\w:.-]{0,60}")


class Unsound(Exception):
    """Why a proposal is not accepted, in words for the agent and the user."""


def as_proposal(settings: Settings) -> dict[str, Any]:
    gates = [
        {"name": name, "run": settings.gate(name).run, "junit": settings.gate(name).junit} for name in settings.gates
    ]
    services = [
        {
            "name": name,
            "run": service.run,
            "ready": service.ready,
            "env": [{"name": variable, "value": str(value)} for variable, value in service.env.items()],
        }
        for name, service in settings.services.items()
    ]
    return {
        "setup": settings.workspace.setup,
        "caches": settings.workspace.caches,
        "gates": gates,
        "services": services,
    }


def with_proposal(settings: Settings, proposal: Mapping[str, Any]) -> Settings:
    """An optional field that the proposal leaves out stays as it is. The trial then chooses `[proof] gate`."""
    gates, services = _by_name(proposal["gates"]), _by_name(proposal.get("services", ()))
    if not gates:
        raise Unsound("It has no gate.")
    if "setup" in gates:
        raise Unsound("No gate may be named `setup`.")
    if max(len(gates), len(services), len(proposal["setup"])) > _MOST_COMMANDS:
        raise Unsound(f"It has more than {_MOST_COMMANDS} gates, services or set-up commands.")
    try:
        caches = tuple(proposal.get("caches", settings.workspace.caches))
        proposed = replace(
            settings,
            workspace=replace(settings.workspace, setup=tuple(proposal["setup"]), caches=caches),
            gates={name: _gate(settings, name, gate) for name, gate in gates.items()},
            proof=replace(settings.proof, gate=next(iter(gates))),
        )
        if "services" in proposal:
            own = {name: _service(settings, name, service) for name, service in services.items()}
            proposed = replace(proposed, services=own)
        msgspec.json.decode(msgspec.json.encode(proposed), type=Settings)
    except ValueError as error:
        raise Unsound(f"It is no valid setting: {error}") from None
    return proposed


def _by_name(entries: Sequence[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    named: dict[str, Mapping[str, Any]] = {}
    for entry in entries:
        if entry["name"] in named or not _NAME.fullmatch(entry["name"]):
            raise Unsound(f"`{entry['name']}` is used twice, or is no plain name.")
        named[entry["name"]] = entry
    return named


def _gate(settings: Settings, name: str, proposed: Mapping[str, Any]) -> Gate:
    """The user's choices for a gate stay while it keeps its command."""
    gate = Gate(proposed["run"], junit=proposed.get("junit") or None)
    if name in settings.gates and (old := settings.gate(name)).run == gate.run:
        return replace(old, junit=gate.junit or old.junit)
    return gate


def _service(settings: Settings, name: str, proposed: Mapping[str, Any]) -> Service:
    env = {variable["name"]: variable["value"] for variable in proposed.get("env", ())}
    old = settings.services.get(name, Service(proposed["run"]))
    return replace(old, run=proposed["run"], ready=proposed["ready"], env=env)
