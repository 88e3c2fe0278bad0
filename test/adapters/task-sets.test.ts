import { describe, expect, test } from "vitest";
import { listTasks, loadTasks } from "../../adapters/tasks/load.ts";
import { onOneBackend, working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { done } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

const FROM = "FROM python:3.12-slim\n";
const withCompose = async (main, toml = "") => {
  const files = { Dockerfile: FROM, "docker-compose.yaml": `services:\n  main:\n${main.replace(/^/gm, "    ")}` };
  return (await loadTasks(folderWith(task("t", "Do it.", { files, toml }))))[0];
};

test("a Compose file with only `main` gives its variables, limits and build arguments", async () => {
  const main = `build: { context: "\${CONTEXT_DIR}", args: [FLAVOUR=mild] }
image: \${MAIN_IMAGE_NAME}
command: ["sh", "-c", "sleep infinity"]
working_dir: /work
environment: [MODE=a=b, "TOKEN=\${HF_TOKEN}", BARE, PRICE=$$5, OWN=lost]
volumes: ["\${HOST_VERIFIER_LOGS_PATH}:\${ENV_VERIFIER_LOGS_PATH}"]
deploy: { resources: { limits: { cpus: "\${CPUS}", memory: 1g } } }`;

  const { environment } = await withCompose(main, '[environment]\ncpus = 2\nmemory_mb = 99\nenv = { OWN = "kept" }');

  expect(environment).toMatchObject({ workdir: "/work", cpus: 2, memoryMb: 1024, buildArguments: { FLAVOUR: "mild" } });
  expect(environment.variables).toEqual({
    MODE: "a=b",
    TOKEN: `\${HF_TOKEN:-}`,
    BARE: `\${BARE:-}`,
    PRICE: "$5",
    OWN: "kept",
  });
});

test.for([
  ["privileged: true", "Compose's privileged"],
  ['volumes: ["../..:/shared"]', "Compose's volumes"],
  ["command: python3 serve.py", "Compose's command"],
  ["build: ./other", "Compose's build"],
  ["environment: [", "not valid YAML"],
])("a Compose file with %s is refused by name", async ([main, problem]) => {
  await expect(withCompose(main)).rejects.toThrow(problem);
});

test("a task has its declared name, and tasks of one name are told apart", async () => {
  const named = (name) => ({ toml: `[task]\nname = "${name}"` });
  const set = folderWith({
    ...task("1f3a", "A.", named("acme/sort")),
    ...task("a/x", "B.", named("acme/parse")),
    ...task("b/x", "C.", named("zeta/parse")),
    ...task("c/y", "D."),
    ...task("d/y", "# Canary 1234\n\nE."),
  });
  const namesOf = async (options) => (await listTasks(set, options)).entries.map(({ name }) => name);

  expect(await namesOf()).toEqual(["sort", "acme__parse", "zeta__parse", "c__y", "d__y"]);
  expect(await namesOf({ only: ["1f3a", "zeta/*"] })).toEqual(["sort", "zeta__parse"]);
  expect((await loadTasks(set)).at(-1)).toMatchObject({ name: "d__y", instruction: "E." });
});

test("tasks check finds a build that cannot succeed, and passes those that can", async () => {
  const build = (name, Dockerfile, files) =>
    task(`ts/${name}`, name, { files: { Dockerfile, "data/a b": "", ...files } });
  const { json } = workspaceWith({
    ...build("absent", `${FROM}COPY --chown=1:1 data \\\n  skills /root/`),
    ...build("empty", "# Nothing."),
    ...build("ignored", `${FROM}ADD ["data/a b", "/x"]`, { ".dockerignore": "data" }),
    ...build(
      "sound",
      `${FROM}COPY . ./data/ /data/*.txt $X /a/\nCOPY --from=0 /no /b\nCOPY <<EOF /c\nCOPY no /d\nEOF\nADD https://x.invalid/a /e`,
    ),
  });

  const { tasks } = await json("tasks", "check", "ts");

  expect(tasks.map(({ problem }) => problem?.replace(/.*Dockerfile,? /, ""))).toEqual([
    "line 2, copies skills, which is not in its folder.",
    "has no FROM line.",
    "line 2, copies data/a b, which is not in its folder.",
    undefined,
  ]);
});

onOneBackend((sandbox) => {
  test("/logs/artifacts is there for the agent, and every .harborignore counts", async () => {
    const grader =
      '[ "$(cd /tests; find . -type f | sort | xargs)" = "./deep/kept.log ./test.sh" ] && [ -e /logs/artifacts/a ]';
    const files = {
      ...task("t", "Work.", { grader }),
      "t/tests/.harborignore": "*.log",
      "t/tests/a.log": "",
      "t/tests/deep/.harborignore": "!kept.log\nlost",
      "t/tests/deep/kept.log": "",
      "t/tests/deep/lost": "",
    };
    const agent = ["--agent", "command:touch /logs/artifacts/a", "--no-verifier", "--sandbox", sandbox];

    expect((await workspaceWith(files, { sandbox }).json("run", "--tasks", "t", ...agent)).attempts).toMatchObject([
      { reward: 1 },
    ]);
  });
});

describe.skipIf(!working.includes("docker"))("on docker", () => {
  test("a task that cannot be built, run or solved costs only itself, and builds are announced", async () => {
    const compose = "services: { main: { build: { args: { WORD: right } } } }";
    const Dockerfile = `${FROM}ARG WORD\nRUN echo $WORD > /word # ${Date.now()}`;
    const files = {
      ...task("ts/broken", "A.", {
        grader: "true",
        solution: ":",
        files: { Dockerfile: `${FROM}COPY skills /skills` },
      }),
      ...task("ts/gpu", "B.", { toml: "[environment]\ngpus = 1" }),
      ...task("ts/sound", "C.", {
        grader: "grep right /word",
        solution: ":",
        files: { Dockerfile, "docker-compose.yaml": compose },
      }),
      ...task("ts/unsolved", "D.", { grader: "true" }),
    };

    const { code, stdout, stderr } = await workspaceWith(files, { sandbox: "docker" }).rsi(
      "run",
      "--tasks",
      "ts",
      "--agent",
      "oracle",
      "--json",
    );

    expect(JSON.parse(stdout).attempts).toMatchObject([
      { task: "broken", reward: null, error: expect.stringContaining("could not build") },
      { task: "gpu", reward: null, error: expect.stringContaining("environment.gpus") },
      { task: "sound", reward: 1 },
      { task: "unsolved", reward: null, error: expect.stringContaining("no solution") },
    ]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("Building the image of sound.")]);
  });

  test("the Actor is told of skills in the image, and an outside agent finds them in its home", async () => {
    const files = task("t", "Work.", {
      grader: "grep -q down /app/answer",
      files: {
        Dockerfile: `${FROM}COPY skills /root/.claude/skills\nCOPY skills /root/.agents/skills`,
        "skills/rounding/SKILL.md": "---\nname: rounding\ndescription: How to round.\n---\nRound down.",
      },
    });
    const { json, model } = await scripted("docker", { actor: [done()] }, { files });

    await json("run", "--tasks", "t", "--no-verifier");
    const outside = await json(
      "run",
      "--tasks",
      "t",
      "--no-verifier",
      "--agent",
      "command:cat ~/.agents/skills/*/SKILL.md > answer",
    );

    expect(model.requests[0].opening.match(/^- .*SKILL.md.*/gm)).toEqual([
      "- /root/.claude/skills/rounding/SKILL.md: How to round.",
    ]);
    expect(outside.attempts).toMatchObject([{ reward: 1 }]);
  });
});
