// A program as a user would write it, with a model and tasks of its own. The package's test compiles it strictly.
import {
  defineTask,
  evaluate,
  exploreBroad,
  findBackend,
  freeze,
  loadEnvironment,
  type Model,
  type Reply,
  Workspace,
} from "rsi-runtime";

function calling(name: string, args: object): Reply {
  return {
    text: "",
    calls: [{ id: crypto.randomUUID(), name, arguments: JSON.stringify(args) }],
    stop: "complete",
    usage: null,
  };
}

const model: Model = {
  name: "own/scripted",
  async complete({ conversation, messages }) {
    const last = messages.at(-1);
    if (last?.role === "user") {
      const code = last.text.includes("The task is over") ? "echo 42 > /memory/answer" : "cp /memory/answer .";
      return calling("run", { language: "bash", code });
    }
    return conversation.includes("/verifier")
      ? calling("verdict", { verdict: "pass", report: "Fine.", evidence: [1] })
      : calling("done", { summary: "Done." });
  },
};

const workspace = new Workspace("workspace", { searchPath: process.env.PATH });
const environment = loadEnvironment(undefined);
const backend = await findBackend({ environments: [environment], workspace: workspace.folder, variables: process.env });
const shared = { workspace, backend, models: { actor: model } };
const task = await defineTask({
  name: "answer",
  instruction: "Write the answer.",
  async grade(sandbox) {
    const { exitCode } = await sandbox.run({
      language: "bash",
      code: "grep 42 answer",
      timeoutMs: 60_000,
      maxOutputBytes: 100,
    });
    return exitCode === 0 ? 1 : 0;
  },
});

await exploreBroad({
  ...shared,
  environment,
  fixedProjects: [await defineTask({ name: "drill", instruction: "Practise." })],
});
await freeze(workspace, "v1");
const { arms } = await evaluate({ ...shared, snapshot: "v1", tasks: [task] });
console.log(arms.memory.mean, arms.baseline?.mean);
