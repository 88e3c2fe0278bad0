import { basename } from "node:path";
import { groupBy, uniqBy } from "es-toolkit/array";
import type { Task } from "../../adapters/tasks/task.ts";
import {
  AGENT_PROGRAM,
  type Backend,
  DEFAULT_IMAGE,
  type Environment,
  type Folder,
  foldersOf,
  unlessImageError,
} from "../../sandbox/contract.ts";
import { piecesOf } from "../../sandbox/files/folder.ts";
import { shell } from "../../sandbox/transfer.ts";
import { Passages, type Place, wholeWords, wordRuns } from "../memory/passages.ts";
import type { SharedNote } from "./report.ts";

/** A note that quotes some lines of a file is no copy of it. From this share on, it is. */
const COPIED_SHARE = 0.5;
/** The files in which teams keep notes for their agents. */
const AGENT_FILES = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "SKILL.md", ".cursorrules", "copilot-instructions.md"];
const MAX_IMAGE_TEXT_BYTES = 64 << 20;

/** Prints the path and the text of an image's files that could hold notes, each ended by a zero byte. */
const PRINT_DOCUMENTS = `find / -xdev \\( -name node_modules -o -name site-packages -o -name .git \\) -prune -o -type f -size -1024k \\( \\
  ${AGENT_FILES.map((name) => `-name ${name}`).join(" -o ")} -o -path '*/skills/*' -o -path "$PWD/*.md" \\
  \\) -exec sh -c 'for file; do printf "%s\\0" "$file"; tr -d "\\000" <"$file"; printf "\\0"; done' sh {} + 2>/dev/null`;

/**
 * Finds notes whose text a task's environment holds too, as a checkout holds its AGENTS.md. An arm that is meant to lack
 * such a note could read it there. `arms` has the notes and lessons of each arm.
 */
export async function findSharedNotes(
  arms: readonly (readonly Place[])[],
  tasks: readonly Task[],
  backend: Backend,
  programs: readonly Folder[] = [],
): Promise<SharedNote[]> {
  const byArm = arms.map((places) => new Passages(places));
  const isLacked = (words: string): boolean => byArm.some((arm) => arm.placesOf(words).length === 0);
  const notes = uniqBy(arms.flat(), ({ place, text }) => `${place}\0${text}`).flatMap(({ place, text }) => {
    const runs = new Set([...wordRuns(text)].filter(isLacked));
    const whole = wholeWords(text);
    return runs.size > 0 || (whole && isLacked(whole)) ? { place, runs, whole } : [];
  });
  if (notes.length === 0) return [];
  const passages = new Passages(arms.flat());

  function copiedIn({ place: file, text }: Place): string[] {
    const shared = [...new Set(passages.sharedWith(text))];
    const isForAgents = AGENT_FILES.includes(basename(file));
    const whole = wholeWords(text);
    return notes.flatMap((note) => {
      const found = shared.filter((run) => note.runs.has(run)).length;
      // A note may have grown well beyond the file that it was imported from.
      const isOrigin = found > 0 && (isForAgents || basename(file) === basename(note.place));
      const size = Math.min(note.runs.size, isOrigin ? new Set(wordRuns(text)).size : Number.POSITIVE_INFINITY);
      const isCopy = found > 0 ? found >= COPIED_SHARE * size : whole !== undefined && whole === note.whole;
      return isCopy ? note.place : [];
    });
  }

  const found: SharedNote[] = [];
  const keyOf = ({ environment }: Task): string => JSON.stringify([environment.image, foldersOf(environment)]);
  for (const [task] of Object.values(groupBy(tasks, keyOf)) as Iterable<[Task]>) {
    for await (const file of textsOf(task.environment, backend))
      found.push(...copiedIn(file).map((note) => ({ task: task.name, file: file.place, note })));
  }
  for await (const file of textsIn(programs))
    found.push(
      ...copiedIn(file).map((note) => ({ task: `${tasks[0]?.name}`, file: `${AGENT_PROGRAM}/${file.place}`, note })),
    );
  return uniqBy(found, ({ file, note }) => `${file}\0${note}`);
}

async function* textsIn(folders: readonly Folder[]): AsyncGenerator<Place> {
  for (const folder of folders) {
    for await (const { path, content } of piecesOf(folder))
      if (!content.includes(0)) yield { place: path, text: content.toString() };
  }
}

async function* textsOf(environment: Environment, backend: Backend): AsyncGenerator<Place> {
  yield* textsIn(foldersOf(environment));
  if (!environment.build && (environment.image ?? DEFAULT_IMAGE) === DEFAULT_IMAGE) return;
  await using sandbox = await backend.start({ environment, network: false, isBrief: true }).catch(unlessImageError);
  if (!sandbox) return;
  const parts = `${(await shell(sandbox, PRINT_DOCUMENTS, MAX_IMAGE_TEXT_BYTES)).output}`.split("\0");
  for (let at = 0; at + 1 < parts.length; at += 2) yield { place: parts[at] as string, text: parts[at + 1] as string };
}
