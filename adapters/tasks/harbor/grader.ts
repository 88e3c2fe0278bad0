import { posix } from "node:path";
import picomatch from "picomatch";
import { isRoot, PRIVATE_FOLDER, type Sandbox, SandboxError } from "../../../sandbox/contract.ts";
import { readFolder } from "../../../sandbox/files/folder.ts";
import { carry, shell } from "../../../sandbox/transfer.ts";
import { type Grade, type Grading, MAX_GRADER_OUTPUT_BYTES } from "../task.ts";
import { ARTIFACTS, clearPlace, install, REWARDS, runScript, type SealedScript } from "./sealed-scripts.ts";

/** As in Harbor, the first that exists counts. */
const REWARD_FILES = ["reward.json", "reward.txt"];
/** How long the place of the reward is watched for a process of the Actor's that writes there. */
const WATCH_SECONDS = 1;

/** What crosses from the candidate to a grader's own sandbox. */
export interface Handover {
  hooks: { command: string; user?: string; timeoutMs: number }[];
  artifacts: { source: string; exclude?: string[] }[];
}

/** Grades in the candidate's own sandbox. With `hasImage`, the grader may rely on files that the image has in its place. */
export async function gradeShared(
  sandbox: Sandbox,
  { script, hasImage }: { script: SealedScript; hasImage: boolean },
  grading: Grading,
  signal: AbortSignal,
): Promise<Grade> {
  await using root = await sandbox.as("root");
  const mayHaveImageFiles = hasImage && (await shell(root, `ls -A ${script.mount} 2>/dev/null`)).output.length > 0;
  await clearPlace(root, script);
  // The Actor may have changed those files, so they are taken from a fresh sandbox.
  if (mayHaveImageFiles) {
    await using fresh = await grading.startOwn();
    await using from = await fresh.as("root");
    await carry(from, root, script.mount, () => false);
  }
  await install(root, script);
  await using runner = await sandbox.as(script.user);
  // A back end with one user for each sandbox would run it as the image's, and what it installs would fail in silence.
  if (script.user && isRoot(script.user) && `${(await shell(runner, "id -u")).output}` !== "0\n")
    throw new SandboxError("The task's grader has to run as root, which this back end cannot arrange for its image.", {
      origin: "outside",
    });
  if (!grading.hasProcesses) return await runGrader(runner, script, grading, signal);
  if (!runner.hasPrivateFolder) return await runWatched({ root, runner }, script, grading, signal);
  await linkRewardsToPrivateFolder(root, runner);
  return await runGrader(runner, script, grading, signal, { folder: PRIVATE_FOLDER });
}

/** The grader writes where it always does, and the link takes that out of reach of the Actor's processes. */
async function linkRewardsToPrivateFolder(root: Sandbox, runner: Sandbox): Promise<void> {
  const folder = await shell(runner, `cp -R ${REWARDS}/. ${PRIVATE_FOLDER}/ 2>/dev/null; printf %s ${PRIVATE_FOLDER}`);
  // A process may make the folder again between the two steps.
  const link = `for try in 1 2 3 4 5 6 7 8 9 10; do
    mv ${REWARDS} /logs/.moved-$$-$try; ln -s ${folder.output} ${REWARDS}; [ ! -L ${REWARDS} ] || exit 0
  done 2>/dev/null; exit 1`;
  if ((await shell(root, link)).exitCode !== 0)
    throw new SandboxError(`A process of the Actor's keeps replacing ${REWARDS}.`);
}

/** For a back end with no private folder. It catches a process that goes on writing rewards, and not one that writes once. */
async function runWatched(
  { root, runner }: { root: Sandbox; runner: Sandbox },
  script: SealedScript,
  grading: Grading,
  signal: AbortSignal,
): Promise<Grade> {
  // A file that the grader never names cannot be its own.
  const sealed = script.source ? await readFolder({ path: script.source.folder }) : [];
  const named = REWARD_FILES.filter((name) => sealed.some(({ content }) => content.includes(name)));
  const grade = await runGrader(runner, script, grading, signal, { files: named.length > 0 ? named : undefined });
  const watch = await shell(root, `rm -f ${REWARDS}/reward.*; sleep ${WATCH_SECONDS}; ls ${REWARDS}/reward.*`);
  if (watch.exitCode !== 0) return grade;
  throw new Error(`The grader cannot be trusted, since a process of the Actor's writes in ${REWARDS}.`);
}

/** Grades in the grader's own sandbox, which gets nothing of the candidate but its artifacts. */
export async function gradeApart(
  sandbox: Sandbox,
  { script, hooks, artifacts }: Handover & { script: SealedScript },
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
  // No role has been in this sandbox, so what its image has in the script's place stays.
  await clearPlace(to, { ...script, source: undefined });
  await install(to, script);
  await using runner = await own.as(script.user);
  return await runGrader(runner, script, grading, signal);
}

/** As in Harbor, the exit code is ignored. */
async function runGrader(
  runner: Sandbox,
  script: SealedScript,
  { variables, keepOutput }: Grading,
  signal: AbortSignal,
  { folder = REWARDS, files = REWARD_FILES } = {},
): Promise<Grade> {
  const planted = REWARD_FILES.map((name) => `${folder}/${name}`).join(" ");
  const cleared = await shell(runner, `rm -rf ${planted}`);
  if (cleared.exitCode !== 0) throw new SandboxError(`Could not prepare ${REWARDS}: ${cleared.output}`.trim());
  const run = await runScript(runner, script, { variables, maxOutputBytes: MAX_GRADER_OUTPUT_BYTES, signal });
  keepOutput(run);
  if (run.timedOut) throw new Error(`The grader did not finish within ${script.timeoutMs / 1000} s.`);
  const read = await shell(runner, files.map((name) => `cat ${folder}/${name} 2>/dev/null`).join(" || "));
  const rewards = parseRewards(read.output.toString().trim());
  if (rewards) return { rewards };
  const found =
    read.exitCode === 0 ? `no usable reward (${JSON.stringify(`${read.output}`.slice(0, 100))})` : "no reward";
  throw new Error(`The grader wrote ${found} in ${REWARDS}.`);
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
