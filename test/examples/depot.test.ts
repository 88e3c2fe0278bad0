import { expect, test } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { longOn, onBothBackends } from "../support/backends.ts";
import { workspaceWith } from "../support/rsi.ts";

const SETS = [
  ["examples/depot/targets", 2],
  ["examples/depot/tasks", 4],
  ["examples/depot/held-out", 12],
  ["cli/templates/tasks", 1],
];

onBothBackends((sandbox) => {
  const named = SETS.map(([folder, size]) => [folder + longOn(sandbox, size > 4), folder, size]);
  test.for(named)("oracle scores 1 and nop scores 0 on %s", { timeout: 300_000 }, async ([, folder, size]) => {
    const { json } = workspaceWith({}, { sandbox });
    for (const [agent, reward] of [
      ["oracle", 1],
      ["nop", 0],
    ]) {
      const { attempts } = await json("run", "--agent", agent, "--sandbox", sandbox, "--tasks", packagePath(folder));
      expect(attempts.map((attempt) => attempt.error ?? attempt.reward)).toEqual(Array(size).fill(reward));
    }
  });
});
