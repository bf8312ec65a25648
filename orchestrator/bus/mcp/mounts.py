"""How a client starts `bus serve`: settings for Claude Code, Codex and TARS. They hold paths of this machine."""

import json
import math
import os
import sys
from pathlib import Path

from orchestrator.bus import js
from orchestrator.bus.js import Json
from orchestrator.bus.protocol import MOUNT_NAME
from orchestrator.bus.siblings import ecosystem
from orchestrator.bus.store import Bus
from orchestrator.core.errors import UsageError

_AGENT_SETTINGS = (".codex", ".claude", ".claude.json", ".agents")
_LOCAL = "Holds paths of one machine. Do not commit it."


def claude_code(bus: Bus) -> Json:
    return {"mcpServers": {MOUNT_NAME: _launch(bus)}}


def codex(bus: Bus) -> str:
    """A table for `config.toml`. Start-up may wait for the lock, so it gets Gaia's allowance: twice that, and 5 s."""
    launch = _launch(bus)
    settings = {key: launch[key] for key in ("command", "args")}
    settings |= {f"env.{name}": value for name, value in launch["env"].items()}
    settings["startup_timeout_sec"] = 2 * math.ceil(bus.timeout_ms / 1000) + 5
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    return "\n".join([f"[mcp_servers.{MOUNT_NAME}]", *lines])


def tars(bus: Bus, out: Path, write: bool, force: bool) -> Json:
    """Show, or write into `out`, the two forms in which TARS takes a server."""
    verdict = ecosystem.allow("tars")["verdict"]
    out = Path(os.path.realpath(out))
    if place := _forbidden(out):
        raise UsageError(f"refusing to put the mount in {out}: it is {place}", "Give --out a scratch folder.")
    files = {
        out / "tars-configure_mcp_server.json": {"_note": _LOCAL, "name": MOUNT_NAME, **_launch(bus)},
        out / "tars-local-mcp_config.json": {"_note": _LOCAL, **claude_code(bus)},
    }
    report = {
        "ok": True,
        "command": "tars-mount",
        "verdict": verdict,
        "mode": "write" if write else "dry-run",
        "outDir": str(out),
        "files": [{"path": str(path), "content": content} for path, content in files.items()],
        "tarsRepoTouched": False,
        "warning": _LOCAL,
        "reversal": f"Delete both files, and take `{MOUNT_NAME}` out of TARS's servers.",
    }
    if not write:
        return report | {"required": "--write"}
    if not force and (existing := next(filter(os.path.lexists, files), None)):
        raise UsageError(f"{existing} exists", "Pass --force to replace it.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.unlink(missing_ok=True)  # It may be a link into a checkout.
            path.write_text(f"{js.stringify(content, indent=2)}\n", "utf-8")
    except OSError as error:
        raise UsageError(f"cannot write the mount in {out}: {error.strerror}", "Give --out another folder.") from None
    return report | {"wrote": [str(path) for path in files]}


def _launch(bus: Bus) -> Json:
    # -P: a folder named `orchestrator` where the client starts must not stand in for this package.
    arguments = ["-P", "-m", "orchestrator", "bus", "serve"]
    return {"command": sys.executable, "args": arguments, "env": {"GAIA_INTERAGENT_DATA_DIR": str(bus.folder)}}


def _forbidden(out: Path) -> str:
    home = Path.home().resolve()
    if out == home:
        return "the home folder"
    if any(out.is_relative_to((home / name).resolve()) for name in _AGENT_SETTINGS):
        return "among an agent's settings"
    if any(out.is_relative_to(folder.resolve()) for folder in (Path(sys.prefix), Path(__file__).parents[3])):
        return "inside this installation"
    checkout = next((folder for folder in (out, *out.parents) if os.path.lexists(folder / ".git")), None)
    return f"inside the checkout {checkout}" if checkout else ""
