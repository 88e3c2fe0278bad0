#!/usr/bin/env bash
# Runs a command against a private one-node Kubernetes cluster that holds the default image, then removes the cluster.
# Needs root, Debian's containerd, containernetworking-plugins, docker-registry, iproute2 and openssl, and micromamba.
#   scripts/with-docker.sh scripts/with-kubernetes.sh npm test
# The command shares the node's network, which has no way out. It gets kubectl on PATH, and:
# KUBECONFIG         an administrator's credentials
# RSI_TEST_REGISTRY  a registry to which the Docker engine can push and from which the node can pull
set -euo pipefail

fail() {
  echo "$1" >&2
  exit 1
}

image=python:3.12-slim
programs=${XDG_CACHE_HOME:-$HOME/.cache}/rsi-kubernetes/1.34
# Also the first service address, so that in-cluster credentials work without kube-proxy.
address=10.96.0.1

# start NAME COMMAND...
start() {
  # In its own session, so that the cluster still answers while the command handles Ctrl-C.
  NO_PROXY='*' setsid "${@:2}" >"$state/$1.log" 2>&1 </dev/null &
}

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + 120))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "$1 did not start:"$'\n'"$(tail -n 5 "$state"/*.log)"
    sleep 0.2
  done
}

configure() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$state/tokens"
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=rsi \
    -addext "subjectAltName=IP:$address" -keyout "$key" -out "$cert" 2>/dev/null
  cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
clusters: [{name: rsi, cluster: {server: "https://$address", certificate-authority: $cert}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: rsi, context: {cluster: rsi, user: admin, namespace: default}}]
current-context: rsi
YAML
  cat >"$state/containerd.toml" <<TOML
version = 2
root = "$state/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "$state/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "rsi.invalid/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$state/cni" }
TOML
  mkdir "$state/cni"
  cat >"$state/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >"$state/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$state/containerd.sock
