import { existsSync } from "node:fs";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { snapshotNames } from "../../memory-dir/snapshots.ts";
import { EMPTY } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import type { NamedArm } from "../../runtime/evaluate/arms.ts";
import { pathFrom } from "./rsi-toml.ts";

const FIX =
  "Write it as LABEL=MEMORY[,model=M][,agent=A][,program=PATH], where MEMORY is a snapshot, `empty` or a path.";

/** Reads the values of `--arm`. A name that is both a snapshot and a path is the snapshot, and `./NAME` the path. */
export async function parseArms(workspace: Workspace, texts: readonly string[]): Promise<NamedArm[]> {
  const store = await workspace.findMemory();
  const snapshots = [EMPTY, ...(store ? await snapshotNames(store) : [])];
  return texts.map((text) => {
    const refuse = (problem: string, fix = FIX): never => {
      throw new UserError(`--arm ${text} ${problem}.`, { fix });
    };
    // A command may hold commas and equals signs of its own.
    const parts = text.split(/\s*,\s*(?=(?:model|agent|program)=)/).map((part) => {
      const [, key, value] = /^([^=]+)=(.+)$/s.exec(part) ?? refuse("lacks a value");
      const stray = !value?.startsWith("command:") && /,\s*(\w+)=/.exec(value ?? "")?.[1];
      return stray ? refuse(`has the unknown key ${stray}`) : ([`${key}`.trim(), `${value}`.trim()] as const);
    });
    const [[label, memory] = ["", ""], ...options] = parts;
    const { model, agent, program } = Object.fromEntries(options);
    if (new Set(options.map(([key]) => key)).size < options.length) refuse("gives a key twice");
    const path = pathFrom(".", memory);
    if (!snapshots.includes(memory) && !existsSync(path))
      refuse(
        `names ${memory}, which is neither a snapshot nor a path`,
        `Choose a path, or one of: ${snapshots.join(", ")}.`,
      );
    return {
      label,
      memory: snapshots.includes(memory) ? memory : { path },
      model,
      agent,
      program: program && pathFrom(".", program),
    };
  });
}
