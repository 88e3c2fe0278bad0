import { assign, fromPromise, setup } from "xstate";
import { firstError } from "./drive.ts";

export interface BroadWork {
  /** Resolves to the ids of the next wave's projects, at most `remaining`. None means stop. */
  plan(remaining: number): Promise<string[]>;
  /** Runs the episodes side by side from one commit. Resolves to those that can be learned from, in planned order. */
  practise(wave: string[]): Promise<string[]>;
  /** Learns on the latest commit. An error of the episode is recorded, and does not reject. */
  learn(episode: string): Promise<void>;
  /** Checks what the wave has learned, if the gate is on. */
  gate(): Promise<void>;
}

interface Broad {
  remaining: number;
  /** The wave's projects, and later those of its episodes that have yet to learn. */
  wave: string[];
  error?: string;
}

export function createBroadMachine(work: BroadWork) {
  return setup({
    types: { input: {} as { projects: number }, context: {} as Broad, output: {} as { error?: string } },
    actors: {
      plan: fromPromise<string[], number>(({ input }) => work.plan(input)),
      practise: fromPromise<string[], string[]>(({ input }) => work.practise(input)),
      learn: fromPromise<void, string>(({ input }) => work.learn(input)),
      gate: fromPromise(() => work.gate()),
    },
    actions: { recordError: assign({ error: ({ context, event }) => firstError(context, event) }) },
    guards: {
      hasEpisodes: ({ context }) => context.wave.length > 0,
      hasBudget: ({ context }) => context.remaining > 0,
    },
  }).createMachine({
    id: "broad",
    context: ({ input }) => ({ remaining: input.projects, wave: [] }),
    output: ({ context: { error } }) => ({ error }),
    initial: "choosing",
    states: {
      choosing: {
        always: [{ guard: "hasBudget", target: "planning" }, { target: "ended" }],
      },
      planning: {
        invoke: {
          src: "plan",
          input: ({ context }) => context.remaining,
          onDone: { target: "planned", actions: assign({ wave: ({ event }) => event.output }) },
          onError: { target: "ended", actions: "recordError" },
        },
      },
      planned: {
        always: [{ guard: "hasEpisodes", target: "practising" }, { target: "ended" }],
      },
      practising: {
        entry: assign({ remaining: ({ context }) => context.remaining - context.wave.length }),
        invoke: {
          src: "practise",
          input: ({ context }) => context.wave,
          onDone: { target: "practised", actions: assign({ wave: ({ event }) => event.output }) },
          onError: { target: "ended", actions: "recordError" },
        },
      },
      practised: {
        always: [{ guard: "hasEpisodes", target: "learning" }, { target: "gating" }],
      },
      learning: {
        invoke: {
          src: "learn",
          input: ({ context }) => context.wave[0] as string,
          onDone: { target: "practised", actions: assign({ wave: ({ context }) => context.wave.slice(1) }) },
          onError: { target: "ended", actions: "recordError" },
        },
      },
      gating: {
        invoke: { src: "gate", onDone: "choosing", onError: { target: "ended", actions: "recordError" } },
      },
      ended: { type: "final" },
    },
  });
}