authentication: {x509: {clientCAFile: $cert}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: $cert
tlsPrivateKeyFile: $key
cgroupRoot: /${state##*/}
volumePluginDir: $state/volume-plugins
resolvConf: ""
maxPods: 250
podPidsLimit: 1024
failSwapOn: false
makeIPTablesUtilChains: false
# The images cannot be pulled again, and the disk is not the cluster's own.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
registryPullQPS: 0
kubeAPIQPS: 500
kubeAPIBurst: 1000
YAML
}

import_image() { ctr --address "$state/containerd.sock" --namespace k8s.io images import - >/dev/null; }

load_images() {
  local sleep files digest
  sleep=$(command -v sleep)
  mapfile -t files < <(ldd "$sleep" | grep -o '/[^ ]*')
  mkdir "$state/pause"
  cd "$state/pause"
  tar -chf layer.tar -C / "${sleep#/}" "${files[@]#/}"
  digest=$(sha256sum layer.tar)
  cat >config.json <<JSON
{"os": "linux", "architecture": "$(docker version --format '{{.Server.Arch}}')",
  "config": {"Entrypoint": ["$sleep", "infinity"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
JSON
  echo '[{"Config": "config.json", "RepoTags": ["rsi.invalid/pause:1"], "Layers": ["layer.tar"]}]' >manifest.json
  await containerd test -S "$state/containerd.sock"
  tar -c manifest.json config.json layer.tar | import_image
  docker save "$image" | import_image
}

# Has its own mounts, since containerd and the kubelet write to fixed paths that the command may need as they are.
run_node() {
  local path
  for path in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$path"; done
  # The kubelet sets these, and no namespace covers them.
  for path in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$path" >"/run/${path##*/}"
    mount --bind "/run/${path##*/}" "/proc/sys/$path"
  done
  # runc freezes a container while it removes it, and under cgroup v1 a process left frozen cannot be killed.
  umount /sys/fs/cgroup/freezer 2>/dev/null || true
  mount --make-rshared /
  start containerd containerd --config "$state/containerd.toml"
  await "The API server" test -e "$state/api-ready"
  await containerd test -S "$state/containerd.sock"
  exec kubelet --config "$state/kubelet.yaml" --kubeconfig "$KUBECONFIG" --root-dir "$state/kubelet" \
    --hostname-override node --node-ip "$address"
}

ask() { NO_PROXY='*' kubectl --request-timeout 5s "$@"; }
is_node_ready() { [[ $(ask get node node --output 'jsonpath={.spec.taints}{.status.conditions[-1].reason}') == KubeletReady ]]; }

# Is process 1 of its namespace: when it ends, the kernel ends all the others, and their mounts and network go too.
run_cluster() {
  trap 'exit 130' INT
  local key=$state/key.pem cert=$state/cert.pem loader
  export KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/kubectl PATH=$programs/bin:$PATH
  ip link set lo up
  ip address add "$address/32" dev lo
  configure

  start node-registry env REGISTRY_HTTP_ADDR="$RSI_TEST_REGISTRY" docker-registry serve "$state/registry.yaml"
  start etcd etcd --data-dir "$state/etcd" --unsafe-no-fsync --heartbeat-interval 10 --election-timeout 100
  start kubelet unshare --mount "$BASH" "$0" --stage run_node "$state"
  # conda-forge's etcd is too old to keep the watch cache fresh: with it, a watch without a version ends in a 504.
  start api kube-apiserver --watch-cache=false \
    --etcd-servers http://127.0.0.1:2379 --advertise-address "$address" --secure-port 443 \
    --service-cluster-ip-range "${address%.*}.0/24" --tls-cert-file "$cert" --tls-private-key-file "$key" \
    --token-auth-file "$state/tokens" --authorization-mode RBAC --service-account-issuer "https://$address" \
    --service-account-key-file "$cert" --service-account-signing-key-file "$key" \
    --kubelet-client-certificate "$cert" --kubelet-client-key "$key" --kubelet-preferred-address-types InternalIP
  load_images &
  loader=$!

  # A client that starts too early backs off for longer than the wait takes.
  await "The API server" ask get --raw /readyz
  touch "$state/api-ready"
  local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --kube-api-qps 500 --kube-api-burst 1000)
  start scheduler kube-scheduler "${common[@]}"
  # The node takes no pods until the monitor has seen it ready.
  start controllers kube-controller-manager "${common[@]}" --node-monitor-period 500ms --root-ca-file "$cert" \
    --service-account-private-key-file "$key" --flex-volume-plugin-dir "$state/volume-plugins"
  wait "$loader" || fail "The images could not be loaded."
  await "The node" is_node_ready
  await "The controller manager" ask get serviceaccount/default configmap/kube-root-ca.crt

  trap : INT
  "$@"
}

if [ "${1:-}" = --stage ]; then
  state=$3
  "$2" "${@:4}"
  exit
fi

[ $# -gt 0 ] || fail "Usage: $0 COMMAND..."
[ "$EUID" = 0 ] || fail "The cluster needs root."
missing=
for need in containerd:containerd runc:runc /usr/lib/cni/ptp:containernetworking-plugins \
  docker-registry:docker-registry ip:iproute2 openssl:openssl; do
  command -v "${need%:*}" >/dev/null || missing+=" ${need#*:}"
done
[ -z "$missing" ] || fail "Packages are missing: apt-get install$missing"
if [[ ${DOCKER_HOST:-} != unix://* ]] || ! docker image inspect "$image" >/dev/null; then
  fail "Run this inside scripts/with-docker.sh: it needs an engine on a unix socket that holds $image."
fi

if [ ! -e "$programs/complete" ]; then
  command -v micromamba >/dev/null || fail "micromamba is not on PATH. It is needed to install Kubernetes."
  echo "Installing Kubernetes in $programs." >&2
  rm -rf "$programs"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$programs" \
    kubernetes-{server,node,client}="${programs##*/}" etcd >&2
  touch "$programs/complete"
fi

# A socket path may have about 100 bytes, so this folder stays short.
state=$(mktemp -d /tmp/rsi-kubernetes.XXXXXX)
registry=
# A pod's limit on processes needs a cgroup above the pods, in every hierarchy.
mapfile -t cgroups < <(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET)
cgroups=("${cgroups[@]/%//${state##*/}}")

stop() {
  trap '' INT TERM
  # The cluster is still a child only if a signal ended this script first.
  if grep -qsx "PPid:.$$" "/proc/$(cat "$state/pid" 2>/dev/null)/status"; then kill -KILL "$(<"$state/pid")" || true; fi
  if [ -n "$registry" ]; then
    kill "$registry" 2>/dev/null || true
    wait "$registry" || true
  fi
  # A cgroup stays busy until its last process has gone.
  for _ in $(seq 100); do
    find "${cgroups[@]}" -depth -type d -delete 2>/dev/null || true
    [ -n "$(ls -d "${cgroups[@]}" 2>/dev/null)" ] || break
    sleep 0.2
  done
  rm -rf "$state"
}
trap stop EXIT
mkdir "${cgroups[@]}"

# The engine and the node each have their own loopback, so each gets a registry, on the same port and the same folder.
cat >"$state/registry.yaml" <<YAML
version: 0.1
storage: {filesystem: {rootdirectory: $state/registry}}
http: {addr: "127.0.0.1:0"}
YAML
start registry docker-registry serve "$state/registry.yaml"
registry=$!
await "The registry" grep 'listening on' "$state/registry.log"
RSI_TEST_REGISTRY=$(grep -oP 'listening on \K[0-9.:]+' "$state/registry.log")
export RSI_TEST_REGISTRY

# In the foreground, so that the command keeps the terminal and Ctrl-C.
(
  echo "$BASHPID" >"$state/pid"
  exec unshare --net --mount --pid --mount-proc --kill-child "$BASH" "$0" --stage run_cluster "$state" "$@"
)
