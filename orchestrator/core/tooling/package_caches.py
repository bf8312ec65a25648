"""The caches of the package managers that `init` knows."""

import os

CACHE_VARIABLES: dict[str, dict[str, str]] = {
    "~/.cache/pip": {"PIP_CACHE_DIR": "."},
    "~/.cache/uv": {"UV_CACHE_DIR": "."},
    "~/.cache/pypoetry": {"POETRY_CACHE_DIR": "."},
    "~/.npm": {"npm_config_cache": "."},
    "~/.local/share/pnpm/store": {"npm_config_store_dir": ".", "pnpm_config_store_dir": "."},
    "~/.cache/pnpm": {"npm_config_cache_dir": ".", "pnpm_config_cache_dir": "."},
    "~/.cache/yarn": {},
    "~/.yarn/berry": {"YARN_GLOBAL_FOLDER": "."},
    "~/.bun/install/cache": {"BUN_INSTALL_CACHE_DIR": "."},
    "~/go/pkg": {"GOPATH": "..", "GOMODCACHE": "mod"},
    "~/.cache/go-build": {"GOCACHE": "."},
    "~/.cargo/registry": {"CARGO_HOME": ".."},
    "~/.cargo/git": {"CARGO_HOME": ".."},
}
"""For each, the variables that lead its program there, with their paths from the cache."""

# These hold programs too, which a cache in their place would hide.
_PARENTS = {"~/.local/share/pnpm": "~/.local/share/pnpm/store", "~/.bun/install": "~/.bun/install/cache"}


def cache_named(entry: str) -> str | None:
    """The known cache that a path of the settings stands for, if any."""
    name = os.path.normpath(entry)
    if name.startswith(home := os.path.expanduser("~/")):
        name = f"~/{name.removeprefix(home)}"
    if name in CACHE_VARIABLES:
        return name
    return _PARENTS.get(name)
