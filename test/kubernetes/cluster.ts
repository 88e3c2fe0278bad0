import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { describe } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { scripted } from "../support/rsi.ts";

/** Only scripts/with-kubernetes.sh sets this, so no test meets anyone's own cluster. */
export const REGISTRY = process.env.RSI_TEST_REGISTRY;

export const onCluster = (suite) => describe.skipIf(!REGISTRY)("on Kubernetes", { timeout: 300_000 }, suite);

/** A new namespace, and a kubeconfig whose rights are the shipped Role and no more. */
export function namespaceFor(standard = "baseline") {
  const name = `t-${randomBytes(4).toString("hex")}`;
  const kubectl = (args, input) =>
    execFileSync("kubectl", ["--namespace", name, ...args.split(" ")], { encoding: "utf8", input }).trim();
  const apply = (...items) => kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  apply(
    {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name, labels: { "pod-security.kubernetes.io/enforce": standard } },
    },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "host" } },
  );
  kubectl(`apply -f ${packagePath("sandbox/kubernetes/role.yaml")}`);
  kubectl(`create rolebinding rsi --role rsi --serviceaccount ${name}:host`);
  const kubeconfig = JSON.stringify({
    ...JSON.parse(kubectl("config view --output json")),
    users: [{ name: "host", user: { token: kubectl("create token host") } }],
    contexts: [{ name: "rsi", context: { cluster: "rsi", user: "host", namespace: name } }],
  });
  const list = (kind) => JSON.parse(kubectl(`get ${kind} --output json`)).items;
  return { name, kubectl, apply, list, kubeconfig };
}

/** This node enforces no NetworkPolicy, so a workspace accepts that unless `config` is given. */
export async function scriptedOn(namespace, script, { files = {}, config = "accept_open_network = true" } = {}) {
  const variables = { DOCKER_HOST: process.env.DOCKER_HOST };
  return scripted("kubernetes", script, {
    files: { ...files, ".kube/config": namespace.kubeconfig },
    config,
    variables,
  });
}
