# All that `--sandbox kubernetes` needs, in one namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rsi
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # The command channel. A WebSocket counts as `get`, and newer API servers ask for `create` too.
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  # The live view.
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, deletecollection]
