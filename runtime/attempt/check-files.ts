import { posix } from "node:path";
import { quote } from "../../sandbox/channel.ts";
import type { Sandbox } from "../../sandbox/contract.ts";
import { carry, shell } from "../../sandbox/transfer.ts";
import type { Settings } from "../run/settings.ts";

// Which files belong to the team's checks: the programs that they start, the tests, and the tools' settings.

const words = (text: string): string[] => text.trim().split(/\s+/);

const TESTS = words("*/test/* */tests/* */__tests__/* */spec/* */test_*.py *_test.* *.test.* *.spec.*");
/** These hold commands, and so may name further scripts. */
const RUNNER_FILES = words("Makefile GNUmakefile makefile justfile package.json tox.ini");
const TOOL_SETTINGS = words(`
  .npmrc tsconfig*.json biome.json* .eslint* eslint.config.* jest.config.* vitest.config.* .mocharc*
  pyproject.toml setup.cfg *pytest.ini conftest.py sitecustomize.py *ruff.toml *mypy.ini .flake8 *pylintrc
  .golangci.* *clippy.toml .rubocop.yml`);
const SKIPPED_FOLDERS = words(".git node_modules .venv venv __pycache__ target");
const INTERPRETER = /^(?:(?:ba|da|z)?sh|python[\d.]*|node|ruby|perl|source|\.)$/;
/** Words that stand before the program that does the work: wrappers, their options and durations, and variables. */
const PREFIX =
  /^(?:timeout|env|nice|nohup|time|exec|command|sudo|xargs|stdbuf|xvfb-run|npx|uvx?|poetry|pipenv|bundle|run|if|then|else|do|!|-.*|\w+=.*|[\d.]+[smh]?)$/;

/** The hash of a file that counts only if it was changed or deleted starts with `old`, and of one that counts only if it is new with `new`. */
type Hashes = ReadonlyMap<string, string>;

interface Use {
  /** `program` is looked up on the PATH, `script` is a path, and `module` is Python's. */
  kind: "program" | "script" | "module";
  name: string;
}

/** What the words of one simple command start. */
function usesOf([first, ...rest]: readonly string[]): Use[] {
  if (!first) return [];
  const own: Use = { kind: first.includes("/") ? "script" : "program", name: first };
  if (PREFIX.test(posix.basename(first))) return [...(/^[a-z/][\w/-]*$/.test(first) ? [own] : []), ...usesOf(rest)];
  const name = rest.find((word) => !word.startsWith("-"));
  if (!name || !INTERPRETER.test(posix.basename(first))) return [own];
  const options = rest.slice(0, rest.indexOf(name));
  if (options.some((option) => /^-\w*c$/.test(option))) return [own, ...usesOf(rest)];
  return [own, { kind: options.includes("-m") ? "module" : "script", name }];
}

/** By absolute path. */
export async function hashCheckFiles(
  sandbox: Sandbox,
  { check = [], checkFiles = [] }: Pick<Settings, "check" | "checkFiles">,
): Promise<Hashes> {
  const uses = check.flatMap((command) =>
    command.split(/[;&|()\n]+/).flatMap((part) => usesOf(words(part.replace(/["']/g, "")))),
  );
  const named = (kind: Use["kind"]): string[] => uses.flatMap((use) => (use.kind === kind ? use.name : []));
  const anyOf = (option: string, patterns: readonly string[]): string =>
    `\\( ${patterns.map((pattern) => `${option} ${quote(pattern)}`).join(" -o ")} \\)`;
  const find = (option: string, patterns: readonly string[], action = "sha256sum"): string =>
    patterns.length > 0
      ? `find . ${anyOf("-name", SKIPPED_FOLDERS)} -prune -o ! -type d ${anyOf(option, patterns)} -exec ${action} {} +`
      : ":";
  const marked = (mark: string): string => `while IFS= read -r line; do printf '${mark}%s\\n' "$line"; done`;
  // A command may change its folder first, so a script is looked for in every folder.
  const scripts = named("script").map((name) => `*/${posix.normalize(name).replace(/^(\.\.\/)+/, "")}`);
  // Python looks for a module in the working directory first, where a new one would stand in for the real tool.
  const shadows = named("module").flatMap((name) => [`./${name}/__init__.py`, `./${name}/__main__.py`]);
  const globs = checkFiles.map((glob) => `./${posix.normalize(glob).replace(/\/$/, "")}`);
  const code = `{
    ${find("-path", TESTS)} | ${marked("old")}
    ${find("-path", shadows)} | ${marked("new")}
    ${find("-name", [...RUNNER_FILES, ...TOOL_SETTINGS])}
    ${find("-path", [...scripts, ...named("module").map((name) => `./${name}.py`), ...globs, ...globs.map((glob) => `${glob}/*`)])}
    sha256sum ${named("script").map(quote).join(" ")} $(${find("-name", RUNNER_FILES, "grep -ohE '[A-Za-z0-9_./-]+[.](ba)?sh'")}) </dev/null
    for name in ${named("program").map(quote).join(" ")}; do
      for path in "$(command -v "$name")" "node_modules/.bin/$name" ".venv/bin/$name"; do
        [ -f "$path" ] && sha256sum "$(readlink -f "$path")"
      done
    done
  } 2>/dev/null`;
  const { output } = await shell(sandbox, code, 1 << 26);
  return new Map(
    [...`${output}`.matchAll(/^(\w+) {2}(?!-$)(.+)$/gm)].map(([, hash = "", path = ""]) => [
      posix.resolve(sandbox.workdir, path),
      hash,
    ]),
  );
}

/** The files that were changed, deleted or added. A new test is no alteration. */
export function alteredFiles(before: Hashes, after: Hashes): string[] {
  const changed = [...before].filter(([path, hash]) => !hash.startsWith("new") && hash !== after.get(path));
  const added = [...after].filter(([path, hash]) => !hash.startsWith("old") && !before.has(path));
  return [...changed, ...added].map(([path]) => path);
}

export async function putBack(paths: readonly string[], { from, to }: { from: Sandbox; to: Sandbox }): Promise<void> {
  await shell(to, `rm -rf ${paths.map(quote).join(" ")}`);
  for (const path of paths) await carry(from, to, path, () => false);
}
