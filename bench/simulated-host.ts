import { randomUUID } from "node:crypto";
// One wave in a process of its own, with the real runtime and model client, and sandboxes that only answer.
// Usage: node simulated-host.js BASE_URL EPISODES, in an empty folder. It prints the result as JSON.
import { defineTask, exploreBroad, openModel, Workspace } from "../runtime/index.ts";
import { type Backend, checkpointOf, DEFAULT_WORKDIR, type Sandbox } from "../sandbox/contract.ts";
import { packFiles } from "../sandbox/files/archive.ts";
import { range } from "./figures.ts";
import { instructionOf } from "./script.ts";

/** Answers the script's sums, and has an empty memory. */
function simulatedSandbox(emptyArchive: Buffer): Sandbox {
  const sandbox: Sandbox = {
    id: randomUUID(),
    workdir: DEFAULT_WORKDIR,
    async run({ code }) {
      const [, one, other] = /\$\(\((\d+) \+ (\d+)\)\)/.exec(code) ?? [];
      const output = code.includes("tar -cf")
        ? Buffer.concat([emptyArchive, Buffer.from("=0\n")])
        : Buffer.from(one ? `sum=${Number(one) + Number(other)};\n` : "");
      return { exitCode: 0, timedOut: false, output };
    },
    checkpoint: async () => checkpointOf(randomUUID(), async () => {}),
    forGrader: async () => sandbox,
    as: async () => sandbox,
    [Symbol.asyncDispose]: async () => {},
  };
  return sandbox;
}

const [baseUrl, episodes] = [process.argv[2], Number(process.argv[3])];
const emptyArchive = await packFiles([]);
const backend: Backend = {
  name: "simulated",
  capabilities: { views: ["rollback"], images: true, canFork: true, limits: { memory: false, processes: false } },
  start: async () => simulatedSandbox(emptyArchive),
  prepare: async () => {},
  adopt: async () => undefined,
  check: async () => {},
  sweep: async () => ({ sandboxes: 0, checkpoints: 0 }),
};
const result = await exploreBroad({
  backend,
  workspace: new Workspace(".", { searchPath: process.env.PATH }),
  models: { actor: await openModel("compat/scripted", { baseUrl }) },
  environment: { files: [], variables: {}, network: false },
  fixedProjects: await Promise.all(
    range(episodes).map((task) => defineTask({ name: `p${task}`, instruction: instructionOf(task) })),
  ),
  settings: { concurrency: episodes, maxCalls: 1e6, maxTokens: 1e12 },
});
console.log(JSON.stringify(result));
