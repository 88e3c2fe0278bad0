#!/usr/bin/env bash
# Runs a command against a private Docker engine that holds the default image, then removes the engine.
# Needs root, dockerd and the docker client; without a registry in reach, also mmdebstrap.
#   scripts/with-docker.sh npm test
set -euo pipefail

image=python:3.12-slim
# A socket path may have about 100 bytes, so this folder stays short.
state=$(mktemp -d /tmp/rsi-docker.XXXXXX)
export DOCKER_HOST="unix://$state/docker.sock"

echo '{}' >"$state/daemon.json"
dockerd --host "$DOCKER_HOST" --config-file "$state/daemon.json" --pidfile "$state/pid" \
  --data-root "$state/data" --exec-root "$state/exec" \
  --bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false \
  >"$state/log" 2>&1 &
engine=$!

stop() {
  kill "$engine" 2>/dev/null || true
  wait "$engine" || true
  umount "$state/exec/netns/default" 2>/dev/null || true
  rm -rf "$state"
}
trap stop EXIT

for _ in $(seq 150); do
  docker info >/dev/null 2>&1 && break
  sleep 0.2
done
if ! docker info >/dev/null 2>&1; then
  echo "The private Docker engine did not start:" >&2
  tail -n 20 "$state/log" >&2
  exit 1
fi

if ! timeout 60 docker pull --quiet "$image" 2>/dev/null; then
  echo "No registry in reach: making a stand-in for $image from Debian packages." >&2
  sources=/etc/apt/sources.list.d/debian.sources
  [ -f "$sources" ] || sources=/etc/apt/sources.list
  # shellcheck source=/dev/null
  suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
  # Like the real image it has `python`, `pip` and `venv`, and it trusts what this machine trusts.
  # shellcheck disable=SC2016
  mmdebstrap --quiet --variant=apt --include=python3,python3-pip,python3-venv,python-is-python3,procps \
    --customize-hook='copy-in /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs' \
    --customize-hook='rm "$1"/usr/lib/python3*/EXTERNALLY-MANAGED' "$suite" - "$sources" |
    docker import - "$image" >/dev/null
fi

"$@"
