import { statSync } from "node:fs";
import { join, relative } from "node:path";
import { uniq } from "es-toolkit/array";
import { applyChanges, realPathOf } from "../../adapters/exports/owned-files.ts";
import {
  findAltered,
  planPointers,
  planSkill,
  pointersOf,
  skillFoldersIn,
} from "../../adapters/exports/project-sync.ts";
import { isSkillName } from "../../adapters/exports/skill.ts";
import type { Skill } from "../../adapters/exports/skill-layout.ts";
import { readSkillRecord } from "../../adapters/exports/skill-record.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { hashMemory } from "../../memory-dir/snapshots.ts";
import { UserError } from "../../primitives/errors.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import { recordExport } from "../output/destinations.ts";
import { describeFlagged } from "../output/skill-text.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { type ExportFlags, exportedMemory, requireSomething, requireUnedited } from "../wiring/skill-source.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

type Flags = OutputFlags & BranchFlag & ExportFlags & { name?: string; check?: boolean };

export async function sync(project: string, flags: Flags): Promise<void> {
  if (!statSync(project, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`${project} is not a folder.`, {
      fix: "Name the top of the project in which the agents work.",
    });
  const workspace = workspaceFor(flags);
  const synced = uniq(pointersOf(project).map(({ name }) => name));
  const given = flags.name ?? (synced.length === 1 ? synced[0] : undefined);
  if (given !== undefined && !isSkillName(given))
    throw new UserError(`"${given}" cannot name a skill.`, {
      fix: "Give --name up to 64 lowercase letters, digits and single hyphens.",
    });
  if (flags.check) return check(workspace, project, given ? [given] : synced, flags);

  if (!given && synced.length > 1)
    throw new UserError(`${project} has the skills ${synced.join(" and ")}.`, {
      fix: "Say which to sync, with --name.",
    });
  const source = await exportedMemory(workspace, flags);
  requireSomething(source);
  const name = given ?? source.name;
  const folders = skillFoldersIn(project, name);
  const plans = folders.map((folder) => {
    const description = flags.description ? source.description : readSkillRecord(join(project, folder))?.description;
    const own = {
      name,
      description: description ?? source.description,
      provenance: { ...source.provenance, description },
    };
    return planSkill(join(project, folder), { ...source, ...own }, { folder, isInProject: true });
  });
  const changes = [...plans.flatMap((plan) => plan.changes), ...planPointers(project, name)];
  requireUnedited(changes, flags);
  await applyChanges(changes);
  for (const folder of folders) recordExport(workspace, join(project, folder));

  const { commit, notes, lessons } = source;
  const changed = changes.map(({ path }) => shown(project, path));
  const skill = plans[0]?.skill as Skill;
  const result = {
    commit,
    name,
    folders,
    files: notes.length,
    lessons: lessons.length,
    changed,
    flagged: skill.flagged,
  };
  const content = `${count(notes.length, "note")} and ${count(lessons.length, "lesson")} at ${short(commit)}`;
  const pointed = changed.filter((path) => !folders.some((folder) => path.startsWith(`${folder}/`)));
  present(flags, result, () =>
    (changed.length === 0
      ? [`${project} is up to date, with ${content}.`]
      : [
          `Synced ${content} to ${folders.join(" and ")}.`,
          ...(pointed.length > 0 ? [`Pointed to them in ${pointed.join(" and ")}.`] : []),
          ...describeFlagged(skill),
        ]
    )
      .map((line) => oneLine(line))
      .join("\n"),
  );
}

/** Compares hashes, and not the files that a sync would write, so that it gives the same answer on any machine. */
async function check(workspace: Workspace, project: string, names: readonly string[], flags: Flags): Promise<void> {
  const memory = await (flags.at ? workspace.requireMemory() : workspace.findMemory());
  const hash = memory && (await hashMemory(memory, await memory.resolve(flags.at)));
  const problem = (reason: string) => (path: string) => ({ path: shown(project, path), reason });
  const problems = names.flatMap((name) => {
    const folders = skillFoldersIn(project, name).map((folder) => join(project, folder));
    const isStale = (folder: string): boolean => Boolean(hash) && (readSkillRecord(folder)?.hash ?? hash) !== hash;
    return [
      ...folders.flatMap(findAltered).map(problem("is missing, or was edited")),
      ...folders.filter(isStale).map(problem("holds another memory")),
      ...planPointers(project, name).map(({ path }) => problem("lacks the block, or the block was edited")(path)),
    ];
  });
  if (names.length === 0) problems.push({ path: "AGENTS.md", reason: "points to no skill" });
  present(flags, { ok: problems.length === 0, problems, comparedWithMemory: Boolean(memory) }, () =>
    problems.length > 0
      ? [...problems.map(({ path, reason }) => oneLine(`${path} ${reason}.`)), "Run `rsi memory sync`."].join("\n")
      : memory
        ? `${project} is up to date.`
        : `${project} is as it was synced. There is no memory here to compare it with.`,
  );
  if (problems.length > 0) process.exitCode = 4;
}

function shown(project: string, path: string): string {
  return relative(realPathOf(project), realPathOf(path));
}
