#!/bin/sh
# Installs llama.cpp from conda-forge into .cache, with a small model from Hugging Face. Only `make test-long` needs them.
set -eu
server="llama.cpp=9222=cpu*"
converter="gguf==0.19.0 huggingface_hub==2.8.0 numpy==2.4.6"
folder=.cache/local-model

[ "${MARKS:-long}" = long ] || exit 0
[ "$(cat "$folder/installed" 2>/dev/null)" = "$server $converter" ] && exit 0

give_up() {
    echo "$1, so the test with a real model cannot run." >&2
    [ "${CI:-}" != true ]
    exit
}

command -v micromamba >/dev/null || give_up "micromamba is missing"
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$PWD/$folder/server" --override-channels --channel conda-forge "$server" \
    >/dev/null || give_up "llama.cpp did not install"
# shellcheck disable=SC2086
.venv/bin/python -m pip install --quiet --disable-pip-version-check --target "$folder/converter" $converter
HF_HUB_DISABLE_TELEMETRY=1 PYTHONPATH="$folder/converter" .venv/bin/python tests/setup/small_model.py "$folder/model.gguf" ||
    give_up "The model could not be fetched"
rm -rf "$folder/converter"
echo "$server $converter" >"$folder/installed"
