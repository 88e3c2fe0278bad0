import type { BankRecord } from "../../adapters/exports/reasoning-bank.ts";
import type { Storage } from "./storage.ts";

type Steps = Pick<BankRecord, "think_list" | "action_list">;

/** A lesson does not hold the steps of an imported record, so the journal keeps them for a later export. */
export function keepSteps(storage: Storage, records: readonly { trajectory: string; record: BankRecord }[]): void {
  for (const { trajectory: id, record } of records) {
    const { query: input, think_list, action_list } = record;
    if (!think_list && !action_list) continue;
    const actions = (action_list ?? []).map((action, step) => ({
      action: action ?? "",
      thought: think_list?.[step] ?? undefined,
    }));
    storage.journal().append({
      type: "trajectory.recorded",
      trajectory: { id, input, actions, metadata: { think_list, action_list } },
    });
  }
}

/** By the id of their trajectory. */
export async function readSteps(storage: Storage): Promise<Map<string, Steps>> {
  const steps = new Map<string, Steps>();
  for await (const { id, actions, metadata } of storage.trajectories()) {
    const own = {
      think_list: actions.map(({ thought }) => thought ?? ""),
      action_list: actions.map(({ action }) => action),
    };
    steps.set(id, id.startsWith("import/") && metadata ? metadata : own);
  }
  return steps;
}
