import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { QUICK_COMMAND } from "./bundle.ts";
import { folderWith } from "./folders.ts";
import { scriptedModel } from "./model.ts";

export const MAIN = packagePath("dist/cli/main.js");

/** The files of a task whose reward is 1 exactly when the shell condition `grader` holds. */
export function task(folder, instruction, { grader, solution, files = {}, toml = "" } = {}) {
  const inside = {
    "task.toml": toml,
    "instruction.md": instruction,
    ...(grader && {
      "tests/test.sh": `#!/bin/bash\nif ${grader}; then r=1; else r=0; fi; echo $r > /logs/verifier/reward.txt\n`,
    }),
    ...(solution && { "solution/solve.sh": `#!/bin/bash\n${solution}\n` }),
    ...Object.fromEntries(Object.entries(files).map(([path, content]) => [`environment/${path}`, content])),
  };
  return Object.fromEntries(Object.entries(inside).map(([path, content]) => [`${folder}/${path}`, content]));
}

async function outputOf(child) {
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

/** What a command that was started with --json printed, and its exit code. */
export async function resultOf(child) {
  const { code, stdout, stderr } = await outputOf(child);
  if (!stdout)
    throw new Error(`rsi ${child.spawnargs.slice(1 + QUICK_COMMAND.length).join(" ")} exited with ${code}: ${stderr}`);
  return { ...JSON.parse(stdout), code };
}

/** A workspace, used through the built command as a person would, with no variable of the machine but PATH. */
export function workspaceWith(files = {}, { sandbox, variables = {}, parent } = {}) {
  const folder = folderWith(files, parent);
  const engine = sandbox === "docker" ? process.env.DOCKER_HOST : `unix://${folder}/no-engine.sock`;
  const env = { PATH: process.env.PATH, HOME: folder, DOCKER_HOST: engine, ...variables };
  function start(...args) {
    const child = spawn(process.execPath, [...QUICK_COMMAND, ...args], { cwd: folder, env, detached: true });
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  }
  const rsi = (...args) => outputOf(start(...args));
  const json = (...args) => resultOf(start(...args, "--json"));
  const git = (...args) =>
    execFileSync(
      "git",
      [
        "--git-dir",
        join(folder, ".rsi/memory.git"),
        "-c",
        "user.name=Pat",
        "-c",
        "user.email=pat@example.invalid",
        ...args,
      ],
      { env, encoding: "utf8" },
    ).trim();
  const journal = (run, type) =>
    readFileSync(join(folder, ".rsi/runs", run, "journal.jsonl"), "utf8")
      .split("\n")
      .flatMap(unlessTorn)
      .filter((event) => !type || event.type === type);
  return { folder, env, start, rsi, json, git, journal };
}

function unlessTorn(line) {
  try {
    return JSON.parse(line);
  } catch {
    return [];
  }
}

/** Resolves to the address that a started `rsi view --json` prints. */
export async function urlOf(child) {
  const [chunk] = await once(child.stdout, "data");
  return JSON.parse(chunk).url;
}

export const KEY = "key-of-the-host-3f9a";

/** A workspace that is configured to use a scripted model, behind the real client of `provider`. */
export async function scripted(
  sandbox,
  script,
  { files = {}, provider = "compat", config = "", variables = {}, parent, ...server } = {},
) {
  const model = await scriptedModel(script, server);
  const toml = `model = "${provider}/scripted"\nbase_url = "${model.url}"\nsandbox = "${sandbox}"\ngoal = "Get good."\n${config}`;
  const keys = { ANTHROPIC_API_KEY: KEY, OPENAI_API_KEY: KEY, ...variables };
  const workspace = workspaceWith({ "rsi.toml": toml, ...files }, { sandbox, variables: keys, parent });
  const isGuarded =
    provider !== "compat" ||
    variables.COMPAT_API_KEY ||
    /secret|reset|pass_env|python|guest|provider|judge|distiller|registry|_url|\.m?js/.test(config);
  if (isGuarded) await workspace.rsi("trust");
  return { model, ...workspace };
}
