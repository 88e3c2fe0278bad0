import type { ArmMemory } from "../../audits/evaluation/report.ts";
import type { Arm } from "../../audits/journal/events.ts";
import { everyFile } from "../../memory-dir/bank/tree.ts";
import { shownPath, storedPath } from "../../memory-dir/log.ts";
import { type Exposure, readSnapshot, type Snapshot } from "../../memory-dir/snapshots.ts";
import { EMPTY, type MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { isWithin } from "../../primitives/files.ts";
import type { Entry } from "../../sandbox/files/archive.ts";

export interface NamedArm {
  label: string;
  /** A snapshot or `empty`, or else the path of a folder or a file. */
  memory: string | { path: string };
  /** The name of a model, and the values of `--agent` and `--agent-program`, if not those of the run. */
  model?: string;
  agent?: string;
  program?: string;
}

export interface ArmChoice {
  /** Several give a learning curve, oldest first. The last is the arm `memory`. */
  snapshot?: string | readonly string[];
  /** In place of all the rest: arms that may differ in their memory, their model and their agent. */
  arms?: readonly NamedArm[];
  /** Snapshots, or `empty`, to compare with. With none and no ablation, it is empty memory. */
  against?: readonly string[];
  /** For each of these files or folders, compares with the last snapshot without it. */
  ablate?: readonly string[];
  /** False compares with nothing. */
  baseline?: boolean;
}

export interface Arms {
  /** The memory of the headline's own arm. */
  snapshot: Pick<Snapshot, "name" | "hash">;
  memories: ArmMemory[];
  /** Each is an arm and the one that it is set against. The first is the headline. */
  pairs: [Arm, Arm | null][];
  /** The arms of a learning curve, oldest first. */
  curve?: Arm[];
  /** The notes of the arms that are folders. Those have no commit until the run begins. */
  folders?: Map<Arm, { path: string; entries: Entry[] }>;
  /** What any of their memories was exposed to. */
  exposed: Exposure[];
}

/** Every memory gets one arm, however many comparisons it is in. Only a snapshot set against itself gets two. */
export async function chooseArms(store: MemoryStore | undefined, choice: ArmChoice): Promise<Arms> {
  const { against = [], ablate = [], baseline = true } = choice;
  const names = [...new Set([choice.snapshot ?? []].flat())];
  if (names.length === 0)
    throw new UserError("There is nothing to measure.", {
      fix: "Name a snapshot with --frozen NAME, or arms with --arm.",
    });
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
  const curve = [...earlier, "memory"];
  const pairs = curve
    .toReversed()
    .flatMap((arm) => (references.length > 0 ? references : [null]).map((other): [Arm, Arm | null] => [arm, other]))
    .filter(([arm, other]) => arm !== other);
  return { snapshot, memories, pairs, curve, exposed };
}

async function requireNotes(store: MemoryStore, { name, commit }: Snapshot, fileOrFolder: string): Promise<void> {
  if ((await everyFile(store, commit)).some(({ path }) => isWithin(path, fileOrFolder))) return;
  throw new UserError(`The snapshot "${name}" has no file ${fileOrFolder} to leave out.`, {
    fix: `\`rsi memory ls --at ${name}\` lists its files.`,
  });
}
