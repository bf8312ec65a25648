#!/bin/sh
# Installs the Gitea server from conda-forge into .cache. It uses the system's git, so nothing else is installed with it.
set -eu
package="gitea=1.25.5"
folder=.cache/gitea

[ "$(cat "$folder/installed" 2>/dev/null)" = "$package" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing, so the tests that need Gitea cannot run." >&2
    [ "${CI:-}" != true ]
    exit
fi
rm -rf "$folder"
micromamba create --quiet --yes --no-deps --prefix "$PWD/$folder" --override-channels --channel conda-forge "$package" >/dev/null
echo "$package" >"$folder/installed"
