import type { ArmMemory } from "../../audits/evaluation/report.ts";
import type { Arm } from "../../audits/journal/events.ts";
import { everyFile } from "../../memory-dir/bank/tree.ts";
import { shownPath, storedPath } from "../../memory-dir/log.ts";
import { type Exposure, readSnapshot, type Snapshot } from "../../memory-dir/snapshots.ts";
import { EMPTY, type MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { isWithin } from "../../primitives/files.ts";

export interface ArmChoice {
  /** Several give a learning curve, oldest first. The last is the arm `memory`. */
  snapshot: string | readonly string[];
  /** Snapshots, or `empty`, to compare with. With none and no ablation, it is empty memory. */
  against?: readonly string[];
  /** For each of these files or folders, compares with the last snapshot without it. */
  ablate?: readonly string[];
  /** False compares with nothing. */
  baseline?: boolean;
}

export interface Arms {
  snapshot: Snapshot;
  memories: ArmMemory[];
  measured: Arm[];
  references: Arm[];
  /** What any of their memories was exposed to. */
  exposed: Exposure[];
}

/** Every memory gets one arm, however many comparisons it is in. Only a snapshot set against itself gets two. */
export async function chooseArms(store: MemoryStore | undefined, choice: ArmChoice): Promise<Arms> {
  const { against = [], ablate = [], baseline = true } = choice;
  const names = [...new Set([choice.snapshot].flat())];
  const isPlain = against.length + ablate.length === 0;
  if (!baseline && !isPlain) {
    throw new UserError("--no-baseline leaves nothing to compare with, but --against or --ablate asks for that.", {
      fix: "Keep one of them.",
    });
  }
  if (names.length > 1 && ablate.length > 0)
    throw new UserError("--ablate works on one snapshot, and several are given.", { fix: "Keep one --frozen." });
  const snapshot = await readSnapshot(store, names.at(-1) ?? "");
  const memories: ArmMemory[] = [{ arm: "memory", label: snapshot.name, commit: snapshot.commit }];
  const exposed = [...snapshot.exposed];

  async function armOf(name: string, arm: Arm): Promise<Arm> {
    const known = memories.slice(1).find(({ label }) => label === name);
    if (known) return known.arm;
    const other = name === EMPTY ? undefined : await readSnapshot(store, name);
    memories.push({ arm, label: name, commit: other?.commit ?? null });
    exposed.push(...(other?.exposed ?? []));
    return arm;
  }

  const references: Arm[] = [];
  const named = (arm: Arm): Arm => (references.length === 0 ? "baseline" : arm);
  for (const name of new Set(isPlain && baseline ? [EMPTY] : against))
    references.push(await armOf(name, named(`snapshot-${name}`)));
  const paths = new Set(ablate.map((path) => shownPath(storedPath(path)).replace(/\/+$/, "")));
  for (const [index, without] of [...paths].entries()) {
    await requireNotes(store as MemoryStore, snapshot, without);
    const arm = named(`without-${index + 1}`);
    memories.push({ arm, label: `${snapshot.name} without ${without}`, commit: snapshot.commit, without });
    references.push(arm);
  }
  const earlier: Arm[] = [];
  for (const name of names.slice(0, -1)) earlier.push(await armOf(name, `snapshot-${name}`));
  return { snapshot, memories, measured: [...earlier, "memory"], references, exposed };
}

async function requireNotes(store: MemoryStore, { name, commit }: Snapshot, fileOrFolder: string): Promise<void> {
  if ((await everyFile(store, commit)).some(({ path }) => isWithin(path, fileOrFolder))) return;
  throw new UserError(`The snapshot "${name}" has no file ${fileOrFolder} to leave out.`, {
    fix: `\`rsi memory ls --at ${name}\` lists its files.`,
  });
}
