import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { agentShell, bash, call, done, failure, passIf, practise, silence } from "../support/model.ts";
import { KEY, scripted, task } from "../support/rsi.ts";

// The real programs run here: in rsi's sandbox, with no network, no variable of the host, a new home and a placeholder key.

const programs = inject("agents");
const AGENTS = [
  { agent: "claude-code", provider: "anthropic", program: programs.claude, version: "2.1.358" },
  { agent: "codex", provider: "openai", program: programs.codex, version: "0.177.3" },
];
const FINISHED = { text: "It is done." };
const NOTES = { "notes/word.md": "Run `/memory/scripts/word.sh`.", "notes/data/word": "plum\n" };
const SCRIPT = { "notes/scripts/word.sh": "#!/bin/sh\ncat /memory/data/word > /app/answer\n" };
const TASK = task("tasks/word", "Write the word to answer.", { grader: "grep -qx plum /app/answer" });
const ONE_TASK = ["--tasks", "tasks", "--no-verifier"];

async function workspaceFor({ agent, provider, program }, sandbox, script, files = {}) {
  const workspace = await scripted(sandbox, script, { provider, files: { ...TASK, ...files } });
  return { ...workspace, flags: ["--agent", agent, "--agent-program", program] };
}

/** Follows the pointer to the skill, the skill to the note, and runs the note's command as it is written. */
const READER = [
  (seen) => {
    const skill = /read `([^`]+)\/SKILL.md`/.exec(seen.raw)?.[1];
    return agentShell(skill ? `cat ${skill}/SKILL.md` : "echo pear > answer")(seen);
  },
  (seen) => {
    const folder = /named below are in `([^`]+)`/.exec(seen.result)?.[1];
    return folder ? agentShell(`cat ${folder}/notes/word.md`)(seen) : FINISHED;
  },
  agentShell(({ result }) => /Run `([^`]+)`/.exec(result)[1]),
  FINISHED,
];

describe.skipIf(!programs).for(AGENTS)("$agent", (one) => {
  onBothBackends((sandbox) => {
    test("solves a task only with the notes, and no sandbox sees the key, nor the Verifier its home", async () => {
      const search = `env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'; grep -rs ${KEY.slice(0, -1)}. /scratch/.rsi-home /tmp /root /app /etc`;
      const script = {
        agent: [...READER.slice(0, 3), agentShell(search), FINISHED],
        verifier: [
          bash("find /scratch /tmp /root /memory -type f ! -path '/scratch/.rsi/*' ! -name .bashrc ! -name .profile"),
          ...passIf("true"),
        ],
      };
      const { json, rsi, flags, model, folder } = await workspaceFor(one, sandbox, script, { ...NOTES, ...SCRIPT });

      const report = await json("eval", "--arm", "none=empty", "--arm", "notes=notes", "--tasks", "tasks", ...flags);

      expect(report).toMatchObject({
        code: 0,
        agents: [{ name: one.agent, version: one.version }],
        effect: { difference: 1 },
        byArm: [
          { arm: "notes", mean: 1, offered: 1, opened: 1, meanIfOpened: 1 },
          { arm: "none", mean: 0, offered: 0, opened: 0 },
        ],
        attempts: [
          { ending: "done", steps: 5, reads: ["data/word", "scripts/word.sh", "word.md"], network: { roles: false } },
          { ending: "done", steps: 2 },
        ],
      });
      const searched = model.in("agent").find(({ step }) => step === 4);
      expect(searched.result).toMatch(/_API_KEY=rsi-/);
      // A known key would be masked on its way to the model.
      expect(searched.result).not.toContain("[masked]");
      expect(model.requests.map(({ raw }) => raw).join()).not.toContain(KEY);
      expect(new Set(model.in("agent").map(({ headers }) => headers.authorization))).toEqual(
        new Set([`Bearer ${KEY}`]),
      );
      for (const { result } of model.in("verifier").filter(({ step }) => step === 1))
        expect(
          result
            .split("\n")
            .slice(1)
            .filter((line) => line && !line.includes("No such file")),
        ).toEqual([]);
      expect((await rsi("runs", "last")).stdout).toMatch(/steps in word.notes.1\n +1\. \w+: cat \S+SKILL.md/);
      await rsi("runs", "last", "--export", "atif", "--out", "atif");
      const atif = JSON.parse(readFileSync(join(folder, "atif/word.notes.1.agent.json"), "utf8"));
      expect(atif.agent).toMatchObject({ name: one.agent, version: one.version });
      expect(atif.steps.flatMap(({ observation }) => observation?.results ?? [])).toHaveLength(4);
    });
  });

  onOneBackend((sandbox) => {
    test("a limit on steps ends an agent that would go on for ever, and a budget stops its run", async () => {
      const { json, flags, model } = await workspaceFor(one, sandbox, { agent: [agentShell("echo plum > answer")] });

      const limited = await json("run", ...ONE_TASK, ...flags, "--max-steps", "3");
      expect(limited).toMatchObject({ code: 0, attempts: [{ ending: "step-limit", reward: 1, steps: 3 }] });

      const capped = await json("run", ...ONE_TASK, ...flags, "--max-tokens", "130000");
      expect(capped).toMatchObject({ code: 3, budget: "--max-tokens", attempts: [{ suspended: true, score: null }] });
      expect(capped.usage.calls).toBeGreaterThan(1);
      expect(capped.usage.inputTokens + capped.usage.outputTokens).toBeLessThan(130_000);
      expect(model.requests).toHaveLength(3 + capped.usage.calls);
    });

    test("after a kill, a resume repeats only the attempt that was cut short", async () => {
      const second = task("tasks/zed", "Second: write the word.", { grader: "grep -qx plum /app/answer" });
      const waiting = new EventTarget();
      let isKilled = false;
      function hang() {
        waiting.dispatchEvent(new Event("hung"));
        return silence();
      }
      const agent = [
        agentShell("echo plum >> answer"),
        ({ raw }) => (raw.includes("Second:") && !isKilled ? hang() : FINISHED),
      ];
      const { json, start, flags, model } = await workspaceFor(one, sandbox, { agent }, second);
      const child = start("run", ...ONE_TASK, ...flags, "--concurrency", "1");
      await once(waiting, "hung");
      isKilled = child.kill("SIGKILL");
      await once(child, "close");

      const resumed = await json("resume");

      expect(resumed).toMatchObject({
        code: 0,
        attempts: [{ reward: 1 }, { reward: 1 }],
        usage: { calls: 5, lostCalls: 1 },
      });
      expect(model.requests.map(({ raw }) => raw.includes("Second:"))).toEqual([false, false, true, true, true, true]);
    });

    test("an error of the API is no score, and a crash is the agent's own result", async () => {
      const crash = task("tasks/crash", "Crash.", { grader: "grep -qx plum /app/answer" });
      const kill = agentShell(
        "echo plum > answer; for p in /proc/[0-9]*; do case $(readlink $p/exe) in /scratch/.rsi-program/*) kill -9 $(basename $p);; esac; done",
      );
      const agent = ({ raw }) => (raw.includes("Crash.") ? kill : failure(400, `Not with ${KEY}.`));
      const { json, flags, journal } = await workspaceFor(one, sandbox, { agent }, crash);

      const { run, attempts } = await json("run", ...ONE_TASK, ...flags);

      expect(attempts).toMatchObject([
        { id: "crash.memory.1", ending: "crash", reward: 1 },
        {
          id: "word.memory.1.retry",
          ending: null,
          score: null,
          error: expect.stringContaining("400 Not with [masked]"),
        },
      ]);
      expect(JSON.stringify(journal(run))).not.toContain(KEY);
    });
  });
});

