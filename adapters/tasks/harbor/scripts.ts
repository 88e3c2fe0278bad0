import { posix } from "node:path";
import picomatch from "picomatch";
import { packFiles, packFolder, readFolder } from "../../../sandbox/archive.ts";
import { quote } from "../../../sandbox/channel.ts";
import type { ProgramResult, Sandbox } from "../../../sandbox/contract.ts";
import { SandboxError } from "../../../sandbox/contract.ts";
import { carry, describeFailure, shell, upload } from "../../../sandbox/transfer.ts";
import type { Variables } from "../../../sandbox/variables.ts";
import type { Grade, Grading } from "../task.ts";

const REWARDS = "/logs/verifier";
const REWARD_FILES = ["reward.json", "reward.txt"];
export const ARTIFACTS = "/logs/artifacts";
/** How long the place of the reward is watched for a process of the Actor's that writes there. */
const WATCH_SECONDS = 1;

/** A script that is copied from the host to `mount` only when it is about to run. Without `source`, it is in the image. */
export interface SealedScript {
  source?: { folder: string; text: string };
  mount: string;
  name: string;
  user?: string;
  timeoutMs: number;
}

/** What crosses from the candidate to a grader's own sandbox. */
export interface Handover {
  hooks: { command: string; user?: string; timeoutMs: number }[];
  artifacts: { source: string; exclude?: string[] }[];
}

async function runSealed(
  sandbox: Sandbox,
  script: SealedScript,
  variables: Variables,
  signal: AbortSignal,
): Promise<ProgramResult> {
  const { source, mount, name, user, timeoutMs } = script;
  await using root = await sandbox.as("root");
  // Whatever the Actor planted in these places counts for nothing.
  const places = source ? `${mount} ${REWARDS}` : REWARDS;
  const cleared = await shell(
    root,
    `[ ! -L /logs ] || rm /logs; rm -rf ${places} 2>/dev/null; mkdir -p ${places} /logs/agent ${ARTIFACTS} &&
    { chmod a+rwx ${places} /logs/* 2>/dev/null; [ -z "$(find ${places} -mindepth 1)" ]; }`,
  );
  if (cleared.exitCode !== 0) throw new SandboxError(`Could not prepare ${mount}: ${cleared.output}`.trim());
  if (source) {
    await upload(root, mount, await packFolder({ path: source.folder }));
    // A script saved with a byte order mark or Windows line ends would not start, so its text is sent again without.
    await upload(root, mount, await packFiles([{ path: name, content: Buffer.from(source.text), executable: true }]));
  } else await shell(root, `chmod a+rx ${mount}/${name}`);
  const exports = Object.entries(variables).map(([key, value]) => `export ${key}=${quote(value)}\n`);
  await using runner = await sandbox.as(user);
  return await runner.run({
    language: "bash",
    code: `${exports.join("")}${mount}/${name}`,
    timeoutMs,
    maxOutputBytes: 1000,
    signal,
  });
}

export async function runSolution(
  sandbox: Sandbox,
  script: SealedScript,
  variables: Variables,
  signal: AbortSignal,
): Promise<string | undefined> {
  const result = await runSealed(sandbox, script, { DEBIAN_FRONTEND: "noninteractive", ...variables }, signal);
  return result.exitCode === 0 ? undefined : describeFailure(result);
}

/** Grades among the candidate's files. If a process of the Actor's writes rewards, that is done in a copy without it. */
export async function gradeShared(
  sandbox: Sandbox,
  script: SealedScript,
  { variables, isInPlace, fork }: Grading,
  signal: AbortSignal,
): Promise<Grade> {
  if (!isInPlace) return runGrader(sandbox, script, variables, signal);
  // A file that the grader never names cannot be its own.
  const sealed = script.source ? await readFolder({ path: script.source.folder }) : [];
  const named = REWARD_FILES.filter((name) => sealed.some(({ content }) => content.includes(name)));
  const found = runGrader(sandbox, script, variables, signal, named.length > 0 ? named : REWARD_FILES);
  await Promise.allSettled([found]);
  signal.throwIfAborted();
  await using root = await sandbox.as("root");
  const watch = await shell(root, `rm -f ${REWARDS}/reward.*; sleep ${WATCH_SECONDS}; ls ${REWARDS}/reward.*`);
  if (watch.exitCode !== 0) return found;
  if (!fork) throw new Error(`The grader cannot be trusted, since a process of the Actor's writes in ${REWARDS}.`);
  return runGrader(await fork(), script, variables, signal);
}

/** Grades in the grader's own sandbox, which gets nothing of the candidate but its artifacts. */
export async function gradeApart(
  sandbox: Sandbox,
  script: SealedScript,
  { hooks, artifacts }: Handover,
  grading: Grading,
  signal: AbortSignal,
): Promise<Grade> {
  for (const { command: code, user, timeoutMs } of hooks) {
    await using runner = await sandbox.as(user);
    await runner.run({ language: "bash", code, timeoutMs, maxOutputBytes: 100, signal });
  }
  const own = await grading.startOwn();
  await using from = await sandbox.as("root");
  await using to = await own.as("root");
  for (const { source, exclude = [] } of [{ source: ARTIFACTS }, ...artifacts]) {
    const isExcluded = picomatch(
      exclude.map((glob) => `**/${glob.replace(/^\.?\/|\/$/g, "")}{,/**}`),
      { dot: true },
    );
    const isSealed = (path: string): boolean =>
      [script.mount, REWARDS].some((folder) => `/${path}/`.startsWith(`${folder}/`));
    await carry(from, to, posix.resolve(sandbox.workdir, source), (path) => isExcluded(path) || isSealed(path));
  }
  return await runGrader(own, script, grading.variables, signal);
}

/** As in Harbor, the exit code is ignored, and reward.json comes before reward.txt. */
async function runGrader(
  sandbox: Sandbox,
  script: SealedScript,
  variables: Variables,
  signal: AbortSignal,
  files = REWARD_FILES,
): Promise<Grade> {
  const run = await runSealed(sandbox, script, variables, signal);
  if (run.timedOut) throw new Error(`The grader did not finish within ${script.timeoutMs / 1000} s.`);
  await using root = await sandbox.as("root");
  const read = await shell(root, files.map((name) => `cat ${REWARDS}/${name} 2>/dev/null`).join(" || "));
  const rewards = parseRewards(read.output.toString().trim());
  if (rewards) return { rewards };
  const found =
    read.exitCode === 0
      ? `wrote no usable reward (${JSON.stringify(`${read.output}`.slice(0, 100))})`
      : "wrote no reward";
  const output = `${run.overflow?.tail ?? run.output}`.trim();
  throw new Error(`The grader ${found} in ${REWARDS}.${output && ` Its output ended: ${output}`}`);
}

function parseRewards(text: string): Grade["rewards"] | undefined {
  try {
    const named: [string, unknown][] = Object.entries(
      text.startsWith("{") ? JSON.parse(text) : { reward: text ? Number(text) : null },
    );
    const isUsable =
      named.length > 0 && named.every(([, value]) => typeof value === "boolean" || Number.isFinite(value));
    return isUsable ? Object.fromEntries(named.map(([name, value]) => [name, Number(value)])) : undefined;
  } catch {
    return undefined;
  }
}
