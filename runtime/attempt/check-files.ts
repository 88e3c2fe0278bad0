import { posix } from "node:path";
import { quote } from "../../sandbox/channel.ts";
import type { Sandbox } from "../../sandbox/contract.ts";
import { carry, shell } from "../../sandbox/transfer.ts";
import type { Settings } from "../run/settings.ts";

// Which files belong to the team's checks: the programs that they start, the tests, and the tools' settings.

const TESTS = ["*/test/*", "*/tests/*", "*/__tests__/*", "*/spec/*", "*/test_*.py", "*_test.*", "*.test.*", "*.spec.*"];
const TOOL_SETTINGS = [
  ...[
    "Makefile",
    "GNUmakefile",
    "makefile",
    "justfile",
    "package.json",
    ".npmrc",
    "tsconfig*.json",
    "biome.json*",
    ".eslint*",
    "eslint.config.*",
  ],
  ...[
    "jest.config.*",
    "vitest.config.*",
    ".mocharc*",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "*pytest.ini",
    "conftest.py",
    "sitecustomize.py",
  ],
  ...["*ruff.toml", "*mypy.ini", ".flake8", "*pylintrc", ".golangci.*", "*clippy.toml", ".rubocop.yml"],
];
const SKIPPED_FOLDERS = [".git", "node_modules", ".venv", "venv", "__pycache__", "target"];
const INTERPRETER = /^(?:(?:ba|da|z)?sh|python[\d.]*|node|ruby|perl|source|\.)$/;

/** The programs that a command starts, and the scripts or the modules that it hands to an interpreter. */
function programsOf(command: string): string[] {
  return command.split(/[;&|()\n]+/).flatMap((part) => {
    const words = part
      .replace(/["']/g, "")
      .split(/\s+/)
      .filter((word) => word && !/^(\w+=|!$)/.test(word));
    const [program = "", ...rest] = words;
    const script = INTERPRETER.test(posix.basename(program)) ? rest.find((word) => !word.startsWith("-")) : undefined;
    // Python looks for a module in the working directory first.
    return [
      program,
      ...(script ? [rest.includes("-m") ? `./${script}.py` : posix.isAbsolute(script) ? script : `./${script}`] : []),
    ].filter(Boolean);
  });
}

/** By absolute path. Only a test, which can add to the checks and not bend them, has a hash that starts with `test`. */
export async function hashCheckFiles(
  sandbox: Sandbox,
  { check = [], checkFiles = [] }: Pick<Settings, "check" | "checkFiles">,
): Promise<Map<string, string>> {
  const anyOf = (option: string, patterns: readonly string[]): string =>
    `\\( ${patterns.map((pattern) => `${option} ${quote(pattern)}`).join(" -o ")} \\)`;
  const find = (test: string): string =>
    `find . ${anyOf("-name", SKIPPED_FOLDERS)} -prune -o ! -type d ${test} -exec sha256sum {} +`;
  const named = checkFiles
    .map((glob) => `./${posix.normalize(glob).replace(/\/$/, "")}`)
    .flatMap((glob) => [glob, `${glob}/*`]);
  const code = `{
    ${find(anyOf("-path", TESTS))} | while IFS= read -r line; do printf 'test%s\\n' "$line"; done
    ${find(anyOf("-name", TOOL_SETTINGS))}
    ${named.length > 0 ? find(anyOf("-path", named)) : ""}
    for name in ${check.flatMap(programsOf).map(quote).join(" ")}; do
      case $name in */*) sha256sum "$name" ;; *) name=$(command -v "$name") && [ -f "$name" ] && sha256sum "$(readlink -f "$name")" ;; esac
    done
  } 2>/dev/null`;
  const { output } = await shell(sandbox, code, 1 << 26);
  return new Map(
    [...`${output}`.matchAll(/^(\w+) {2}(.+)$/gm)].map(([, hash = "", path = ""]) => [
      posix.resolve(sandbox.workdir, path),
      hash,
    ]),
  );
}

/** The files that were changed, deleted or added. A new test is no alteration. */
export function alteredFiles(before: ReadonlyMap<string, string>, after: ReadonlyMap<string, string>): string[] {
  const added = [...after].flatMap(([path, hash]) => (before.has(path) || hash.startsWith("test") ? [] : path));
  return [...[...before.keys()].filter((path) => before.get(path) !== after.get(path)), ...added];
}

export async function putBack(paths: readonly string[], { from, to }: { from: Sandbox; to: Sandbox }): Promise<void> {
  await shell(to, `rm -rf ${paths.map(quote).join(" ")}`);
  for (const path of paths) await carry(from, to, path, () => false);
}
