import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { write } from "../support/folders.ts";
import { HARMFUL, IS_RIGHT, nameIn, numbered } from "../support/lessons.ts";
import { bash, done, failure, passIf } from "../support/model.ts";
import { KEY, scripted, task, workspaceWith } from "../support/rsi.ts";

const PROGRAM = { "agent/mine.py": readFileSync(join(import.meta.dirname, "../support/command-agent.py")) };
const command = (text) => ["--agent", `command:${text}`, "--agent-program", "agent"];
const MINE = command("python3 /scratch/.rsi-program/mine.py");
const TASKS = ["--tasks", "tasks", "--no-verifier"];
const FILES = { ...PROGRAM, ...numbered("tasks", "t", 1) };

/** The agent has no tools, so its step is the number of its replies. */
const says =
  (...replies) =>
  ({ body }) => ({ text: replies[body.messages.filter(({ role }) => role === "assistant").length] ?? "END" });

/** Runs Python that has the agent's own functions, and resolves to the run and to what that printed. */
async function runPython(sandbox, code, script, { flags = [], files, ...options } = {}) {
  const probe = `from mine import *\nimport urllib.error, threading\nHELLO = [{"role": "user", "content": "Hello."}]\n${code}`;
  const workspace = await scripted(sandbox, script, {
    files: { ...FILES, "agent/probe.py": probe, ...files },
    variables: { COMPAT_API_KEY: KEY },
    ...options,
  });
  const result = await workspace.json("run", ...TASKS, ...command("python3 /scratch/.rsi-program/probe.py"), ...flags);
  return { ...workspace, result, outputs: workspace.journal(result.run, "agent.exited").map(({ output }) => output) };
}

onBothBackends((sandbox) => {
  test("a command gets its task, the notes and a model, and no other network", async () => {
    const agent = says('cp "$RSI_SKILL/notes/a.md" answer; ls /sys/class/net; tail -n +3 /proc/net/dev | cut -d: -f1');
    const { json, model } = await scripted(sandbox, { agent }, { files: { ...FILES, "notes/a.md": "right" } });

    const report = await json("eval", "--arm", "notes=notes", "--arm", "none=empty", ...TASKS, ...MINE);

    expect(report).toMatchObject({
      code: 0,
      effect: { difference: 1 },
      byArm: [
        { offered: 1, opened: 1 },
        { offered: 0, opened: 0 },
      ],
      usage: { calls: 4 },
    });
    const { model: asked, messages } = model.requests.at(-1).body;
    expect([asked, messages[1].content]).toEqual(["scripted", "I am t01."]);
    expect(messages[3].content).not.toMatch(/eth|ens/);
  });
});

