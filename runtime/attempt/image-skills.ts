import { posix } from "node:path";
import { uniqBy } from "es-toolkit/array";
import { attempt } from "es-toolkit/util";
import { splitFrontMatter } from "../../primitives/front-matter.ts";
import { oneLine } from "../../primitives/text.ts";
import { quote } from "../../sandbox/channel.ts";
import { DEFAULT_IMAGE, type Environment, type Sandbox } from "../../sandbox/contract.ts";
import { shell } from "../../sandbox/transfer.ts";

// A task's image may hold skills where agents look by themselves, and its task.toml need not say so.

const PLACES = [".claude/skills", ".agents/skills", ".codex/skills"];
const MAX_SKILLS = 100;

function hasOwnImage({ build, image = DEFAULT_IMAGE }: Environment): boolean {
  return Boolean(build) || image !== DEFAULT_IMAGE;
}

/** A line for each of them, for a role that does not look. Empty if there are none. */
export async function listImageSkills(sandbox: Sandbox, environment: Environment): Promise<string> {
  if (!hasOwnImage(environment)) return "";
  const globs = PLACES.flatMap((place) => [`"$HOME"/${place}/*/SKILL.md`, `"$PWD"/${place}/*/SKILL.md`]);
  const print = `for file in ${globs.join(" ")}; do [ ! -f "$file" ] || { printf '%s\\0' "$file"; head -c 4096 "$file"; printf '\\0'; }; done`;
  const found = [...`${(await shell(sandbox, print, 1 << 22)).output}`.matchAll(/([^\0]*)\0([^\0]*)\0/g)];
  return uniqBy(found, ([, path = ""]) => posix.basename(posix.dirname(path)))
    .slice(0, MAX_SKILLS)
    .map(([, path, head = ""]) => {
      const { description }: { description?: unknown } = attempt(() => splitFrontMatter(head))[1]?.data ?? {};
      return `- ${oneLine(description ? `${path}: ${description}` : `${path}`, 1200)}`;
    })
    .join("\n");
}

/** Links those of the image's home into the skill folders of an outside agent, whose home is another. */
export async function linkImageSkills(
  sandbox: Sandbox,
  environment: Environment,
  folders: readonly string[],
): Promise<void> {
  if (!hasOwnImage(environment)) return;
  await shell(
    sandbox,
    `for to in ${folders.map(quote).join(" ")}; do for skill in ${PLACES.map((place) => `"$HOME"/${place}/*`).join(" ")}; do
      [ ! -f "$skill/SKILL.md" ] || [ -e "$to/\${skill##*/}" ] || { mkdir -p "$to" && ln -s "$skill" "$to/"; }
    done; done`,
  );
}
