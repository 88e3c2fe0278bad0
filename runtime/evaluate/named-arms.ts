import { basename } from "node:path";
import { partition } from "es-toolkit/array";
import { readImport } from "../../audits/memory/importing.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { readSnapshot } from "../../memory-dir/snapshots.ts";
import { EMPTY } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { hashTree } from "../../primitives/files.ts";
import type { ArmChoice, Arms, NamedArm } from "./arms.ts";

const MAX_ARMS = 20;

/**
 * Sets every arm against every later one. Arms with no memory come last, so that the headline is of the notes in
 * whatever order the arms were given.
 */
export async function chooseNamedArms(workspace: Workspace, choice: ArmChoice): Promise<Arms> {
  const given = choice.arms ?? [];
  requireSound(given, choice);
  const ordered = partition(given, ({ memory }) => memory !== EMPTY).flat();
  const store = await workspace.findMemory();
  const pairs = ordered.flatMap(({ label }, index) =>
    ordered.slice(index + 1).map((other): Arms["pairs"][number] => [label, other.label]),
  );
  const arms = { memories: [] as Arms["memories"], exposed: [] as Arms["exposed"], folders: new Map() };
  const hashes: Arms["snapshot"][] = [];
  for (const { label, memory, model, agent } of ordered) {
    const folder =
      typeof memory === "object" ? { ...memory, ...(await readImport(memory.path, workspace)) } : undefined;
    const snapshot = folder || memory === EMPTY ? undefined : await readSnapshot(store, `${memory}`);
    if (folder?.entries.length === 0)
      throw new UserError(`${folder.path} holds no notes.`, {
        fix: `For an arm with no memory, write ${label}=${EMPTY}.`,
      });
    const name = folder ? basename(folder.path) : `${memory}`;
    if (folder) arms.folders.set(label, folder);
    arms.memories.push({ arm: label, label, name, commit: snapshot?.commit ?? null, model, agent });
    arms.exposed.push(...((folder ?? snapshot)?.exposed ?? []));
    hashes.push({ name, hash: snapshot?.hash ?? hashTree(folder?.entries ?? []) });
  }
  return {
    ...arms,
    snapshot: hashes[0] as Arms["snapshot"],
    pairs: pairs.length > 0 ? pairs : [[ordered[0]?.label as string, null]],
  };
}

function requireSound(arms: readonly NamedArm[], { snapshot, against, ablate, baseline }: ArmChoice): void {
  const refuse = (problem: string, fix: string): never => {
    throw new UserError(problem, { fix });
  };
  if (snapshot || against || ablate || baseline === false)
    refuse(
      "--arm names every arm, so it does not go with --frozen, --against, --ablate or --no-baseline.",
      "Write each arm as --arm LABEL=MEMORY.",
    );
  if (arms.length > MAX_ARMS) refuse(`There are more than ${MAX_ARMS} arms.`, "Measure them in several runs.");
  for (const [index, { label }] of arms.entries()) {
    if (!/^[A-Za-z0-9][\w+-]{0,39}$/.test(label))
      refuse(`"${label}" cannot label an arm.`, "Use up to 40 letters, digits, hyphens, plus signs and underscores.");
    if (arms.findIndex((other) => other.label === label) < index)
      refuse(`Two arms are labelled ${label}.`, "Give each a label of its own.");
  }
}
