import { expect, test } from "vitest";
import { readFolder } from "../../sandbox/files/folder.ts";
import { folderWith } from "../support/folders.ts";
import { scriptedModel } from "../support/model.ts";
import { task, workspaceWith } from "../support/rsi.ts";

const BROAD = ["explore", "--broad", "--goal", "Practise."];
const RUN = ["run", "--tasks", "t"];
const good = task("t", "Try.", { grader: "true" });

// Each row: the files of the workspace, the arguments, and what the message must say.
const CASES = {
  "no model": [{}, BROAD, /No model.*\n.*--model/, { hasModel: false }],
  "no key": [{}, [...BROAD, "--model", "anthropic/x"], /ANTHROPIC_API_KEY is not set.*\n.*export/],
  "no key for the Verifier": [{}, [...BROAD, "--verifier-model", "openai/x"], /OPENAI_API_KEY is not set/],
  "an unknown model prefix": [{}, [...BROAD, "--model", "antropic/x"], /did you mean "anthropic"/],
  "no server": [{}, [...BROAD, "--model", "compat/x"], /--base-url/, { hasModel: false }],
  "a missing recording": [{}, [...BROAD, "--model", "replay/no.json"], /no.json: it does not exist/],
  "a newer recording": [
    { "r.json": '{"version": 2}' },
    [...BROAD, "--model", "replay/r.json"],
    /version 2.*\n.*Upgrade/,
  ],
  "no sandbox": [{}, BROAD, /docker: no engine answers.*\n.*bubblewrap.*\n.*Start Docker/, { hasPrograms: false }],
  "a Dockerfile on bubblewrap": [
    { ...good, "t/environment/Dockerfile": "FROM x" },
    [...RUN, "--sandbox", "bubblewrap"],
    /bubblewrap: /,
  ],
  "a misspelt config key": [
    { "rsi.toml": "max_step = 3" },
    BROAD,
    /"max_step" is not a known key \(did you mean "max_steps"\?\)/,
  ],
  "a config value of the wrong type": [{ "rsi.toml": 'trials = "3"' }, BROAD, /"trials" must be a whole number/],
  "a config that is not TOML": [{ "rsi.toml": "\nmodel = x" }, BROAD, /line 2, is not valid TOML/],
  "a newer config": [{ "rsi.toml": "version = 2\nnew_key = 1" }, BROAD, /version 2.*\n.*Upgrade/],
  "a misspelt flag": [{}, [...BROAD, "--max-step", "3"], /Did you mean --max-steps/],
  "a flag out of range": [{}, [...BROAD, "--concurrency", "0"], /from 1 to/],
  "neither broad nor deep": [{}, ["explore"], /--broad.*--deep/],
  "no goal": [{}, ["explore", "--broad"], /No goal.*\n.*--goal/],
  "a missing environment": [{}, [...BROAD, "--environment", "nowhere"], /nowhere is not a folder/],
  "missing tasks": [{}, RUN, /no tasks at .*t: it does not exist/],
  "a missing instruction": [{ "t/task.toml": "" }, RUN, /instruction.md: it does not exist/],
  "a missing task.toml among good tasks": [
    { ...task("t/a", "Try."), "t/b/instruction.md": "Try." },
    RUN,
    /b\/task.toml: it does not exist/,
  ],
  "a missing grader script": [
    { ...task("t", "Try."), "t/tests/other.py": "" },
    RUN,
    /tests\/test.sh: it does not exist/,
  ],
  "an unsupported task": [{ ...good, "t/task.toml": "[environment]\ngpus = 1" }, RUN, /environment.gpus/],
  "an oracle with no solution": [good, [...RUN, "--agent", "oracle"], /no solution/],
  "an unknown snapshot": [good, ["eval", "--frozen", "v9", "--tasks", "t"], /no snapshot "v9".*\n.*rsi explore/],
  "an unknown branch": [{}, [...BROAD, "--branch", "b"], /no branch "b".*\n.*--from/],
  "a branch from an unknown snapshot": [{}, [...BROAD, "--branch", "b", "--from", "v9"], /no snapshot "v9"/],
  "a branch with a bad name": [{}, [...BROAD, "--branch", "a/../b", "--from", "empty"], /cannot name a new branch/],
  "--from with no branch": [{}, [...BROAD, "--from", "empty"], /--branch NAME/],
  "missing fixed projects": [{}, [...BROAD, "--projects-from", "p"], /no tasks at .*p: it does not exist/],
  "a comparison with no baseline": [
    good,
    ["eval", "--frozen", "v", "--tasks", "t", "--against", "w", "--no-baseline"],
    /Keep one/,
  ],
  "a regression with no baseline": [
    good,
    ["eval", "--frozen", "v", "--tasks", "t", "--fail-on-regression", "--no-baseline"],
    /needs a baseline/,
  ],
  "a secret that is not set": [{}, [...BROAD, "--secret", "TOOL_TOKEN"], /TOOL_TOKEN is not set.*\n.*\.env/],
  "a secret too short to mask": [{ ".env": "T=abc" }, [...BROAD, "--secret", "T"], /too few to mask/],
  "a misspelt prompt": [{ "p/actr.md": "Hi." }, [...BROAD, "--prompts", "p"], /did you mean "actor"/],
  "an unknown placeholder": [
    { "p/distil.md": "{{reward}}" },
    [...BROAD, "--prompts", "p"],
    /\{\{reward\}\}.*\n.*\{\{verdict\}\}/,
  ],
  "a freeze with no memory": [{}, ["freeze", "v1"], /no memory yet/],
  "an unknown run": [{}, ["runs", "nope"], /no run "nope"/],
  "an import that holds a key": [
    { "n/a.md": `ghp_${"a1".repeat(18)}` },
    ["memory", "import", "n"],
    /a.md, line 1, holds a GitHub token/,
  ],
  "an init over a workspace": [{ "rsi.toml": "" }, ["init"], /rsi.toml already/],
};

test.for(Object.entries(CASES))("%s gets the cause and the fix, exit 2, and changes nothing", async ([, row]) => {
  const [files, args, message, { hasModel = true, hasPrograms = true } = {}] = row;
  const model = await scriptedModel({});
  const { rsi, folder } = workspaceWith(files, { variables: hasPrograms ? {} : { PATH: folderWith() } });
  const before = await readFolder({ path: folder });
  const isRun = ["explore", "run", "eval"].includes(args[0]);
  const flags = hasModel && isRun && !args.includes("--model") ? ["--model", "compat/x", "--base-url", model.url] : [];

  const { code, stdout, stderr } = await rsi(args[0], ...flags, ...args.slice(1));

  expect(stderr).toMatch(message);
  expect(stderr).toMatch(/^error: (?:(?!error:)[\s\S])*\n {2}fix: /);
  expect(stderr).not.toMatch(/\n\s+at /);
  expect({ code, stdout, requests: model.requests }).toEqual({ code: 2, stdout: "", requests: [] });
  expect(await readFolder({ path: folder })).toEqual(before);
});
