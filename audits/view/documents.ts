import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { everyFile } from "../../memory-dir/bank/tree.ts";
import { readDiff, readLog } from "../../memory-dir/log.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { isExploration, type Recorded } from "../journal/events.ts";
import type { Hypothesis } from "../journal/plan.ts";
import { type Question, readQuestions } from "../journal/questions.ts";
import type { EpisodeState, RunState } from "../journal/run-state.ts";
import type { Usage } from "../journal/spending.ts";
import { type AuditEntry, auditLog, markUndone, toEntry } from "../memory/audit-log.ts";
import { type BlamedLine, blamerAt, requireNote } from "../memory/blame.ts";
import { auditUsage, type MemoryUsage } from "../memory/note-usage.ts";
import { isRunning, statusOf } from "../workspace/claims.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { RunIndex } from "./run-index.ts";

const PAGE_COMMITS = 50;
const MAX_DIFF_LENGTH = 1 << 20;

export interface RunHead {
  run: string;
  kind: string | null;
  branch: string | null;
  status: string;
  /** Why it stopped early, and how to go on. */
  reason: string | null;
  started: string | null;
  episodes: number;
  usage: RunState["spending"]["total"];
}

export type EpisodeRow = Omit<EpisodeState, "folder" | "graderOutputs"> & {
  usage: Usage;
  /** Its run's process died while it was under way. */
  isKilled: boolean;
};

export interface RunDetail extends RunHead, Pick<RunState, "plans"> {
  sandbox: string | null;
  models: object;
  rows: EpisodeRow[];
  conversations: string[];
  /** How the hypotheses that this run took over stood at the end of the run before it. */
  inherited: { run: string; hypotheses: Hypothesis[] } | null;
  result: object | null;
}

/** All that the review page shows, by name. Each takes texts from a URL, and only reads. */
export interface Documents {
  /** Changes whenever any other might have. */
  pulse(): Promise<string>;
  home(): Promise<{ name: string; branches: string[]; snapshots: string[] }>;
  /** `from` is a commit, or empty for the latest. */
  log(branch: string, from: string): Promise<{ entries: AuditEntry[]; next: string | null }>;
  /** The history of a ref: what holds the text, or what changed the file. Either may be empty. */
  search(ref: string, text: string, file: string): Promise<AuditEntry[]>;
  /** The commits of that history, by which a static copy finds them. */
  commits(ref: string): Promise<string[]>;
  commit(revision: string): Promise<AuditEntry & { diff: string; isCut: boolean }>;
  files(ref: string): Promise<{ commit: string; files: { path: string; bytes: number }[] }>;
  /** The lines are null for a file that is not text. */
  file(ref: string, path: string): Promise<{ lines: BlamedLine[] | null }>;
  usage(branch: string): Promise<MemoryUsage>;
  questions(branch: string): Promise<Question[]>;
  runs(): Promise<RunHead[]>;
  run(run: string): Promise<RunDetail>;
  /** Of an episode, or of a conversation of the Curriculum. */
  transcript(run: string, key: string): Promise<{ episode: EpisodeRow | null; events: Recorded[] }>;
  /** As a data URL. */
  image(run: string, path: string): Promise<string>;
}

function missing(what: string): UserError {
  return new UserError(`This workspace has no ${what}.`, { fix: "A clone of the memory holds no journals." });
}

function rowOf(
  { folder: _folder, graderOutputs: _outputs, ...episode }: EpisodeState,
  { spending }: RunState,
  status: string,
): EpisodeRow {
  const isKilled = status === "killed" && episode.stage !== null;
  return { ...episode, stage: isKilled ? null : episode.stage, isKilled, usage: spending.of(episode.id) };
}

function reasonFor(run: string, status: string, result: object = {}): string | null {
  const { error, budget, canResume } = result as { error?: string; budget?: string; canResume?: boolean };
  const resume = `rsi resume ${run}`;
  if (status === "killed") return `Its process ended before the run did. Go on with: ${resume}`;
  if (status === "interrupted") return `It was stopped by Ctrl-C or a signal. Go on with: ${resume}`;
  if (status === "budget") return `Its budget was spent. Go on with: ${resume} ${budget ?? "--max-cost"} MORE`;
  return error ? `${error}${canResume ? ` Once that is mended, go on with: ${resume}` : ""}` : null;
}

async function logPage(memory: MemoryStore, from: string): ReturnType<Documents["log"]> {
  const start = await memory.resolve(from || undefined);
  const [found, beside] = await Promise.all([
    readLog(memory, [`-${PAGE_COMMITS + 1}`, start]),
    readLog(memory, ["--no-walk", start, `--glob=${memory.refusals}`]),
  ]);
  const [commits, next] = [found.slice(0, PAGE_COMMITS), found[PAGE_COMMITS]?.commit ?? null];
  const refusedAt = (commit: string | null | undefined) =>
    beside.filter(({ parent, trailers }) => trailers.Refused && parent === commit);
  const first = next ? [] : refusedAt(commits.at(-1)?.parent ?? start);
  const entries = [...commits.flatMap((entry) => [...refusedAt(entry.commit), entry]), ...first].map(toEntry);
  return { entries: await markUndone(memory, entries, memory.ref), next };
}

/** All the files of a commit, read once. */
async function readTree(store: MemoryStore, commit: string) {
  const files = new Map((await everyFile(store, commit)).map(({ path, content }) => [path, content]));
  return { store, commit, files, blame: blamerAt(store, commit) };
}

