import { cp, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { auditLog } from "../../audits/memory/audit-log.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { readDiff } from "../../memory-dir/log.ts";
import { packagePath } from "../../primitives/installation.ts";
import { printable } from "../../primitives/text.ts";
import { quote } from "../../sandbox/channel.ts";
import type { Config } from "../config/config.ts";
import { configure, flagsIn } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { describeReplay, type RunOutput } from "../output/result-text.ts";
import { indent, type OutputFlags, paint, paintDiff, present, remark } from "../output/terminal.ts";
import { exitCodeOf, launch } from "../runs/launch.ts";
import { describeResult } from "../runs/run-kinds.ts";
import { variablesFor } from "../wiring/host.ts";
import { backendFor, environmentOf, modelsOf } from "../wiring/openers.ts";
import { workspaceAt } from "../wiring/workspaces.ts";
import { freezeWith } from "./freeze.ts";

const MAX_DIFF_LINES = 40;
const REPLAY =
  "This is a replay: the model's replies come from a recording, which a language model wrote. Sandboxes, programs, audits, commits and graders really run. Pass --model for a live demo.";

export async function demo(flags: Config & OutputFlags): Promise<void> {
  const example = packagePath("examples/depot");
  const recording = join(example, "recording.json");
  const isReplay = flags.model === undefined;
  const here = workspaceAt();
  await requireTrust(here, { config: flagsIn(flags), flags: flagsIn(flags) });
  // The demo has a workspace of its own, and takes only the keys from this one.
  for (const [name, value] of Object.entries(variablesFor(here))) if (value) process.env[name] = value;
  const chosen = { ...configure(example, flags), model: flags.model ?? `replay/${recording}` };
  await modelsOf(here, chosen);
  const backend = await backendFor(here, chosen, [await environmentOf(here, chosen)]);

  const workspace = workspaceAt(await mkdtemp(join(tmpdir(), "rsi-demo-")));
  await cp(example, workspace.folder, {
    recursive: true,
    filter: (path) => ![".rsi", "source"].includes(basename(path)),
  });
  const config: Config = {
    ...configure(workspace.folder, { ...flags, model: chosen.model }),
    sandbox: backend.name as Config["sandbox"],
    targets: join(workspace.folder, "targets", "bin-closure"),
    tasks: join(workspace.folder, "tasks"),
    projects: 3,
    cycles: 1,
    // The recording was made with the Verifier alone.
    feedback: isReplay ? "verifier" : undefined,
  };
  remark(isReplay ? REPLAY : `This demo is live, with ${config.model}.`);
  await perform(workspace, config, flags, isReplay);
}

async function perform(workspace: Workspace, config: Config, flags: OutputFlags, isReplay: boolean): Promise<void> {
  const results: Record<string, unknown> = {};
  const differences: string[] = [];
  const stages = [
    [
      "broad",
      "Exploring broadly: projects that the Curriculum writes for the goal",
      () => launch(workspace, { kind: "broad", config, flags: config }),
    ],
    ["deep", "Exploring one target in depth", () => launch(workspace, { kind: "deep", config, flags: config })],
    [
      "eval",
      "Freezing the memory, and measuring it against none",
      () =>
        freezeWith(workspace, config, "demo").then(() =>
          launch(workspace, { kind: "eval", config, flags: config, arms: { snapshot: "demo" } }),
        ),
    ],
  ] as const;
  const summary = { replay: isReplay, workspace: workspace.folder };
  for (const [index, [name, title, run]] of stages.entries()) {
    remark(`\n[${index + 1}/${stages.length}] ${title}`);
    const result = await run();
    results[name] = result;
    differences.push(...(result.replay?.differences ?? []));
    process.exitCode = exitCodeOf(result);
    if (result.status !== "finished") {
      const stopped = `The demo stopped early. Its workspace is ${printable(workspace.folder)}.`;
      return present(flags, { ...summary, ...results, differences }, () =>
        [stopped, ...(isReplay ? [describeReplay(differences)] : [])].join("\n"),
      );
    }
  }

  const memory = await workspace.requireMemory();
  const changed = (await auditLog(memory)).findLast(({ files }) => files.length > 0);
  const diff = changed ? await readDiff(memory, changed.parent, changed.commit) : "";
  const lines = diff.split("\n");
  present(flags, { ...summary, ...results, differences, diff }, () =>
    [
      `\n${paint("bold", changed ? `The first change to memory, from the episode ${changed.episode}` : "No notes were written")}`,
      paintDiff(lines.slice(0, MAX_DIFF_LINES).join("\n")) +
        (lines.length > MAX_DIFF_LINES ? `\n... and ${lines.length - MAX_DIFF_LINES} more lines` : ""),
      paint("bold", isReplay ? "The result (replayed)" : "The result"),
      describeResult({ ...(results.eval as RunOutput), replay: undefined }),
      ...(isReplay ? [describeReplay(differences)] : []),
      paint("bold", "What to try next"),
      nextSteps(workspace),
    ].join("\n\n"),
  );
}

function nextSteps({ folder }: Workspace): string {
  const isInstalled = basename(process.argv[1] ?? "") === "rsi";
  const steps = [
    ...(isInstalled ? [] : [`alias rsi=${quote(`node ${JSON.stringify(packagePath("dist/cli/main.js"))}`)}`]),
    `cd ${/^[\w/.-]+$/.test(folder) ? folder : quote(folder)}`,
    "rsi audit log -p                       # every change to memory, and its cause",
    "rsi runs broad                         # the Curriculum's plans and hypotheses",
    "rsi eval --frozen demo --model MODEL   # these notes and your model, on twelve held-out tasks",
    "rsi init ~/my-workspace                # an environment of your own",
  ];
  return indent(steps.join("\n"), 2);
}
