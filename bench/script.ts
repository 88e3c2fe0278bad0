import { range } from "./figures.ts";

/** One reply of the model. The server words it for the tools that the harness offers. */
export type Turn =
  | { kind: "program"; code: string /** Must be in the result that the harness sends back. */; prints: string }
  | { kind: "finish" }
  | { kind: "call"; name: string; args: object };

export type Role = "actor" | "verifier" | "curriculum";

export interface Script {
  delayMs: number;
  /** Every reply of one conversation, in order. The peers have only an `actor`. */
  turns(role: Role, task: number): readonly Turn[];
}

export const FINISH: Turn = { kind: "finish" };

export function instructionOf(task: number): string {
  return `Carry out bench-task-${task} now.`;
}

export function taskIn(text: string): number | undefined {
  const number = /bench-task-(\d+)/.exec(text)?.[1];
  return number === undefined ? undefined : Number(number);
}

/** Its output is not in its text, so only a shell that really ran it, and `first`, can have printed that. */
export function program(step: number, first?: string): Turn {
  const code = `echo "sum=$((${step} + 1000));"`;
  return { kind: "program", code: first ? `${first} && ${code}` : code, prints: `sum=${step + 1000};` };
}

export function attempt(steps: number): Turn[] {
  return [...range(steps).map((step) => program(step)), FINISH];
}

export function verification(): Turn[] {
  return [program(0), { kind: "call", name: "verdict", args: { verdict: "pass", report: "Fine.", evidence: [1] } }];
}

/** Distilling writes one note, and reconciling finds nothing to change. */
export function learning(task: number): Turn[] {
  return [program(0, `echo "The lesson of task ${task}." > /memory/note-${task}.md`), FINISH, FINISH];
}

export function planning(episodes: number): Turn[] {
  const projects = range(episodes).map((task) => ({ id: `p${task}`, instruction: instructionOf(task) }));
  return [
    program(0, `mkdir -p /practice/p{0..${episodes - 1}}`),
    { kind: "call", name: "plan", args: { decision: "practice", rationale: "Scripted.", projects, hypotheses: [] } },
  ];
}

/** An instant model that takes every task through the same turns. */
export function taskScript(actor: readonly Turn[]): Script {
  return { delayMs: 0, turns: (role) => (role === "verifier" ? verification() : actor) };
}

/** One wave, each of whose episodes is attempted, verified and learned from. */
export function waveScript({ episodes, steps, delayMs }: Record<"episodes" | "steps" | "delayMs", number>): Script {
  return {
    delayMs,
    turns(role, task) {
      if (role === "curriculum") return planning(episodes);
      return role === "verifier" ? verification() : [...attempt(steps), ...learning(task)];
    },
  };
}
