#!/bin/sh
# Installs the Temporal development server that the tests start, into .cache.
set -eu
package=temporalio-cli=1.7.0
folder=.cache/temporal

[ "$(cat "$folder/installed" 2>/dev/null)" = "$package" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing, so the tests on Temporal cannot run." >&2
    [ "${CI:-}" != true ]
    exit
fi
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$PWD/$folder" --override-channels --channel conda-forge "$package"
echo "$package" >"$folder/installed"
