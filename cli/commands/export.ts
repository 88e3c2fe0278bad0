import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, relative, resolve } from "node:path";
import type { NotesPlace } from "../../adapters/exports/note-paths.ts";
import { applyChanges, planChanges } from "../../adapters/exports/owned-files.ts";
import { planSkill } from "../../adapters/exports/project-sync.ts";
import type { Skill } from "../../adapters/exports/skill-layout.ts";
import { fingerprint, readSkillRecord } from "../../adapters/exports/skill-record.ts";
import { lineSources } from "../../audits/memory/sources.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import { exportsOf, recordExport, requireEmptyFolder } from "../output/destinations.ts";
import { describeFlagged } from "../output/skill-text.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { type ExportFlags, exportedMemory, requireSomething, requireUnedited } from "../wiring/skill-source.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

type Flags = OutputFlags & BranchFlag & ExportFlags & { format: "dir" | "skills" };

export async function exportFolder(folder: string, flags: Flags): Promise<void> {
  const workspace = workspaceFor(flags);
  const source = await exportedMemory(workspace, flags);
  const { commit, notes, lessons } = source;
  const isSkill = flags.format === "skills";
  const owned = isSkill ? readSkillRecord(folder) : await plainExportIn(workspace, folder);
  if (!owned) requireEmptyFolder(folder);
  if (isSkill) requireSomething(source);
  const { skill, changes } = isSkill
    ? planSkill(folder, { ...source, name: basename(resolve(folder)) }, placeOf(folder))
    : {
        skill: undefined as Skill | undefined,
        changes: planChanges(folder, notes, { ...owned } as Record<string, string>),
      };
  requireUnedited(changes, flags);
  await mkdir(folder, { recursive: true });
  await applyChanges(changes);
  recordExport(workspace, folder, isSkill ? undefined : commit);

  const { rewritten, flagged } = skill ?? {};
  const sources = Object.fromEntries(await lineSources(await workspace.requireMemory(), commit));
  const result = {
    commit,
    folder,
    files: notes.length,
    lessons: isSkill ? lessons.length : 0,
    sources,
    rewritten,
    flagged,
  };
  const hasLessons = lessons.length > 0;
  present(flags, result, () =>
    [
      `Exported ${count(notes.length, "file")}${skill && hasLessons ? ` and ${count(lessons.length, "lesson")}` : ""} at ${short(commit)} to ${folder}.`,
      ...(!skill && hasLessons
        ? [
            `A plain folder leaves out the ${count(lessons.length, "lesson")}. Use --format skills, or \`rsi bank export\`.`,
          ]
        : []),
      ...(skill ? [...describeFlagged(skill), "`rsi memory sync` puts it where Claude Code and Codex look."] : []),
    ]
      .map((line) => oneLine(line))
      .join("\n"),
  );
}

/** The fingerprints of the notes that this workspace last exported to a plain folder. Undefined if it never did. */
async function plainExportIn(workspace: Workspace, folder: string): Promise<Record<string, string> | undefined> {
  const commit = (await exportsOf(workspace)).findLast((one) => one.folder === resolve(folder))?.commit;
  const notes = commit && (await (await workspace.requireMemory()).notes(commit));
  return notes ? Object.fromEntries(notes.map(({ path, content }) => [path, fingerprint(content)])) : undefined;
}

/** How commands are to name a skill's folder: from the project whose agents look there, from the home, or else from here. */
function placeOf(folder: string): NotesPlace {
  const [, top, path = ""] = /^(.*)\/(\.(?:agents|claude|codex)\/skills\/[^/]+)$/.exec(resolve(folder)) ?? [];
  if (top !== undefined)
    return top === homedir() ? { folder: `~/${path}`, isInProject: false } : { folder: path, isInProject: true };
  const fromHere = relative(".", folder);
  return { folder: !fromHere || fromHere.startsWith("..") ? resolve(folder) : fromHere, isInProject: false };
}
