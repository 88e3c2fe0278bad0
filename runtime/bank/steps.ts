import type { BankRecord } from "../../adapters/exports/bank-records.ts";
import type { Source } from "../../memory-dir/bank/lesson.ts";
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

/** Callers may give two trajectories one id, so their tasks tell them apart. */
export async function readSteps(storage: Storage): Promise<(source: Source) => Steps> {
  const keyOf = (id: string, input: string): string => `${id}\0${input.slice(0, 2000)}`;
  const steps = new Map<string, Steps>();
  for await (const { id, input, actions, metadata } of storage.trajectories()) {
    const own = {
      think_list: actions.map(({ thought }) => thought ?? ""),
      action_list: actions.map(({ action }) => action),
    };
    steps.set(keyOf(id, input), id.startsWith("import/") && metadata ? metadata : own);
  }
  return ({ trajectory, query }) => steps.get(keyOf(trajectory, query)) ?? {};
}
