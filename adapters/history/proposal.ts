import { parseJson } from "../../primitives/json.ts";
import { askGit } from "../../sandbox/files/repository.ts";

/** A first guess, from a repository's committed files, at how it is set up and tested. */
export interface Proposal {
  language?: string;
  image?: string;
  setup?: string;
  test?: string;
}

type Read = (path: string) => string | undefined;

/** Outside the repository, so that no test runner or linter finds it. */
export const VENV = "/opt/venv";

function forPython(read: Read): Proposal | undefined {
  const isPackage = ["pyproject.toml", "setup.py"].some((path) => read(path) !== undefined);
  const lists = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"].filter(
    (path) => read(path) !== undefined,
  );
  if (!isPackage && lists.length === 0) return undefined;
  const extras =
    (read("pyproject.toml") ?? "").split(/^\[/m).find((table) => table.startsWith("project.optional-dependencies]")) ??
    "";
  const extra = ["test", "tests", "testing", "dev"].find((name) => new RegExp(`^${name} *=`, "m").test(extras));
  // The install is editable, so that the tests see the Actor's changes.
  const parts = [
    ...(isPackage ? [extra ? `-e '.[${extra}]'` : "-e ."] : []),
    ...lists.map((path) => `-r ${path}`),
    "pytest",
  ];
  return {
    language: "Python",
    image: "python:3.12-slim",
    setup: `python3 -m venv ${VENV} && ${VENV}/bin/pip install --quiet ${parts.join(" ")}`,
    test: `${VENV}/bin/python -m pytest -q {files}`,
  };
}

function forNode(read: Read): Proposal | undefined {
  const manifest = read("package.json");
  if (manifest === undefined) return undefined;
  const { scripts = {} } = (parseJson(manifest) ?? {}) as { scripts?: { test?: string } };
  const installers = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes yarn install",
  };
  const runners = { vitest: "npx vitest run {files}", jest: "npx jest {files}", "node --test": "node --test {files}" };
  return {
    language: "Node",
    image: "node:22",
    setup: Object.entries(installers).find(([lockfile]) => read(lockfile) !== undefined)?.[1] ?? "npm install",
    test:
      Object.entries(runners).find(([name]) => `${scripts.test}`.startsWith(name))?.[1] ??
      (scripts.test ? "npm test" : runners["node --test"]),
  };
}

function forGo(read: Read): Proposal | undefined {
  const module = read("go.mod");
  if (module === undefined) return undefined;
  return {
    language: "Go",
    image: `golang:${/^go (\d+\.\d+)/m.exec(module)?.[1] ?? 1}`,
    setup: "go mod download",
    test: "go test ./...",
  };
}

function forRust(read: Read): Proposal | undefined {
  if (read("Cargo.toml") === undefined) return undefined;
  return { language: "Rust", image: "rust:1", setup: "cargo test --no-run", test: "cargo test --offline" };
}

export function proposeFor(repository: string): Proposal {
  const read: Read = (path) => askGit(repository, "cat-file", "blob", `HEAD:./${path}`);
  // A package.json is often there only for a project's tools, so it counts last.
  return forRust(read) ?? forGo(read) ?? forPython(read) ?? forNode(read) ?? {};
}
