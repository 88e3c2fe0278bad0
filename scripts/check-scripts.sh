#!/usr/bin/env bash
# Lints and type-checks the Python, and lints the shell. Needs ruff, mypy and shellcheck on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

ruff format --check --quiet .
ruff check --quiet .
mypy --strict --no-error-summary examples/depot/source examples/hooks examples/desktop bench/caller.py test/support/command-agent.py
# The graders share one module name, so mypy takes them one at a time.
for grader in examples/depot/*/*/tests/grade.py; do
  MYPYPATH=examples/depot/source mypy --strict --no-error-summary "$grader"
done
mypy --strict --no-error-summary --ignore-missing-imports bench/peers
mypy --strict --no-error-summary --ignore-missing-imports --disable-error-code import-untyped python test/benchmarks
python3 -B examples/depot/source/build.py --check
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
