import { join } from "node:path";
import { expect, test } from "vitest";
import { loadTasks, openModel, Workspace } from "../../runtime/index.ts";
import { learn } from "../../runtime/learning/learner.ts";
import { executeRun } from "../../runtime/run/execute.ts";
import { onOneBackend, openBackend } from "../support/backends.ts";
import { bash, done, lessons } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

onOneBackend((sandbox) => {
  test("learning needs only a trajectory and feedback, and no attempt of ours", async () => {
    const script = {
      distil: [bash("cp manual.txt /memory/imports.md"), done("Noted the flag.")],
      lessons: [lessons("Pass --strict.")],
    };
    const files = task("import", "Import the orders.", { files: { "manual.txt": "Pass --strict." } });
    const { folder, model, git, json } = await scripted(sandbox, script, { files });
    const tasks = await loadTasks(join(folder, "import"));
    const models = { actor: await openModel("compat/scripted", { baseUrl: model.url, variables: {} }) };
    const feedback = { source: "verifier", verdict: "fail", report: "Two orders were dropped." };
    const trajectory = {
      id: "theirs",
      input: "Import the orders.",
      actions: [{ action: "import --lax" }],
      verdict: "fail",
      report: feedback.report,
    };
    const results = [];
    async function perform(run) {
      results.push(await learn(run, { id: "theirs", task: tasks[0], trajectory, feedback: [feedback], models }));
    }
    const plan = {
      kind: "run",
      settings: {},
      size: { episodes: 1 },
      tasks,
      environments: [],
      does: { learns: true },
      perform,
      report: async () => ({}),
    };

    await executeRun(plan, {
      workspace: new Workspace(folder, { searchPath: process.env.PATH }),
      backend: await openBackend(sandbox),
      models,
      embedder: "lexical",
    });

    expect(results).toMatchObject([{ status: "ended", commit: git("rev-parse", "main") }]);
    expect([git("show", "main:notes/imports.md"), git("log", "-1", "--format=%s", "main")]).toEqual([
      "Pass --strict.",
      "Learn from theirs (fail)",
    ]);
    expect([...new Set(model.requests.map(({ phase }) => phase))]).toEqual(["lessons", "distil", "reconcile"]);
    expect(model.in("distil")[0].raw).toMatch(/import --lax.*Two orders were dropped/);
    expect((await json("bank", "list")).lessons).toHaveLength(1);
    expect(await json("audit", "verify")).toMatchObject({ code: 0, problems: [], unattested: [] });
  });
});
