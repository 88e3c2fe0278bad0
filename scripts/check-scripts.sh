#!/usr/bin/env bash
# Lints and type-checks the Python, and lints the shell. Needs ruff, mypy and shellcheck on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

ruff format --check --quiet .
ruff check --quiet .
mypy --strict --no-error-summary examples/hooks examples/desktop bench/caller.py test/support/command-agent.py
mypy --strict --no-error-summary --ignore-missing-imports bench/peers
mypy --strict --no-error-summary --ignore-missing-imports --disable-error-code import-untyped python test/benchmarks
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
