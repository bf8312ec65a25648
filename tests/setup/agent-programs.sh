#!/bin/sh
# Installs the Claude Code and Codex that the tests run, into .cache.
set -eu
packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3"
folder=.cache/agent-programs

[ "$(cat "$folder/installed" 2>/dev/null)" = "$packages" ] && exit 0
if ! command -v npm >/dev/null; then
    echo "npm is missing, so the tests of Claude Code and Codex cannot run." >&2
    [ "${CI:-}" = true ] && exit 1
    exit 0
fi
mkdir -p "$folder"
# shellcheck disable=SC2086
npm install --prefix "$folder" --no-audit --no-fund --no-package-lock --loglevel=error $packages
echo "$packages" >"$folder/installed"
