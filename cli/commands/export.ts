import { basename, resolve } from "node:path";
import { type Skill, toSkill } from "../../adapters/exports/skill.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { provenanceOf } from "../../audits/memory/provenance.ts";
import { describeSource } from "../../audits/memory/source-text.ts";
import { lineSources, type SourceRange } from "../../audits/memory/sources.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import { type TreeFile, writeFiles } from "../../primitives/files.ts";
import { packageVersion } from "../../primitives/installation.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import { configure, goalOf } from "../config/rsi-toml.ts";
import { recordExport, requireEmptyFolder } from "../output/destinations.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { invocationsIn, secretsAt } from "../wiring/host.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

const MAX_FLAGS_SHOWN = 20;

type Flags = OutputFlags & BranchFlag & { at?: string; format: "dir" | "skills"; description?: string };

export async function exportFolder(folder: string, flags: Flags): Promise<void> {
  const workspace = workspaceFor(flags);
  const memory = await workspace.requireMemory();
  const commit = await memory.resolve(flags.at);
  requireEmptyFolder(folder);
  const notes = await memory.notes(commit);
  const secrets = await secretsAt(workspace);
  requireNoSecret(notes, secrets);
  const name = basename(resolve(folder));
  let skill: Skill | undefined;
  if (flags.format === "skills") {
    if (notes.length === 0)
      throw new UserError("The memory is empty, so there is no skill to write.", {
        fix: "Explore first, or name a snapshot with --at.",
      });
    const description = secrets.mask(flags.description?.trim() || (await descriptionOf(workspace, name, notes)));
    const provenance = { generator: `rsi-runtime ${packageVersion()}`, ...(await provenanceOf(memory, commit)) };
    const restsOn = (lines: readonly SourceRange[]): string =>
      [...new Set(lines.map(({ source }) => describeSource(source)))].join(" and ");
    const sources = new Map(
      provenance.files.map(({ path, lines }) => [path, lines.length > 0 ? `rests on ${restsOn(lines)}` : ""]),
    );
    skill = toSkill({ name, description, notes, sources, provenance });
  }
  await writeFiles(folder, skill?.files ?? notes);
  recordExport(workspace, folder);

  const { rewritten, flagged } = skill ?? {};
  const lines = Object.fromEntries(await lineSources(memory, commit));
  present(flags, { commit, folder, files: notes.length, sources: lines, rewritten, flagged }, () =>
    [
      `Exported ${count(notes.length, "file")} at ${short(commit)} to ${folder}.`,
      ...(skill ? describeSkill(name, skill) : []),
    ]
      .map((line) => oneLine(line))
      .join("\n"),
  );
}

/** Notes from before a secret was named, or from a clone, have passed no audit for it. */
function requireNoSecret(notes: readonly TreeFile[], secrets: Secrets): void {
  for (const { path, content } of notes) {
    const found = secrets.findIn(content);
    if (!found) continue;
    throw new UserError(`${path}, line ${found.line}, holds ${found.kind}, so nothing was exported.`, {
      fix: "Take it out in a `git clone .rsi/memory.git`, run `rsi memory import --replace` on its notes/, and replace that secret, which stays in the history.",
    });
  }
}

/** By the goal of the last exploration, or else of rsi.toml, or else by the names of the notes. */
async function descriptionOf(workspace: Workspace, name: string, notes: readonly TreeFile[]): Promise<string> {
  const explored = (await invocationsIn(workspace)).findLast(
    ({ config, branch = "main" }) => config.goal && branch === workspace.branch,
  );
  const goal = explored?.config.goal ?? goalOf(configure(workspace.folder, {}));
  const topics = notes.map(({ path }) => path.replace(/\.\w+$/, "").replace(/[-_/]+/g, " ")).join("; ");
  return `Pitfalls and working commands for ${name}, learned by practice. Use when a task involves ${name}, before running its commands. ${goal ? `The work it covers: ${goal}` : `Topics: ${topics}`}`;
}

function describeSkill(name: string, { rewritten, flagged }: Skill): string[] {
  return [
    ...(rewritten.length > 0 ? [`Rewrote /memory as $SKILL_DIR/notes in ${count(rewritten.length, "file")}.`] : []),
    ...flagged
      .slice(0, MAX_FLAGS_SHOWN)
      .map(({ file, line, path }) => `Check ${file}, line ${line}: ${path} exists only in the sandbox.`),
    ...(flagged.length > MAX_FLAGS_SHOWN
      ? [`provenance.json lists ${flagged.length - MAX_FLAGS_SHOWN} more such paths.`]
      : []),
    `Claude Code looks for it in .claude/skills/${name} and Codex in .agents/skills/${name}, in a project or in your home folder.`,
  ];
}