/** With `isStill`, a ref is taken to stay where it is, so that a copy of many notes does not ask git about it for each. */
export function documentsOf(workspace: Workspace, { isStill = false } = {}): Documents {
  let last: { key: string; tree: ReturnType<typeof readTree> } | undefined;
  async function treeAt(ref: string): ReturnType<typeof readTree> {
    if (isStill && last?.key === ref) return last.tree;
    const store = await memory();
    const commit = await store.resolve(ref);
    const key = isStill ? ref : commit;
    if (last?.key !== key) last = { key, tree: readTree(store, commit) };
    return last.tree;
  }
  const indexes = new Map<string, RunIndex>();
  function indexOf(run: string): Promise<RunIndex> {
    if (!indexes.has(run) && !workspace.runs().includes(run)) throw missing(`run ${run}`);
    const index = indexes.get(run) ?? new RunIndex(workspace.journalOf(run));
    indexes.set(run, index);
    return index.catchUp();
  }
  async function headOf(run: string): Promise<RunHead> {
    const { start, end, episodes, spending } = (await indexOf(run)).state;
    const { kind = null, branch = null, at: started = null } = start ?? {};
    const status = statusOf(workspace, run, end);
    return {
      run,
      kind,
      branch,
      started,
      status,
      reason: reasonFor(run, status, end?.result),
      episodes: episodes.size,
      usage: spending.total,
    };
  }
  async function inheritedBy(run: string, { start, plans }: RunState): Promise<RunDetail["inherited"]> {
    const earlier = plans.length > 0 ? workspace.runs().filter((other) => other < run) : [];
    for (const other of earlier.reverse()) {
      const { state } = await indexOf(other);
      const hypotheses = state.plans.at(-1)?.hypotheses;
      if (hypotheses && isExploration(state.start?.kind) && state.start?.branch === start?.branch)
        return { run: other, hypotheses };
    }
    return null;
  }
  const memory = (branch?: string): Promise<MemoryStore> => workspace.on(branch).requireMemory();
  async function search(ref: string, grep: string, file: string): Promise<AuditEntry[]> {
    const store = await memory(ref.startsWith("heads/") ? ref.slice("heads/".length) : undefined);
    return auditLog(store, { at: await store.resolve(ref), grep, file });
  }

  return {
    async pulse() {
      const sizes = workspace.runs().map((run) => statSync(workspace.journalOf(run)).size);
      return sha256(
        JSON.stringify([
          sizes,
          workspace.runs().filter((run) => isRunning(workspace, run)),
          await (await workspace.findMemory())?.git.text(["for-each-ref"]),
        ]),
      );
    },
    async home() {
      const store = await workspace.findMemory();
      const [branches = [], snapshots = []] = await Promise.all([
        store?.namesIn("refs/heads"),
        store?.namesIn("refs/tags"),
      ]);
      return { name: basename(workspace.folder), branches, snapshots };
    },
    log: async (branch, from) => logPage(await memory(branch), from),
    search,
    commits: async (ref) => (await search(ref, "", "")).map(({ commit }) => commit),
    async commit(revision) {
      const store = await memory();
      const [entry] = await readLog(store, ["-1", await store.resolve(revision)]);
      if (!entry) throw missing(`change at ${revision}`);
      const diff = entry.files.length > 0 ? await readDiff(store, entry.parent, entry.commit) : "";
      const [marked] = await markUndone(store, [toEntry(entry)], "--branches");
      return { ...(marked as AuditEntry), diff: diff.slice(0, MAX_DIFF_LENGTH), isCut: diff.length > MAX_DIFF_LENGTH };
    },
    async files(ref) {
      const { commit, files } = await treeAt(ref);
      return { commit, files: [...files].map(([path, content]) => ({ path, bytes: content.length })) };
    },
    async file(ref, path) {
      const { store, commit, files, blame } = await treeAt(ref);
      const content = files.get(path) ?? (await requireNote(store, path, commit));
      return { lines: isUtf8(content) && !content.includes(0) ? await blame(path, content) : null };
    },
    usage: (branch) => auditUsage(workspace.on(branch)),
    questions: async (branch) => (await readQuestions(workspace.on(branch))).all,
    runs: () => Promise.all(workspace.runs().reverse().map(headOf)),
    async run(run) {
      const { state, conversations } = await indexOf(run);
      const { start, end, plans, episodes } = state;
      const head = await headOf(run);
      const rows = [...episodes.values()].map((episode) => rowOf(episode, state, head.status));
      const result = start?.kind === "eval" ? (end?.result ?? null) : null;
      return {
        ...head,
        sandbox: start?.sandbox ?? null,
        inherited: await inheritedBy(run, state),
        models: start?.models ?? {},
        rows,
        plans,
        conversations: [...conversations],
        result,
      };
    },
    async transcript(run, key) {
      const index = await indexOf(run);
      const episode = index.state.episodes.get(key);
      const events = index.eventsOf(key).filter(({ type }) => type !== "model.called" && type !== "episode.started");
      if (events.length === 0 && !episode) throw missing(`episode ${key} in the run ${run}`);
      for (const event of events) if (event.type === "model.replied") event.reply.raw = undefined;
      return {
        episode: episode ? rowOf(episode, index.state, statusOf(workspace, run, index.state.end)) : null,
        events,
      };
    },
    async image(run, path) {
      const type = /^images\/[0-9a-f]+\.(png|jpeg)$/.exec(path)?.[1];
      if (!type || !workspace.runs().includes(run)) throw missing("such image");
      return `data:image/${type};base64,${await readFile(join(workspace.runFolder(run), path), "base64")}`;
    },
  };
}
