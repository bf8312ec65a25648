"""Runs a command under Anthropic's sandbox-runtime, through the library that its `srt` program is installed with.

The program itself will not do: it cannot allow the whole network, and exits 0 when its command is ended by SIGTERM.
"""

import json
from pathlib import Path
from typing import Any

from orchestrator.sandbox.opening import Opening
from orchestrator.sandbox.view import View

# The library forbids writing `.idea`, `.vscode` and their like below its own current folder. A leaf may have to edit
# those, so the library stands in an empty folder, and only the command in the worktree.
_LAUNCHER = """
const [library, settings, command] = process.argv.slice(1);
const { SandboxManager } = await import(library);
const { spawn } = await import("node:child_process");
const { mkdirSync, mkdtempSync, realpathSync, rmSync } = await import("node:fs");
const { tmpdir } = await import("node:os");
const config = JSON.parse(settings);
const cwd = process.cwd();
const own = realpathSync(mkdtempSync(`${tmpdir()}/orchestrator-`));
const scratch = (process.env.CLAUDE_CODE_TMPDIR = `${own}/tmp`);
mkdirSync(scratch);
mkdirSync(`${own}/empty`);
process.chdir(`${own}/empty`);
// On Linux the sockets that lead to the proxy are made there, and the command must see them.
if (process.platform === "linux") process.env.TMPDIR = scratch;
config.filesystem.allowRead.push(scratch);
config.filesystem.allowWrite.push(scratch);
await SandboxManager.initialize(config);
spawn(await SandboxManager.wrapWithSandbox(command), { cwd, shell: true, stdio: "inherit" }).on("exit", (code) => {
    SandboxManager.cleanupAfterCommand();
    try { rmSync(own, { recursive: true, force: true }); } catch {}
    process.exit(code ?? 1);
});
"""


def srt_argv(program: str, command: str, view: View, opening: Opening) -> list[str]:
    package = Path(program).resolve().parents[1]
    view = view.with_places({package: "read"}).with_places({mount.folder: "write" for mount in opening.mounts.values()})
    library = (package / "dist/index.js").as_uri()
    return ["node", "--input-type=module", "-e", _LAUNCHER, "--", library, json.dumps(settings(view, opening)), command]


def settings(view: View, opening: Opening) -> dict[str, Any]:
    # On macOS a command has no loopback of its own, so to allow one is to open every service of this machine.
    network: dict[str, object] = {"deniedDomains": [], "allowLocalBinding": opening.network}
    if not opening.network:
        # Without a list of domains, the network is left open.
        network["allowedDomains"] = []
    if opening.proxy_port:
        network |= {"httpProxyPort": opening.proxy_port, "socksProxyPort": opening.proxy_port}
    return {
        "network": network,
        "filesystem": _filesystem(view),
        # On macOS, Go and others check certificates through the trust service, which this lets them ask.
        "enableWeakerNetworkIsolation": opening.network or bool(opening.proxy_port),
    }


def _filesystem(view: View) -> dict[str, list[str]]:
    def paths(*kinds: str) -> list[str]:
        return [str(path) for path, kind in view.places.items() if kind in kinds]

    hidden = paths("hidden")
    if Path("/") not in view.places:
        hidden.insert(0, "/")
    return {
        "denyRead": hidden,
        "allowRead": [*paths("read", "write"), *map(str, view.links), "/dev"],
        "allowWrite": paths("write"),
        "denyWrite": [path for path in paths("read") if view.access_to(Path(path).parent) == "write"],
    }
