"""The environment of every test, trial and benchmark. It shares no key, endpoint or agent program with the machine."""

import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache"
SYSTEM_PATH = ["/usr/bin", "/bin"]
# Found before any test changes PATH.
TOOLS = {name: path for name in ("git", "bwrap", "socat", "node", "make") if (path := shutil.which(name))}


def clean_environment(home):
    tools = home / "bin"
    tools.mkdir(parents=True, exist_ok=True)
    for name, path in TOOLS.items():
        if str(Path(path).parent) not in SYSTEM_PATH and not (tools / name).exists():
            (tools / name).symlink_to(path)
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    return {
        "HOME": str(home),
        "PATH": ":".join([str(tools), str(Path(sys.executable).parent), *SYSTEM_PATH]),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "DO_NOT_TRACK": "1",
    }
