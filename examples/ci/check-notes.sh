#!/usr/bin/env bash
# Fails a pull request that makes the notes stale (exit 1) or harmful (exit 4). Run it in the pull request's checkout.
#   check-notes.sh BASE NOTES    such as: check-notes.sh origin/main AGENTS.md
set -euo pipefail

base=$(git rev-parse --verify "$1^{commit}")
notes=$2
proposal=$(git rev-parse --show-toplevel)
if [ -L "$proposal/$notes" ]; then
  echo "$notes is a link, which could lead to any file of this machine. Name the file itself." >&2
  exit 2
fi

# The workspace is the base branch, so a pull request cannot change the settings, the tasks or their graders.
workspace=$(mktemp -d)
git clone --quiet --shared --no-checkout "$proposal" "$workspace"
cd "$workspace"
git checkout --quiet --detach "$base"
trap 'rsi clean --all >/dev/null; rm -rf "$workspace"' EXIT
rsi trust </dev/null

before=empty
if [ -e "$notes" ]; then
  rsi memory import "$notes"
  rsi freeze base
  before=base
fi
rsi memory import --replace "$proposal/$notes"
rsi freeze proposed

rsi memory check --repo "$proposal"
if ! git -C "$proposal" diff --quiet "$base" HEAD -- "$notes"; then
  rsi eval --repo "$proposal" --frozen proposed --against "$before" --trials 3 --no-verifier --fail-on-regression </dev/null
fi
