import pLimit from "p-limit";
import type { Task } from "../adapters/tasks/task.ts";
import { retryOf } from "../audits/attempts.ts";
import { createBroadMachine } from "./broad-machine.ts";
import { drive } from "./drive.ts";
import type { Episode, EpisodeSpec } from "./episode.ts";
import { Learning } from "./learning.ts";
import type { Run } from "./run.ts";
import { Tries } from "./scaling.ts";

/** Retrieves, acts, judges and distils, task by task. It is a broad exploration whose waves hold one given task each. */
export async function stream(
  run: Run,
  specs: readonly EpisodeSpec[],
  heldOut: readonly Task[] = [],
): Promise<string | undefined> {
  const environments = specs.map(({ task }) => task.environment);
  const limit = pLimit(run.settings.concurrency);
  let tries: Tries | undefined;
  const machine = createBroadMachine({
    plan: async (remaining) => [(specs.at(-remaining) as EpisodeSpec).episode],
    async practise(wave) {
      const spec = specs.find(({ episode }) => episode === wave[0]) as EpisodeSpec;
      tries = new Tries(run, { ...spec, memory: await run.memory.head() });
      await tries.attempt(limit);
      const { retryable, verdict, reward } = run.tally.episodes.get(tries.chosen) ?? {};
      if (verdict || reward !== null || retryable !== "always") return wave;
      tries = new Tries(run, {
        ...spec,
        episode: retryOf(spec.episode),
        retries: spec.episode,
        memory: await run.memory.head(),
      });
      await tries.attempt(limit);
      return wave;
    },
    learn: async () =>
      tries?.conclude(([episode, ...siblings]) => {
        const learning = new Learning(run, episode as Episode, {
          exposed: [],
          leaks: [],
          heldOut: { tasks: heldOut, environments },
          earlier: [],
          siblings,
        });
        return learning.perform({ reconciles: true, diagnoses: false });
      }),
    gate: async () => {},
  });
  try {
    return (await drive(machine, { projects: specs.length })).error;
  } finally {
    await tries?.[Symbol.asyncDispose]();
  }
}
