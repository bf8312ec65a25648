"""Settings that point each back end at the scripted server, and at nothing else."""

import sys
from pathlib import Path

from tests.support.environment import CACHE, TOOLS
from tests.support.models.request import ALIAS
from tests.support.needs import need

KEY = "dummy-key-for-tests"
CLAUDE, GPT = "claude-sonnet-5-5", "gpt-6.2-sol"
APIS = ["anthropic", "openai", "openai-chat", "litellm"]
PROGRAMS = ["claude-code", "codex"]


def agent_settings(name, url):
    """The table for `[agents.default]`. `MODEL_KEY` must hold `KEY`."""
    if name == "command":
        return {"backend": name, "command": [sys.executable, "-S", str(Path(__file__).with_name("relay.py")), url]}
    settings = {
        "anthropic": {"model": CLAUDE, "base_url": url},
        "openai": {"model": GPT, "base_url": f"{url}/v1", "api": "responses"},
        "openai-chat": {"backend": "openai", "model": "gpt-5.5", "base_url": f"{url}/v1"},
        "proxy": {"backend": "openai", "model": ALIAS, "base_url": f"{url}/v1"},
        "litellm": {"model": f"anthropic/{CLAUDE}", "base_url": url},
        "claude-code": {"model": CLAUDE, "base_url": url},
        "codex": {"model": "gpt-5.5", "base_url": f"{url}/v1"},
    }[name]
    if name in PROGRAMS:
        settings["command"] = [_program(name.removesuffix("-code"))]
    return {"backend": name, "api_key_env": "MODEL_KEY", **settings}


def _program(name):
    path = CACHE / "agent-programs/node_modules/.bin" / name
    need(path.exists() and "node" in TOOLS, f"{name} needs Node and tests/setup/agent-programs.sh")
    return str(path)
