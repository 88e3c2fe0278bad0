import { changedFiles } from "../../memory-dir/bank/tree.ts";
import { type MemoryCommit, readLog } from "../../memory-dir/log.ts";
import { readSnapshot, snapshotNames } from "../../memory-dir/snapshots.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { messageOf } from "../../primitives/errors.ts";
import { hashTree } from "../../primitives/files.ts";
import { short } from "../../primitives/text.ts";
import type { EventOf } from "../journal/events.ts";
import { readJournal } from "../journal/journal.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { hashChange } from "./attested-commit.ts";

/** Git also judges what files such as `.gitmodules` say. To the memory they are notes like any other. */
const ABOUT_SPECIAL_FILES =
  /^(error|warning) in (blob|tree) \w+: git(modules|attributes)\w+:|^error: bad config line \d+ in blob \.gitmodules/;

export interface Verification {
  ok: boolean;
  /** How many commits a journal of this workspace vouches for. */
  attested: number;
  /** Commits that came from elsewhere, as in a clone. They are no fault. */
  unattested: string[];
  snapshots: number;
  problems: string[];
}

/** What the journals say was done to the memory. */
interface Account {
  /** The cause of each commit, by its id. */
  commits: Map<string, string>;
  /** Causes and hashes of commits that were begun when the process died, and may or may not exist. */
  begun: Set<string>;
  frozen: Map<string, EventOf<"snapshot.frozen">>;
}

function causeOf(run: string | undefined, episode: string | null | undefined): string {
  return run ? `episode ${episode} of run ${run}` : "a person";
}

async function readAccount(workspace: Workspace): Promise<Account> {
  const account: Account = { commits: new Map(), begun: new Set(), frozen: new Map() };
  for (const run of [undefined, ...workspace.runs()]) {
    const path = run ? workspace.journalOf(run) : workspace.ledger;

    for await (const event of readJournal(path, ["memory.committing", "memory.committed", "snapshot.frozen"])) {
      if (event.type === "snapshot.frozen") account.frozen.set(event.name, event);
      else if (event.type === "memory.committing") account.begun.add(`${causeOf(run, event.episode)} ${event.hash}`);
      else {
        account.begun.delete(`${causeOf(run, event.episode)} ${event.hash}`);
        account.commits.set(event.commit, causeOf(run, event.episode));
      }
    }
  }
  return account;
}

/** Checks git's objects, every commit against the journals, and every snapshot against its hash and its record. */
export async function verify(workspace: Workspace): Promise<Verification> {
  const memory = await workspace.requireMemory();
  const result: Verification = { ok: false, attested: 0, unattested: [], snapshots: 0, problems: [] };
  try {
    await memory.git.text(["fsck", "--full", "--no-dangling", "--no-progress"]);
  } catch (error) {
    const said = messageOf(error).trim().split("\n");
    const damage = said.filter((line) => !ABOUT_SPECIAL_FILES.test(line)).join("\n");
    if (damage) return { ...result, problems: [`Git's objects are damaged: ${damage.slice(0, 1000)}`] };
  }
  // The history is read first, so that a commit which a running exploration makes meanwhile is not taken for a forgery.
  const history = await readLog(memory, ["--branches"]);
  const account = await readAccount(workspace);
  const latest = new Set((await memory.git.line(["rev-list", "--branches"])).split("\n"));
  const lost = new Map([...account.commits].filter(([commit]) => !latest.has(commit)));
  const runs = new Set(workspace.runs());

  for (const entry of history.reverse()) {
    const [run, episode] = [entry.trailers.Run?.[0], entry.trailers.Episode?.[0]];
    const cause = causeOf(run, episode);
    if (account.commits.has(entry.commit) || (await wasBegun(memory, account, entry, cause))) {
      result.attested++;
      continue;
    }
    const [original] =
      (run || entry.trailers.Person ? [...lost].find(([, known]) => known === cause) : undefined) ?? [];
    if (original) {
      lost.delete(original);
      result.problems.push(`Commit ${short(original)}, made by ${cause}, was rewritten as ${short(entry.commit)}.`);
    } else if (run && runs.has(run)) {
      result.problems.push(`Commit ${short(entry.commit)} claims ${cause}, whose journal has no such commit.`);
    } else result.unattested.push(entry.commit);
  }
  for (const [commit, cause] of lost) {
    result.problems.push(
      `Commit ${short(commit)}, made by ${cause}, is no longer in the history: it was rewritten or dropped.`,
    );
  }

  const names = await snapshotNames(memory);
  for (const name of new Set([...names, ...account.frozen.keys()])) {
    const problem = names.includes(name)
      ? await snapshotProblem(memory, name, account)
      : `The snapshot "${name}" was deleted.`;
    if (problem) result.problems.push(problem);
    else result.snapshots++;
  }
  return { ...result, ok: result.problems.length === 0 };
}

async function wasBegun(
  memory: MemoryStore,
  { begun }: Account,
  { commit, parent }: MemoryCommit,
  cause: string,
): Promise<boolean> {
  if (![...begun].some((known) => known.startsWith(`${cause} `))) return false;
  const [files, bank] = [await memory.notes(commit), await changedFiles(memory, parent, commit)];
  const keptNotes = parent !== null && hashTree(files) === hashTree(await memory.notes(parent));
  return [{ files, bank }, ...(keptNotes ? [{ bank }] : [])].some((change) =>
    begun.delete(`${cause} ${hashChange(change)}`),
  );
}

async function snapshotProblem(memory: MemoryStore, name: string, account: Account): Promise<string | undefined> {
  const frozen = account.frozen.get(name);
  try {
    const commit = await memory.resolve(`refs/tags/${name}`);
    if (frozen && frozen.commit !== commit)
      return `The snapshot "${name}" was moved from ${short(frozen.commit)} to ${short(commit)}.`;
    if (frozen && frozen.tag !== (await memory.git.line(["rev-parse", `refs/tags/${name}`]))) {
      return `The record of the snapshot "${name}" was rewritten.`;
    }
    await readSnapshot(memory, name);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
