#!/bin/sh
# Installs from conda-forge into .cache: Temporal's development server, and actionlint with the shellcheck that it runs.
set -eu
packages="temporalio-cli=1.7.0 actionlint=1.7.12 shellcheck=0.11.0"
folder=.cache/conda

[ "$(cat "$folder/installed" 2>/dev/null)" = "$packages" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing, so the tests that need Temporal or actionlint cannot run." >&2
    [ "${CI:-}" != true ]
    exit
fi
rm -rf "$folder"
# shellcheck disable=SC2086
micromamba create --quiet --yes --prefix "$PWD/$folder" --override-channels --channel conda-forge $packages >/dev/null
echo "$packages" >"$folder/installed"
