import { UserError } from "../../primitives/errors.ts";

const MAX_SCALE = 32;

/** More work at test time: `parallel:K` makes K independent tries and chooses one, and `sequential:K` has the Actor re-check K times. */
export function parseScale(scale: string | undefined): { tries: number; rechecks: number } {
  if (scale === undefined) return { tries: 1, rechecks: 0 };
  const [, mode, amount] = /^(parallel|sequential):(\d+)$/.exec(scale) ?? [];
  const k = Number(amount);
  if (mode === "parallel" && k >= 2 && k <= MAX_SCALE) return { tries: k, rechecks: 0 };
  if (mode === "sequential" && k >= 1 && k <= MAX_SCALE) return { tries: 1, rechecks: k };
  throw new UserError(`"${scale}" is no way to scale.`, {
    fix: `Give parallel:K with K from 2 to ${MAX_SCALE}, or sequential:K with K from 1 to ${MAX_SCALE}.`,
  });
}
