import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { cp, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PROGRAM_WAS_MISSING } from "../../audits/journal/recording.ts";
import { auditLog, auditShow, type CommitDetail } from "../../audits/memory/audit-log.ts";
import { unmendedStatements } from "../../audits/memory/mending.ts";
import { teach } from "../../audits/memory/teaching.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { EMPTY } from "../../memory-dir/store.ts";
import { packagePath } from "../../primitives/installation.ts";
import { printable } from "../../primitives/text.ts";
import type { EvaluateResult } from "../../runtime/evaluate/evaluate.ts";
import type { Config } from "../config/config.ts";
import { configure, flagsIn } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { describeDemo } from "../output/demo-text.ts";
import { describeReplay, type RunOutput } from "../output/result-text.ts";
import { type OutputFlags, present, remark } from "../output/terminal.ts";
import type { Invocation } from "../runs/invocation.ts";
import { exitCodeOf, launch } from "../runs/launch.ts";
import { personAt, variablesFor } from "../wiring/host.ts";
import { backendFor, modelsOf } from "../wiring/openers.ts";
import { workspaceAt } from "../wiring/workspaces.ts";
import { freezeWith } from "./freeze.ts";

const SNAPSHOT = "demo";
/** The recording knows the evaluation's conversations by these labels. */
const ARMS = [
  { label: "notes", memory: SNAPSHOT },
  { label: "none", memory: EMPTY },
];

export async function demo(flags: Config & OutputFlags): Promise<void> {
  const example = packagePath("examples/toolshed");
  const isReplay = flags.model === undefined;
  const here = workspaceAt();
  await requireTrust(here, { config: flagsIn(flags), flags: flagsIn(flags) });
  // The demo has a workspace of its own, and takes only the keys from this one.
  for (const [name, value] of Object.entries(variablesFor(here))) if (value) process.env[name] = value;
  const chosen = { ...flagsIn(flags), model: flags.model ?? `replay/${join(example, "recording.json")}` };
  await modelsOf(here, chosen);
  const open = (sandbox: Config["sandbox"]): ReturnType<typeof backendFor> =>
    backendFor(here, { ...chosen, sandbox }, [{ files: [], variables: {}, network: false }]);
  // Bubblewrap comes first, since it starts sooner and has nothing to download.
  const backend = await (flags.sandbox ? open(flags.sandbox) : open("bubblewrap").catch(() => open("auto")));

  const workspace = await copyOf(example);
  const config = configure(workspace.folder, { ...chosen, sandbox: backend.name as Config["sandbox"] });
  const results: Record<string, RunOutput> = {};
  async function perform(title: string, asked: Omit<Invocation, "config">): Promise<boolean> {
    remark(`${isReplay ? "Replaying" : "Running"} ${title}...`);
    const result = await launch(workspace, { ...asked, config, flags: config }, { isQuiet: isReplay });
    results[asked.kind] = result;
    process.exitCode = exitCodeOf(result);
    return result.status === "finished" && !(isReplay && result.spoiled?.length);
  }
  async function answerQuestions(): Promise<boolean> {
    const answers: Record<string, string> = JSON.parse(readFileSync(join(example, "answers.json"), "utf8"));
    const maintainer = { ...(await personAt(workspace)), name: "maintainer" };
    for (const [question, text] of Object.entries(answers)) await teach(workspace, maintainer, { question, text });
    const statements = await unmendedStatements(await workspace.requireMemory());
    return perform("the answers to its questions", { kind: "teach", statements });
  }
  async function measure(): Promise<boolean> {
    await freezeWith(workspace, config, SNAPSHOT);
    return perform("twelve held-out tasks, with the notes and without", {
      kind: "eval",
      arms: { arms: ARMS },
      verifier: false,
    });
  }
  // A live model asks other questions than the recorded one, so they stay open.
  const isWhole =
    (await perform("practice on a small repository", { kind: "broad" })) &&
    (!isReplay || (await answerQuestions())) &&
    (await measure());

  // This machine may well have a program that the recording's machine lacked.
  const differences = Object.values(results)
    .flatMap(({ replay }) => replay?.differences ?? [])
    .filter((line) => !line.endsWith(PROGRAM_WAS_MISSING));
  const lesson = isWhole ? await firstLesson(workspace) : undefined;
  const { folder } = workspace;
  present(flags, { replay: isReplay, workspace: folder, ...results, differences, diff: lesson?.diff ?? "" }, () =>
    [
      isWhole
        ? describeDemo({ lesson, evaluation: results.eval as EvaluateResult, isReplay, folder })
        : `The demo stopped early. Its workspace is ${printable(folder)}.`,
      ...(differences.length > 0 ? [describeReplay(differences)] : []),
    ].join("\n"),
  );
}

/** A package cannot hold a git repository, so the example's history is kept as a stream for `git fast-import`. */
async function copyOf(example: string): Promise<Workspace> {
  const folder = await mkdtemp(join(tmpdir(), "rsi-demo-"));
  await cp(example, folder, { recursive: true });
  execFileSync("sh", ["make-repository.sh"], { cwd: folder, env: { PATH: process.env.PATH } });
  return workspaceAt(folder);
}

/** The first commit that learned from a failure, or else the first that changed anything. */
async function firstLesson(workspace: Workspace): Promise<CommitDetail | undefined> {
  const changes = (await auditLog(await workspace.requireMemory())).filter(({ files }) => files.length > 0);
  const first = changes.findLast(({ verdict }) => verdict === "fail") ?? changes.at(-1);
  return first && auditShow(workspace, first.commit);
}