describe.skipIf(!programs)("with either program", () => {
  const [claude, codex] = AGENTS;
  onOneBackend((sandbox) => {
    test("Claude Code's parallel sub-agents are counted, each in a conversation of its own", async () => {
      const helper = (name) => ({
        name: "Agent",
        args: { description: name, prompt: `Be helper ${name}.`, run_in_background: false },
      });
      const isHelper = ({ body }) => JSON.stringify(body.messages[0]).includes("Be helper");
      const agent = (seen) =>
        isHelper(seen) ? [agentShell("echo helped"), FINISHED] : [{ calls: [helper("a"), helper("b")] }, FINISHED];
      const { json, flags, model, journal } = await workspaceFor(claude, sandbox, { agent });

      const { run, attempts, usage } = await json("run", ...ONE_TASK, ...flags);

      expect(attempts).toMatchObject([{ ending: "done", steps: model.requests.length }]);
      expect(usage.inputTokens).toBe(model.requests.reduce((sum, { tokens }) => sum + tokens, 0));
      const answers = journal(run, "tool.answered").map(({ conversation }) => conversation.split("/").at(-1));
      expect(answers.sort()).toEqual(["agent", "agent", "agent.2", "agent.3"]);
    });

    test("an offered skill that is never opened is reported, and one that the Skill tool loads counts", async () => {
      const agent = ({ raw }) =>
        raw.includes("Load.") ? [call("Skill", { skill: "project-notes" }), FINISHED] : [FINISHED];
      const files = { ...NOTES, ...task("tasks/load", "Load.", { grader: "true" }) };
      const { json, flags } = await workspaceFor(claude, sandbox, { agent }, files);

      const { byArm } = await json("eval", "--arm", "notes=notes", ...ONE_TASK, ...flags);

      expect(byArm).toMatchObject([{ attempts: 2, offered: 2, opened: 1, meanIfOpened: 1, meanIfUnopened: 0 }]);
    });

    test("the built-in Actor learns from what Codex did with its own default model", async () => {
      const script = {
        curriculum: practise({ p: "Make a file." }),
        agent: [agentShell("echo made > proof; exit 3"), FINISHED],
        distil: [bash("cp proof /memory/proof.md"), done()],
      };
      const { json, flags, model, git } = await workspaceFor(codex, sandbox, script, { "env/keep": "" });

      const result = await json(
        "explore",
        "--broad",
        "--projects",
        "1",
        "--environment",
        "env",
        ...flags,
        "--model",
        "openai/gpt-6.3-astra",
      );

      expect(result).toMatchObject({ code: 0, episodes: [{ verdict: "pass" }] });
      expect(model.in("distil")[0].opening).toMatch(
        /holds the work as that agent left it.*Step 1: exec: .*echo made.*\nFailed: /s,
      );
      expect(git("show", "main:notes/proof.md")).toBe("made");
      expect(git("log", "-1", "--format=%(trailers:key=Agent,valueonly)", "main")).toBe("codex");
      expect(model.in("agent")[0].headers).toHaveProperty("x-openai-internal-codex-responses-lite");
    });
  });
});
