#!/bin/sh
# Installs actionlint from conda-forge into .cache, with the shellcheck that it runs on a workflow's scripts.
set -eu
cd "$(dirname "$0")/../.."

packages="actionlint=1.7.12 shellcheck=0.11.0"
folder=.cache/actionlint
[ "$(cat "$folder/installed" 2>/dev/null)" = "$packages" ] && exit 0

if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing, so actionlint is not installed." >&2
    [ "${CI:-}" != true ]
    exit
fi

rm -rf "$folder"
micromamba create --quiet --yes --prefix "$PWD/$folder" --override-channels --channel conda-forge $packages >/dev/null
echo "$packages" >"$folder/installed"
