#!/bin/sh
# Makes the folder repository/, with its history, from repository.fast-import.
set -eu
cd "$(dirname "$0")"
git init --quiet --initial-branch main repository
git -C repository fast-import --quiet <repository.fast-import
git -C repository checkout --quiet main
