#!/bin/sh
# Installs Vitest into .cache, for the catalogues of `make chaos`.
set -eu
package=vitest@3.2.4
folder=.cache/vitest

# The tests do not need it.
[ -n "${MARKS:-}" ] && exit 0
[ "$(cat "$folder/installed" 2>/dev/null)" = "$package" ] && exit 0
if ! command -v npm >/dev/null; then
    echo "npm is missing, so the entries for Vitest cannot run." >&2
    exit 0
fi
mkdir -p "$folder"
npm install --prefix "$folder" --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel=error "$package"
echo "$package" >"$folder/installed"
