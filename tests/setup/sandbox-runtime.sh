#!/bin/sh
# Installs the sandbox-runtime that the tests run, into .cache.
set -eu
package=@anthropic-ai/sandbox-runtime@0.0.78
folder=.cache/sandbox-runtime

[ "$(cat "$folder/installed" 2>/dev/null)" = "$package" ] && exit 0
if ! command -v npm >/dev/null; then
    echo "npm is missing, so the test of sandbox-runtime cannot run." >&2
    exit 0
fi
mkdir -p "$folder"
npm install --prefix "$folder" --no-audit --no-fund --no-package-lock --loglevel=error "$package"
echo "$package" >"$folder/installed"
