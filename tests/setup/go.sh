#!/bin/sh
# Installs Go from conda-forge into .cache, for the catalogues of `make chaos`.
set -eu
package="go-nocgo=1.26.3"
folder=.cache/go

# The tests do not need it.
[ -n "${MARKS:-}" ] && exit 0
[ -x "$folder/bin/go" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing, so the entries for Go need a go on PATH." >&2
    exit 0
fi
micromamba create --quiet --yes --prefix "$PWD/$folder" --override-channels --channel conda-forge "$package" >/dev/null
