import type { Task } from "../../adapters/tasks/task.ts";
import { lessonsAt } from "../../memory-dir/bank/tree.ts";
import { readLog } from "../../memory-dir/log.ts";
import { undo } from "../../memory-dir/revert.ts";
import { draftSnapshot, type Snapshot, writeSnapshot } from "../../memory-dir/snapshots.ts";
import { UserError } from "../../primitives/errors.ts";
import { short } from "../../primitives/text.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { asEntries, type Entry } from "../../sandbox/files/archive.ts";
import { exposureBySelection } from "../evaluation/exposure.ts";
import type { Leak } from "../journal/events.ts";
import { Journal } from "../journal/journal.ts";
import { Secrets } from "../journal/secrets.ts";
import { claim } from "../workspace/claims.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { commitAttested } from "./attested-commit.ts";
import { type Audit, auditFiles } from "./checks.ts";
import { findLeaks, placesOfLessons, placesOfNotes } from "./leaks.ts";
import { mendingCommits } from "./mending.ts";
import type { Sources } from "./source-text.ts";
import { countSources } from "./sources.ts";

/** Who changes the memory by hand. */
export interface Person {
  name: string;
  secrets: Secrets;
  /** The commit of the workspace's repository, if it has one. */
  code?: string;
}

export function requireClean(entries: readonly Entry[], secrets: Secrets, what: string): Audit {
  const audit = auditFiles(entries, secrets);
  if (audit.findings.length === 0) return audit;
  throw new UserError(`${what} did not pass the audit, and memory is unchanged.\n  ${audit.findings.join("\n  ")}`, {
    fix: "Mend the files named above, and try again.",
  });
}

/** Undoes one commit by a new one. With a statement go the commits in which the Actor followed it. */
export async function revertCommit(
  workspace: Workspace,
  revision: string,
  person: Person,
  reason?: string,
): Promise<string> {
  const memory = await workspace.requireMemory();
  using _claim = claim(workspace, { activity: "a revert", owns: "notes" });
  const [target] = await readLog(memory, ["-1", await memory.resolve(revision)]);
  const base = await memory.head();
  if (target && (await readLog(memory, ["-1", target.commit, `^${base}`])).length > 0) {
    throw new UserError(`${revision} is not in the history of the branch ${memory.branch}.`, {
      fix: "Name its branch with --branch.",
    });
  }
  const [statement] = target?.trailers.Statement ?? [];
  const followers = statement
    ? (await mendingCommits(memory, base)).filter(({ trailers }) => trailers.Follows?.includes(statement))
    : [];
  const undone = target && (await undo(memory, [...followers, target], base));
  if (!target || !undone) {
    throw new UserError(`Reverting ${revision} would change nothing.`, {
      fix: "It changed nothing, or was undone already. `rsi audit log` lists the commits.",
    });
  }
  const { files } = requireClean(asEntries(undone.files), person.secrets, `The revert of ${revision}`);
  const message = {
    subject: `Revert ${short(target.commit)}: ${target.subject}`,
    remark: reason,
    trailers: {
      Person: person.name,
      Code: person.code ?? [],
      Reverts: [target, ...followers].map(({ commit }) => commit),
    },
  };
  return commitAttested(memory, new Journal(workspace.ledger, person.secrets), null, {
    base,
    files,
    bank: undone.bank,
    message,
  });
}

export interface FreezeOptions {
  /** Every note and lesson is searched for the words of these tasks, except words of the goal and the environments. */
  heldOut?: readonly Task[];
  goal?: string;
  environments?: readonly Environment[];
}

/** Names the present memory. */
export async function freeze(
  workspace: Workspace,
  name: string,
  { heldOut = [], goal = "", environments = [] }: FreezeOptions = {},
): Promise<Snapshot & { files: number; lessons: number; sources: Sources; leaks: Leak[] }> {
  const memory = await workspace.requireMemory();
  const snapshot = await draftSnapshot(memory, name, await memory.head());
  const notes = await memory.notes(snapshot.commit);
  const lessons = await lessonsAt(memory, snapshot.commit);
  const places = [...placesOfNotes(notes), ...placesOfLessons(lessons)];
  const leaks = await findLeaks(places, { tasks: heldOut, goal, environments });
  for (const { task, digest } of leaks) {
    if (!snapshot.exposed.some((known) => known.digest === digest))
      snapshot.exposed.push({ task, digest, through: "leak" });
  }
  snapshot.exposed.push(...(await exposureBySelection(workspace)));
  const tag = await writeSnapshot(memory, snapshot);
  const { commit, hash } = snapshot;
  new Journal(workspace.ledger, new Secrets()).append({ type: "snapshot.frozen", name, commit, hash, tag });
  return {
    ...snapshot,
    files: notes.length,
    lessons: lessons.length,
    sources: await countSources(memory, commit),
    leaks,
  };
}
