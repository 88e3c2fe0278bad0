# All that `--sandbox kubernetes` needs, in one namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rsi
rules:
  # `patch` gives a running pod the network for its grader.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, patch, delete]
  # The command channel. A WebSocket counts as `get`, and newer API servers ask for `create` too.
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  # The live view, and a grader beside processes that the Actor left.
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, deletecollection]
