import assert from "node:assert/strict";

export function median(values: readonly number[]): number {
  assert(values.length > 0, "There is nothing to take the median of.");
  const sorted = values.toSorted((one, other) => one - other);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

export async function elapsedMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

type Round = (round: number) => Promise<unknown>;

/** The median times of two jobs. They take turns, so that a busy moment slows both. */
export async function alternate(rounds: number, one: Round, other: Round): Promise<[number, number]> {
  const oneMs: number[] = [];
  const otherMs: number[] = [];
  for (let round = 0; round < rounds; round++) {
    oneMs.push(await elapsedMs(() => one(round)));
    otherMs.push(await elapsedMs(() => other(round)));
  }
  return [median(oneMs), median(otherMs)];
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

export function duration(ms: number): string {
  return ms < 1000 ? `${ms.toFixed(ms < 100 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function size(bytes: number): string {
  return Math.abs(bytes) < 1e6 ? `${(bytes / 1e3).toFixed(0)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function times(ratio: number): string {
  return `${ratio.toFixed(1)}x`;
}
