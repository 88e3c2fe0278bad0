import type { FileChange } from "../../adapters/exports/owned-files.ts";
import { MAX_DESCRIPTION } from "../../adapters/exports/skill.ts";
import type { SkillSource } from "../../adapters/exports/skill-layout.ts";
import { lessonPath } from "../../adapters/exports/skill-layout.ts";
import { skillSourceAt } from "../../audits/memory/skill-source.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { adviceText } from "../../memory-dir/bank/lesson.ts";
import { UserError } from "../../primitives/errors.ts";
import { BANK_DEFAULTS } from "../../runtime/bank/defaults.ts";
import { configure, goalOf } from "../config/rsi-toml.ts";
import { secretsAt } from "./host.ts";

export interface ExportFlags {
  at?: string;
  namespace?: string;
  description?: string;
  force?: boolean;
}

/** What an export or a sync takes from the memory. Notes from before a secret was named, or from a clone, have passed no audit for it. */
export async function exportedMemory(
  workspace: Workspace,
  flags: ExportFlags,
): Promise<SkillSource & { commit: string }> {
  if ((flags.description?.trim().length ?? 0) > MAX_DESCRIPTION)
    throw new UserError(`A skill's description may have ${MAX_DESCRIPTION} characters.`, {
      fix: "Shorten --description.",
    });
  const memory = await workspace.requireMemory();
  const commit = await memory.resolve(flags.at);
  const config = configure(workspace.folder, { namespace: flags.namespace });
  const { namespace = BANK_DEFAULTS.namespace } = config;
  const source = await skillSourceAt(workspace, memory, commit, { namespace, goal: goalOf(config) });
  const secrets = await secretsAt(workspace);
  const lessons = source.lessons.map((one) => ({ path: lessonPath(one), content: Buffer.from(adviceText(one)) }));
  for (const { path, content } of [...source.notes, ...lessons]) {
    const found = secrets.findIn(content);
    if (!found) continue;
    throw new UserError(`${path}, line ${found.line}, holds ${found.kind}, so nothing was exported.`, {
      fix: "Take it out in a `git clone .rsi/memory.git`, run `rsi memory import --replace` on its notes/, and replace that secret, which stays in the history.",
    });
  }
  return { ...source, commit, description: secrets.mask(flags.description?.trim() || source.description) };
}

export function requireSomething({ notes, lessons }: SkillSource): void {
  if (notes.length + lessons.length > 0) return;
  throw new UserError("The memory is empty, so there is no skill to write.", {
    fix: "Run `rsi explore --broad` to learn something, or name another snapshot with --at or branch with --branch.",
  });
}

export function requireUnedited(changes: readonly FileChange[], { force }: ExportFlags): void {
  const edited = changes.filter(({ isEdited }) => isEdited).map(({ path }) => `\n  ${path}`);
  if (force || edited.length === 0) return;
  throw new UserError(`These files hold something that rsi did not write, so nothing was changed:${edited.join("")}`, {
    fix: "To keep an edit of a note, run `rsi memory import` on the skill's folder first. Move your own words out of a marked block or SKILL.md. --force overwrites them.",
  });
}
