import { basename, join } from "node:path";
import ignore from "ignore";
import { quote } from "../../../sandbox/channel.ts";
import { type Folder, type ProgramResult, type Sandbox, SandboxError } from "../../../sandbox/contract.ts";
import { packFiles } from "../../../sandbox/files/archive.ts";
import { streamFolder } from "../../../sandbox/files/folder.ts";
import { listFolder } from "../../../sandbox/files/listing.ts";
import { describeFailure, shell, upload } from "../../../sandbox/transfer.ts";
import type { Variables } from "../../../sandbox/variables.ts";
import { readText } from "../../input-files.ts";

export const REWARDS = "/logs/verifier";
export const ARTIFACTS = "/logs/artifacts";
const IGNORE_FILE = ".harborignore";

/** A script that is copied from the host to `mount` only when it is about to run. Without `source`, it is in the image. */
export interface SealedScript {
  source?: { folder: string; text: string };
  mount: string;
  name: string;
  user?: string;
  timeoutMs: number;
}

/** Deletes what the Actor may have planted in the script's place, and makes Harbor's folders for logs. */
export async function clearPlace(root: Sandbox, { source, mount }: SealedScript): Promise<void> {
  const places = [REWARDS, "/logs/agent", ARTIFACTS, mount].join(" ");
  const { exitCode, output } = await shell(
    root,
    `for path in /logs ${places}; do [ -d $path ] && [ ! -L $path ] || rm -f $path; done
    ${source ? `rm -rf ${mount} 2>/dev/null` : ""}
    mkdir -p ${places} || exit
    chmod a+rwx ${places} 2>/dev/null
    ${source ? `[ -z "$(find ${mount} -mindepth 1)" ]` : `chmod a+rx ${mount}/*.sh; true`}`,
  );
  if (exitCode !== 0) throw new SandboxError(`Could not prepare ${mount}: ${output}`.trim());
}

export async function install(root: Sandbox, { source, mount, name }: SealedScript): Promise<void> {
  if (!source) return;
  await upload(root, mount, streamFolder(withoutIgnored(source.folder)));
  // A script saved with a byte order mark or Windows line ends would not start, so its text is sent again without.
  await upload(root, mount, await packFiles([{ path: name, content: Buffer.from(source.text), executable: true }]));
}

/** The folder less its `.harborignore` files and what they name. As in git, a deeper file's rules beat those above it. */
function withoutIgnored(path: string): Folder {
  const listing = listFolder({ path });
  const files = listing.map((one) => one.path).filter((name) => basename(name) === IGNORE_FILE);
  const scopes = files
    .toSorted((one, other) => one.length - other.length)
    .map((name) => ({
      prefix: name.slice(0, -IGNORE_FILE.length),
      rules: ignore({ ignorecase: false }).add(readText(join(path, name))),
    }));
  const ignored = listing.filter(({ path: name, type }) => {
    const verdicts = scopes
      .filter(({ prefix }) => name.startsWith(prefix))
      .map(({ prefix, rules }) => rules.test(`${name.slice(prefix.length)}${type === "directory" ? "/" : ""}`));
    return verdicts.findLast((verdict) => verdict.ignored || verdict.unignored)?.ignored;
  });
  return { path, without: [...files, ...ignored.map((one) => one.path)].map((name) => join(path, name)) };
}

/** `runner` is the sandbox as the script's user. */
export function runScript(
  runner: Sandbox,
  { mount, name, timeoutMs }: SealedScript,
  { variables, ...limits }: { variables: Variables; maxOutputBytes: number; signal: AbortSignal },
): Promise<ProgramResult> {
  const exports = Object.entries(variables).map(([key, value]) => `export ${key}=${quote(value)}\n`);
  return runner.run({ language: "bash", code: `${exports.join("")}${mount}/${name}`, timeoutMs, ...limits });
}

export async function runSolution(
  sandbox: Sandbox,
  script: SealedScript,
  given: Variables,
  signal: AbortSignal,
): Promise<string | undefined> {
  await using root = await sandbox.as("root");
  await clearPlace(root, script);
  await install(root, script);
  await using runner = await sandbox.as(script.user);
  const variables = { DEBIAN_FRONTEND: "noninteractive", ...given };
  const result = await runScript(runner, script, { variables, maxOutputBytes: 1000, signal });
  return result.exitCode === 0 ? undefined : describeFailure(result);
}
