import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../primitives/errors.ts";
import { type Sandbox, SCRATCH } from "../contract.ts";
import { shell } from "../transfer.ts";
import { askCluster, type Cluster } from "./cluster.ts";
import { policyOf } from "./manifests.ts";

const PORT = 8123;
/** A policy takes a moment to reach the nodes. */
const SETTLING_MS = 8000;

const SERVE = `python3 -m http.server ${PORT} --directory ${SCRATCH} >/dev/null 2>&1 &`;

/**
 * Whether a deny-all policy cuts off one pod from another that it could reach before. Rejects if the two cannot reach
 * each other at all, since that shows nothing. `start` gives a pod with a network and these labels.
 */
export async function isPolicyEnforced(
  cluster: Cluster,
  labels: Record<string, string>,
  start: (labels: Record<string, string>) => Promise<Sandbox>,
): Promise<boolean> {
  const { core, networking, namespace } = cluster;
  const probe = { "rsi.probe": randomUUID() };
  const cutOff = { ...probe, "rsi.side": "client" };
  const removePolicies = (): Promise<unknown> =>
    askCluster(() =>
      networking.deleteCollectionNamespacedNetworkPolicy({ namespace, labelSelector: selectorOf(probe) }),
    );
  async function setPolicy(selected: Record<string, string>, isOpen: boolean): Promise<void> {
    await removePolicies();
    const body = policyOf(`rsi-probe-${randomUUID()}`, { ...labels, ...probe }, selected, isOpen);
    await askCluster(() => networking.createNamespacedNetworkPolicy({ namespace, body }), 409);
  }

  await using _policies = { [Symbol.asyncDispose]: async () => void (await removePolicies()) };
  // The namespace may deny all traffic by default.
  await setPolicy(probe, true);
  await using server = await start(probe);
  await using client = await start(cutOff);
  await shell(server, SERVE);
  const address = (await askCluster(() => core.readNamespacedPod({ name: server.id, namespace })))?.status?.podIP;
  async function comesTo(isReached: boolean): Promise<boolean> {
    // One lost packet is no proof.
    for (let [due, streak] = [Date.now() + SETTLING_MS, 0]; Date.now() < due || streak > 0; await sleep(200)) {
      const { exitCode } = await shell(client, `timeout 1 bash -c ': </dev/tcp/${address}/${PORT}'`);
      streak = (exitCode === 0) === isReached ? streak + 1 : 0;
      if (streak === 2) return true;
    }
    return false;
  }
  if (!(await comesTo(true))) {
    throw new UserError(
      "two pods cannot reach each other, so there is no telling whether the cluster enforces a NetworkPolicy.",
      {
        fix: "If you know that it does, or can do without, pass --accept-open-network.",
      },
    );
  }
  await setPolicy(cutOff, false);
  return await comesTo(false);
}

export function selectorOf(labels: Record<string, string>): string {
  return Object.entries(labels)
    .map((label) => label.join("="))
    .join(",");
}
