"""Runs a command under Anthropic's sandbox-runtime, through the library that its `srt` program is installed with.

The program itself will not do: it cannot allow the whole network, and exits 0 when its command is ended by SIGTERM.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from orchestrator.sandbox.opening import Opening

_LAUNCHER = """
const [library, settings, command] = process.argv.slice(1);
const { SandboxManager } = await import(library);
const { spawn } = await import("node:child_process");
const { mkdtempSync, realpathSync, rmSync } = await import("node:fs");
const { tmpdir } = await import("node:os");
const config = JSON.parse(settings);
const scratch = (process.env.CLAUDE_CODE_TMPDIR = realpathSync(mkdtempSync(`${tmpdir()}/orchestrator-`)));
config.filesystem.allowRead.push(scratch);
config.filesystem.allowWrite.push(scratch);
await SandboxManager.initialize(config);
spawn(await SandboxManager.wrapWithSandbox(command), { shell: true, stdio: "inherit" }).on("exit", (code) => {
    SandboxManager.cleanupAfterCommand();
    try { rmSync(scratch, { recursive: true, force: true }); } catch {}
    process.exit(code ?? 1);
});
"""


def srt_argv(program: str, command: str, access: Mapping[Path, str], opening: Opening) -> list[str]:
    access = {**access, **dict.fromkeys(opening.mounts.values(), "write")}

    def paths(*kinds: str) -> list[str]:
        return [str(path) for path, kind in access.items() if kind in kinds]

    package = Path(program).resolve().parents[1]
    writable = [path for path, kind in access.items() if kind == "write"]
    network: dict[str, object] = {"deniedDomains": [], "allowLocalBinding": True}
    if not opening.network:
        # Without a list of domains, the network is left open.
        network["allowedDomains"] = []
    if opening.proxy_port:
        network |= {"httpProxyPort": opening.proxy_port, "socksProxyPort": opening.proxy_port}
    settings = {
        "network": network,
        "filesystem": {
            "denyRead": paths("hidden"),
            "allowRead": [*paths("read", "write"), str(package)],
            "allowWrite": paths("write"),
            "denyWrite": [path for path in paths("read") if Path(path).parent in writable],
        },
    }
    library = (package / "dist/index.js").as_uri()
    return ["node", "--input-type=module", "-e", _LAUNCHER, "--", library, json.dumps(settings), command]
