import { posix } from "node:path";
import ignore from "ignore";
import { VENV } from "../../adapters/history/proposal.ts";
import { codeOf } from "../../adapters/tasks/environment.ts";
import { placesOfLessons, placesOfNotes } from "../../audits/memory/leaks.ts";
import { attachMemory } from "../../memory-dir/attachment.ts";
import { lessonsAt } from "../../memory-dir/bank/tree.ts";
import { readLog } from "../../memory-dir/log.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { oneLine, short } from "../../primitives/text.ts";
import { quote } from "../../sandbox/channel.ts";
import { type Backend, type Environment, MEMORY } from "../../sandbox/contract.ts";
import { lineageOf, listFolder } from "../../sandbox/files/listing.ts";
import { askGit, hasCommit, readGit } from "../../sandbox/files/repository.ts";
import { startFresh } from "../../sandbox/lifecycle.ts";

const SCRIPT_TIMEOUT_MS = 120_000;
const INTERPRETERS: Record<string, string> = {
  ".sh": "bash",
  ".bash": "bash",
  ".py": "python3",
  ".js": "node",
  ".mjs": "node",
};
/** How programs say that something which they need is not there. One that only lacks its arguments names no file, or an empty one. */
const LACK =
  /^(?!.*(?:''|""|: : )).*(No such file or directory|command not found|: not found|ModuleNotFoundError|ImportError|No module named|Cannot find module|has no attribute|No rule to make target|Missing script).*$/m;

export interface StaleNote {
  path: string;
  reason: string;
}

export interface StaleSearch {
  store: MemoryStore;
  /** The memory's commit, and an environment from the repository as it is now. */
  commit: string;
  environment: Environment;
  /** It is called only if there are scripts to run. */
  backend(): Promise<Backend>;
}

/** The notes and lessons that name a path which the repository has lost, and the scripts that have stopped working. */
export async function findStaleNotes(search: StaleSearch): Promise<StaleNote[]> {
  const { store, commit, environment } = search;
  const notes = await store.notes(commit);
  const isLost = lostPathsOf(environment);
  const own = new Set(notes.flatMap(({ path }) => lineageOf(path)));
  const lessons = placesOfLessons(await lessonsAt(store, commit), { withSources: false });
  const stale = [...placesOfNotes(notes), ...lessons].flatMap(({ place: path, text }) =>
    [...pathsIn(text, environment)]
      .filter((named) => !own.has(named) && isLost(named))
      .map((named) => ({ path, reason: `it names ${named}, which no longer exists` })),
  );
  const scripts = notes.filter((note) => commandFor(note));
  const backend = scripts.length > 0 ? await search.backend() : undefined;
  for (const script of scripts) {
    const reason = await whyBroken({ ...search, backend: backend as Backend }, script, notes);
    if (reason) stale.push({ path: script.path, reason });
  }
  return stale;
}

/** Words that could be paths from the repository's root. A word with no slash and no extension is taken for a word. */
function pathsIn(text: string, { workdir = "/app" }: Environment): Set<string> {
  const words = (text.replace(/\w+:\/\/\S+/g, "").match(/[\p{L}\p{N}_@./-]+/gu) ?? []).map((word) =>
    word.replace(/\.+$/, ""),
  );
  const paths = words
    .filter((word) => /[./]/.test(word))
    .map((word) => (word.startsWith(`${workdir}/`) ? word.slice(workdir.length + 1) : word));
  return new Set(paths.map((path) => posix.normalize(path).replace(/\/$/, "")));
}

/** A path is lost if the history had it and the commit does not. One that never existed may be an example, or a program's output. */
function lostPathsOf(environment: Environment): (path: string) => boolean {
  const { repository, commit } = requireCode(environment);
  const present = new Set(listFolder({ path: repository, commit }).flatMap(({ path }) => lineageOf(path)));
  const log = ["log", "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=D", "--relative", "-m", commit];
  const deleted = new Set(`${readGit(repository, log)}`.split("\0").flatMap((path) => (path ? lineageOf(path) : [])));
  // A shallow clone cannot say what was deleted. There, a missing file in a folder that exists counts as lost.
  const isShallow = askGit(repository, "rev-parse", "--is-shallow-repository") === "true";
  const seemsLost = (path: string): boolean =>
    isShallow && present.has(posix.dirname(path)) && posix.extname(path) !== "";
  // A file that git now ignores is still in use, though it is not tracked.
  const ignored = ignore({ ignorecase: false }).add(
    askGit(repository, "cat-file", "blob", `${commit}:./.gitignore`) ?? "",
  );
  return (path) => !present.has(path) && (deleted.has(path) || seemsLost(path)) && !ignored.ignores(path);
}

function requireCode(environment: Environment): { repository: string; commit: string } {
  const code = codeOf(environment);
  if (code) return code;
  throw new UserError("Notes can be checked only against a repository.", {
    fix: "Pass --repo PATH, or set repo in rsi.toml.",
  });
}

function commandFor({ path, content, executable }: TreeFile): string | undefined {
  const file = quote(`${MEMORY}/${path}`);
  if (executable && content.toString("latin1", 0, 2) === "#!") return file;
  const interpreter = INTERPRETERS[posix.extname(path)];
  return interpreter && `${interpreter} ${file}`;
}

/** A script is run with no arguments. So a failure counts only if it did better on the code that it was written for, or if it lacks something. */
async function whyBroken(
  { store, commit, environment, backend }: Omit<StaleSearch, "backend"> & { backend: Backend },
  script: TreeFile,
  notes: readonly TreeFile[],
): Promise<string | undefined> {
  async function runIn(place: Environment): Promise<{ works: boolean; output: string }> {
    await using sandbox = await startFresh(backend, place, { isBrief: true });
    await attachMemory(sandbox, notes);
    const { exitCode, output, overflow } = await sandbox.run({
      language: "bash",
      code: `PATH=${VENV}/bin:$PWD/.venv/bin:$PATH ${commandFor(script)}`,
      timeoutMs: SCRIPT_TIMEOUT_MS,
      maxOutputBytes: 8000,
    });
    return { works: exitCode === 0, output: `${output}${overflow?.tail ?? ""}`.trim() };
  }
  const now = await runIn(environment);
  if (now.works) return undefined;
  const lack = LACK.exec(now.output)?.[0];
  const said = oneLine(lack ?? now.output.split("\n").at(-1) ?? "", 300);
  const code = requireCode(environment);
  const [written] = (await readLog(store, ["-1", commit, "--", `notes/${script.path}`]))[0]?.trailers.Code ?? [];
  if (!written || written === code.commit || !hasCommit(code.repository, written)) return lack && `it fails: ${said}`;
  const at = (folder: Environment["files"][number]): typeof folder => ({ ...folder, commit: written });
  const before = await runIn({
    ...environment,
    build: environment.build && at(environment.build),
    files: environment.files.map(at),
  });
  return before.works || (lack && !LACK.test(before.output))
    ? `it worked at ${short(written)}, and now fails: ${said}`
    : undefined;
}