onOneBackend((sandbox) => {
  test("a command with no model is measured, and its exit code tells a crash from an end", async () => {
    const files = { ...numbered("tasks", "t", 2), "rsi.toml": `sandbox = "${sandbox}"` };

    const { attempts } = await workspaceWith(files, { sandbox }).json(
      ...["run", ...TASKS, "--agent", "command:echo right > answer; grep -q t01 || no-such-script"],
    );

    expect(attempts).toMatchObject([
      { reward: 1, ending: "done" },
      { reward: 1, ending: "crash" },
    ]);
  });

  test("the gateway takes out what the provider would run, and refuses what it cannot count or confine", async () => {
    const code = `
tools = [{"type": "web_search"}, {"type": "function", "name": "mine"}]
post("/responses", {"model": "dear", "input": "Hello.", "tools": tools, "stream": True, "max_output_tokens": 10**6}).read()
image = [{"role": "user", "content": [{"type": "input_image", "image_url": "https://example.invalid/a.png"}]}]
for path, body in [("/responses", {"previous_response_id": "r"}), ("/responses", {"input": image}), ("/files", {}), ("/responses", "text")]:
    try: post(path, body)
    except urllib.error.HTTPError as error: print(error.code, json.load(error)["error"]["message"])`;

    const { model, outputs, result } = await runPython(
      sandbox,
      code,
      { agent: { text: "Hi." } },
      { provider: "openai" },
    );

    const body = { model: "scripted", tools: [{ name: "mine" }], max_output_tokens: 32_000, store: false };
    expect(model.requests).toMatchObject([{ body }, { body }]);
    expect(result.attempts).toMatchObject([{ score: null, error: expect.stringContaining("gateway refused") }]);
    expect(outputs[0]).toMatch(/^400 Send the whole history.*\n400 Send images.*\n404 .*\n400 .*not a JSON object/);
  });

  test("a token serves its own attempt only", async () => {
    const code = `
other = ask([{"role": "user", "content": os.environ["OPENAI_API_KEY"][::-1]}])
os.environ["OPENAI_API_KEY"] = other[::-1]
try: print(ask(HELLO) and "served")
except urllib.error.HTTPError as error: print(error.code)`;
    const tokens = [];
    function agent({ body }) {
      tokens.push(body.messages[0].content);
      return { text: tokens[0] };
    }
    const options = { files: numbered("tasks", "t", 2), flags: ["--concurrency", "1"] };

    expect((await runPython(sandbox, code, { agent }, options)).outputs).toEqual(["served\n", "401\n"]);
  });

  test("parallel calls are all counted, an outage is retried on the host, and secrets are masked both ways", async () => {
    const code = `
threads = [threading.Thread(target=lambda: print(ask([{"role": "user", "content": os.environ["TOKEN"]}]), flush=True)) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()`;
    let calls = 0;
    const agent = () => (++calls === 1 ? failure(503, "Busy.", { "retry-after": "0" }) : { text: `Key ${KEY}.` });
    const options = { variables: { COMPAT_API_KEY: KEY, TOKEN: "a-secret-of-ours" }, flags: ["--secret", "TOKEN"] };

    const { result, model, outputs } = await runPython(
      sandbox,
      `${code}\nprint(os.environ["TOKEN"])`,
      { agent },
      options,
    );

    expect(result).toMatchObject({ attempts: [{ ending: "done", steps: 4 }], usage: { calls: 4 } });
    expect(model.requests.map(({ body }) => body.messages[0].content)).toEqual(Array(5).fill("[masked]"));
    expect(outputs[0].replaceAll("\n", "")).toBe(`${"Key [masked].".repeat(4)}[masked]`);
  });

  test("a reply reaches the agent while the model is still writing it", async () => {
    const code = `
first = post("/chat/completions", {"messages": HELLO, "stream": True}).readline()
open("answer", "w").write("right" if first.startswith(b"data: {") else "wrong")
ask([{"role": "user", "content": "Heard."}])`;
    const events = new EventTarget();
    const heard = once(events, "heard");
    function agent({ raw }) {
      if (raw.includes("Heard.")) events.dispatchEvent(new Event("heard"));
      return { text: "Hi.", endsAfter: heard };
    }

    const { result } = await runPython(sandbox, code, { agent });

    expect(result).toMatchObject({ attempts: [{ ending: "done", reward: 1 }], usage: { calls: 2, lostCalls: 0 } });
  });

  test("a time limit, an error of the API that the command swallows, and a command that is not there are not `done`", async () => {
    const slow = task("tasks/t01", "Wait.", { grader: "true", toml: "[agent]\ntimeout_sec = 1" });
    const timed = await runPython(sandbox, "import time; time.sleep(100)", {}, { files: slow });
    const swallowed = await runPython(sandbox, "try: ask(HELLO)\nexcept OSError: pass", { agent: failure(400, "No.") });
    const missing = await swallowed.json("run", ...TASKS, "--agent", "command:no-such-program");

    expect(timed.result.attempts).toMatchObject([{ ending: "timeout" }]);
    expect(swallowed.result.attempts).toMatchObject([
      { ending: null, score: null, error: expect.stringContaining("400") },
    ]);
    expect(missing.attempts).toMatchObject([{ score: null, error: expect.stringContaining("did not start") }]);
  });

  test("a full window is the agent's own end, and a search of the notes opens none", async () => {
    const agent = ({ body }) =>
      body.messages.length > 2
        ? failure(400, "prompt is too long")
        : { text: "grep -r nothing ~/.agents; echo right > answer" };
    const { json } = await scripted(
      sandbox,
      { agent },
      { files: { ...FILES, "notes/a.md": "Take care of the dates." } },
    );

    const { attempts } = await json("eval", "--arm", "notes=notes", ...TASKS, ...MINE);

    expect(attempts).toMatchObject([{ ending: "crash", score: 1, uptake: { offered: true, opened: false } }]);
  });

  test("a program may hold no key and no note of an arm, and must be the same at a resume", async () => {
    const files = { ...FILES, "agent/AGENTS.md": "Take care of the dates in every file.", "keyed.sh": `KEY=${KEY}` };
    const { rsi, folder } = await scripted(sandbox, { agent: says() }, { files });
    const refusal = (words) => ({ code: 2, stderr: expect.stringContaining(words) });

    expect(await rsi("run", ...TASKS, "--agent", "command:keyed.sh", "--agent-program", "keyed.sh")).toMatchObject(
      refusal("model's key"),
    );
    expect(await rsi("eval", "--arm", "a=agent/AGENTS.md", "--arm", "b=empty", ...TASKS, ...MINE)).toMatchObject(
      refusal("holds the note"),
    );
    expect((await rsi("run", ...TASKS, ...MINE, "--max-tokens", "100")).code).toBe(3);
    write(folder, { "agent/mine.py": "" });
    expect(await rsi("resume", "--max-tokens", "100000")).toMatchObject(refusal("another version"));
  });

  test("a repair starts the agent again with the Verifier's report, in the work that it left", async () => {
    const agent = (seen) =>
      says(seen.raw.includes("It is a fail.") ? "mv draft answer" : "echo right > draft; touch ~/session")(seen);
    const script = { agent, verifier: passIf(`${IS_RIGHT} && ! find / -xdev -name session -path '*rsi*' | grep .`) };
    const { json } = await scripted(sandbox, script, { files: FILES });

    const { attempts } = await json("run", "--tasks", "tasks", "--repairs", "1", ...MINE);

    expect(attempts).toMatchObject([{ firstVerdict: "fail", verdict: "pass", reward: 1, steps: 4 }]);
  });

  test("the gate and bisect measure the command, and find the note that harms it", async () => {
    const script = {
      agent: says(`grep -rqs '${HARMFUL}' "$RSI_SKILL/notes" && echo wrong > answer || echo right > answer`),
      verifier: passIf(IS_RIGHT),
      distil: ({ opening }) => [
        bash(`echo ${nameIn(opening) === "p02" ? HARMFUL : "Take care."} > /memory/${nameIn(opening)}.md`),
        done(),
      ],
    };
    const { json, model } = await scripted(sandbox, script, { files: { ...FILES, ...numbered("practice", "p", 2) } });

    const { episodes, gate } = await json(
      ...["explore", "--broad", "--projects-from", "practice", "--no-reconcile", ...MINE],
      ...["--gate", "--gate-sample", "1", "--repeats", "2"],
    );
    const bad = episodes[1].commit;
    const found = await json("audit", "bisect", "--tasks", "tasks", "--good", "empty", "--bad", bad, ...MINE);

    expect(episodes.map(({ undone }) => Boolean(undone))).toEqual([false, true]);
    expect([gate.undoings.length, found.commit, model.in("actor")]).toEqual([1, bad, []]);
  });

  test("arms pair memories, models and agents, with cost beside score and one Verifier for all", async () => {
    const prices =
      '[prices]\n"compat/cheap" = { input = 1, output = 1 }\n"compat/scripted" = { input = 50, output = 50 }';
    const script = {
      actor: ({ raw }) => [
        bash(raw.includes('"model":"cheap"') ? "cp /memory/a.md answer" : "echo right > answer"),
        done(),
      ],
    };
    const files = { ...numbered("tasks", "t", 2), "notes/a.md": "right" };
    const { json, rsi, model, git, folder } = await scripted(sandbox, script, { files, config: prices });

    const report = await json(
      ...["eval", "--tasks", "tasks", "--arm", "dear=empty", "--arm", "cheap=notes,model=compat/cheap"],
      ...["--arm", "script=empty,agent=command:echo a,b=c > answer", "--out", "report"],
    );

    expect(report.byArm).toMatchObject([
      { arm: "cheap", mean: 1, offered: 2, opened: 2 },
      { arm: "dear", mean: 1 },
      { arm: "script", mean: 0 },
    ]);
    expect(report.byArm[0].costUsd).toBeLessThan(report.byArm[1].costUsd);
    expect(
      report.comparisons.map(({ arm, against, effect }) => [arm, against, effect.difference, effect.withheld]),
    ).toEqual([
      ["cheap", "dear", 0, undefined],
      ["cheap", "script", 1, undefined],
      ["dear", "script", 1, undefined],
    ]);
    expect(new Set(model.in("verifier").map(({ raw }) => JSON.parse(raw).model))).toEqual(new Set(["scripted"]));
    expect(readFileSync(join(folder, "report/report.md"), "utf8")).toMatch(
      /cheap scores at worst \S+ below dear, at \d+%/,
    );
    expect(git("rev-list", "--count", "main")).toBe("1");
    expect(await rsi("audit", "verify")).toMatchObject({ code: 0 });
  });
});

