#!/bin/sh
# Makes a fresh clone ready to run: checks the tools, installs what is missing, and builds.
set -eu
cd "$(dirname "$0")/.."
exec >&2

has() { command -v "$1" >/dev/null 2>&1; }
fail() {
  printf 'error: %s\n  fix: %s\n' "$1" "$2"
  exit 2
}

node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a > 20 || (a === 20 && b >= 20) ? 0 : 1)' ||
  fail "Node $(node --version) is too old." "Install Node 20.20 or later."
has git || fail "git is not installed." "Install git."

# Installs a system package if that needs no password, and otherwise prints the line to run.
install_package() {
  if has apt-get; then line="apt-get update -qq && apt-get install -y -qq --no-install-recommends $1"
  elif has dnf; then line="dnf install -y $1"
  elif has pacman; then line="pacman -S --noconfirm $1"
  elif has apk; then line="apk add $1"
  elif has zypper; then line="zypper install -y $1"
  else
    echo "$1 is missing. Install it with this system's package manager."
    return
  fi
  if [ "$(id -u)" = 0 ]; then
    echo "Installing $1."
    DEBIAN_FRONTEND=noninteractive sh -c "$line" >/dev/null && return
  elif sudo -n true 2>/dev/null; then
    echo "Installing $1."
    sudo -n env DEBIAN_FRONTEND=noninteractive sh -c "$line" >/dev/null && return
  fi
  echo "$1 is missing. To install it, run: sudo sh -c '$line'"
}

# Docker's image brings its own Python. Bubblewrap uses the system's, and cannot see one in a home folder.
if ! { has docker && docker info >/dev/null 2>&1; }; then
  if [ "$(uname)" = Linux ]; then
    has bwrap || install_package bubblewrap
    [ -x /usr/bin/python3 ] || [ -x /usr/local/bin/python3 ] || install_package python3
  else
    echo "No Docker engine answers, and this system has no other sandbox. Start Docker."
  fi
fi

if [ ! -x node_modules/.bin/tsc ] || [ -n "$(find package-lock.json -newer node_modules/.package-lock.json)" ]; then
  echo "Installing dependencies."
  npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
fi
npm run --silent build
