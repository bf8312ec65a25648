# Audits the default branch each night and files an epic. `orchestrator init --nightly` installs this file.
#
# Variables  ORCHESTRATOR_PACKAGE      what pip installs, such as: orchestrator[litellm] @ git+https://…@COMMIT
#            ORCHESTRATOR_AUDIT_USD    a night's budget for the audit (default: 20)
#            ORCHESTRATOR_WAVE_USD     a night's budget for the wave. Without it, no wave runs
# Secrets    your models' keys, as under `env` below
#            ORCHESTRATOR_STATE_KEY    any long random text. A public repository needs it
#            ORCHESTRATOR_APP_KEY      the private key of the App that `app_id` names. The wave needs it
#
# Without an App, the issues are by github-actions[bot], and your own `wave` holds each until you `approve` it.
# `trusted = ["github-actions[bot]"]` under [forge] lifts that, for the text of every workflow in this repository.
#
# With no sandbox, nothing runs. A job in a container, also on a self-hosted runner, needs these `container.options`:
#   --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined
name: Nightly audit

on:
  schedule:
    - cron: "17 2 * * 1-6"
    - cron: "17 2 * * 0" # On Sundays it reads everything.
  workflow_dispatch:
    inputs:
      full:
        description: Read every file, not only those that changed
        type: boolean

concurrency: nightly-audit

permissions: {}

defaults:
  run:
    shell: bash

env:
  PACKAGE: ${{ vars.ORCHESTRATOR_PACKAGE }}

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: read
      issues: write
    outputs:
      epic: ${{ steps.audit.outputs.epic }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install
        run: |
          pip install "${PACKAGE:?Set the variable ORCHESTRATOR_PACKAGE}"
          as_root=$([ "$(id -u)" = 0 ] || echo sudo)
          $as_root apt-get update -qq
          $as_root apt-get install -qq bubblewrap
          $as_root sysctl kernel.apparmor_restrict_unprivileged_userns=0 || true # A container cannot set it.

      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/state.enc
          key: nightly-audit-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-audit-
      # The journal holds security findings, and a fork's pull request can read this cache. So it is encrypted.
      - name: Unpack the state
        id: state
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GITHUB_APP_PRIVATE_KEY: ${{ secrets.ORCHESTRATOR_APP_KEY }}
          STATE_KEY: key-${{ secrets.ORCHESTRATOR_STATE_KEY }}
        run: |
          orchestrator audit --dry-run --json > "$RUNNER_TEMP/preview.json"
          private=$(gh api "repos/$GITHUB_REPOSITORY" --jq '.visibility == "private"')
          if [ "$private" != true ] && [ "$STATE_KEY" = key- ]; then
            echo "::error::This repository is not private. Set the secret ORCHESTRATOR_STATE_KEY."
            exit 1
          fi
          folder=$(jq -r .state_dir "$RUNNER_TEMP/preview.json")
          mkdir -p "$folder"
          printf 'folder=%s\nprivate=%s\n' "$folder" "$private" >> "$GITHUB_OUTPUT"
          if [ -f "$RUNNER_TEMP/state.enc" ]; then
            openssl enc -d -aes-256-cbc -pbkdf2 -pass env:STATE_KEY -in "$RUNNER_TEMP/state.enc" | tar -xzC "$folder"
          fi

      - name: Audit
        id: audit
        timeout-minutes: 270
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GITHUB_APP_PRIVATE_KEY: ${{ secrets.ORCHESTRATOR_APP_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          BUDGET: ${{ vars.ORCHESTRATOR_AUDIT_USD || '20' }}
          FULL: ${{ (inputs.full || github.event.schedule == '17 2 * * 0') && '--full' || '' }}
        run: |
          status=0
          orchestrator audit --file-epic --budget "$BUDGET" --out "$RUNNER_TEMP/audit" ${FULL:+"$FULL"} || status=$?
          echo "epic=$(jq -r '.epic // empty' "$RUNNER_TEMP/audit/manifest.json")" >> "$GITHUB_OUTPUT"
          exit "$status"

      # Also after a pause or a timeout, so that the next night goes on from there.
      - name: Pack the state
        id: pack
        if: always() && steps.state.outcome == 'success'
        env:
          FOLDER: ${{ steps.state.outputs.folder }}
          STATE_KEY: key-${{ secrets.ORCHESTRATOR_STATE_KEY }}
        run: |
          cd "$FOLDER"
          tar -cz journal.sqlite* | openssl enc -aes-256-cbc -pbkdf2 -pass env:STATE_KEY -out "$RUNNER_TEMP/state.enc"
      - uses: actions/cache/save@v4
        if: always() && steps.pack.outcome == 'success'
        with:
          path: ${{ runner.temp }}/state.enc
          key: nightly-audit-${{ github.run_id }}-${{ github.run_attempt }}
      # Anyone can download a public repository's artifacts, and the reports hold security findings.
      - uses: actions/upload-artifact@v4
        if: always() && steps.state.outputs.private == 'true'
        with:
          name: audit-${{ github.run_attempt }}
          path: ${{ runner.temp }}/audit

  # Pull requests opened with the job's own token get no checks, so this job is given only the App's key.
  wave:
    needs: audit
    if: ${{ !cancelled() && needs.audit.outputs.epic && vars.ORCHESTRATOR_WAVE_USD }}
    runs-on: ubuntu-latest
    timeout-minutes: 350
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # Add here the tools that your gates need.
      - name: Install
        run: |
          pip install "$PACKAGE"
          as_root=$([ "$(id -u)" = 0 ] || echo sudo)
          $as_root apt-get update -qq
          $as_root apt-get install -qq bubblewrap
          $as_root sysctl kernel.apparmor_restrict_unprivileged_userns=0 || true # A container cannot set it.
      - name: Land the epic, and verify it
        env:
          GITHUB_APP_PRIVATE_KEY: ${{ secrets.ORCHESTRATOR_APP_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          BUDGET: ${{ vars.ORCHESTRATOR_WAVE_USD }}
          EPIC: ${{ needs.audit.outputs.epic }}
        run: orchestrator wave "$EPIC" --budget "$BUDGET" --verify