test.for([
  [["run", "--agent", "codex", "--model", "anthropic/claude-opus-5-5"], "does not speak the protocol"],
  [["eval", "--arm", "a=empty,agent=claude-code,model=compat/x"], "does not speak the protocol"],
  [["run", "--agent", "claude"], "There is no agent"],
  [["run", "--agent", "codex", "--model", "openai/gpt-5.5", "--sandbox", "kubernetes"], "kubernetes cannot run"],
  [["run", "--agent", "claude-code", "--model", "anthropic/claude-opus-5-5"], "subscription"],
  [["run", "--agent-program", "tasks", "--model", "compat/x"], "none is named"],
  [["eval", "--arm", "a=nowhere"], "neither a snapshot nor a path"],
  [["eval", "--arm", "a=empty,modle=x"], "unknown key modle"],
  [["eval", "--arm", "a=empty", "--arm", "a=empty"], "Two arms are labelled a"],
  [["eval", "--arm", "a=empty", "--frozen", "v1"], "does not go with"],
])("%s is refused before the run", async ([command, problem]) => {
  const variables = { ANTHROPIC_API_KEY: "sk-ant-oat01-made-up", OPENAI_API_KEY: KEY };

  const refused = await workspaceWith(numbered("tasks", "t", 1), { variables }).rsi(...command, "--tasks", "tasks");

  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
});
