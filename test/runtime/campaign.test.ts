// The fault campaign: kills a whole job at seeded random points, resumes it, and compares it with an unbroken one.
// RSI_KILLS is the least number of kills on each back end, and RSI_SEED chooses their points.
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { longOn, onBothBackends } from "../support/backends.ts";
import { bash, done, passIf, practise, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const KILLS = Number(process.env.RSI_KILLS ?? 6);
const SEED = Number(process.env.RSI_SEED ?? 1);
const STAGES = {
  broad: ["explore", "--broad", "--projects", "4", "--gate", "--gate-sample", "2", "--repeats", "1"],
  deep: ["explore", "--deep", "--tasks", "target", "--cycles", "1"],
  eval: ["eval", "--frozen", "v1", "--tasks", "target", "--repairs", "1"],
  bisect: ["audit", "bisect", "--tasks", "fussy", "--good", "empty", "--repeats", "1"],
};
/** A kill comes this many journal lines and milliseconds after a process's start. The whole group includes git. */
const KILL = fc.record({ lines: fc.nat(70), ms: fc.nat(60), wholeGroup: fc.boolean() });

const nameIn = (opening) => /I am (\w+)/.exec(opening)[1];
const RAN_ONCE = '[ "$(cat work)" = once ]';
/** The target needs the drill's note. The note of `wrong` spoils `good`, for the gate to undo, and the drill's spoils `fussy`. */
const NEEDS = {
  target: "grep -q drill /memory/log.md",
  good: "! grep -qs wrong /memory/log.md",
  fussy: "! grep -qs drill /memory/log.md",
};
// Every program appends, so one that ran twice on the same files would change a verdict, a reward or a note.
const SCRIPT = {
  curriculum: ({ round, system, opening }) => {
    if ((system + opening).includes("I am target")) return practise({ drill: "I am drill." });
    return round === 1
      ? practise({ good: "I am good.", vague: "I am vague.", linked: "I am linked." })
      : practise({ wrong: "I am wrong." });
  },
  actor: ({ opening }) => [
    bash(`${NEEDS[nameIn(opening)] ?? "true"} && echo once >> work`),
    done("Did it.", [{ description: "It runs.", code: "true" }]),
  ],
  repair: [bash("echo once >> work"), done()],
  verifier: ({ opening }) =>
    nameIn(opening) === "vague" ? verdict("unverified") : passIf(nameIn(opening) === "wrong" ? "false" : RAN_ONCE),
  distil: ({ opening, messages }) => [
    bash(
      nameIn(opening) === "linked"
        ? "ln -s work /memory/link"
        : `echo ${nameIn(opening)} ${messages.length} $(cat work) >> /memory/log.md; echo again >> work`,
    ),
    done(),
  ],
  reconcile: [bash("echo reconciled >> /memory/log.md"), done()],
};

function runOf({ folder }, kind) {
  const runs = join(folder, ".rsi/runs");
  const isBegun = (run) => linesOf({ folder }, run) > 1;
  return existsSync(runs) ? readdirSync(runs).find((run) => run.includes(kind) && isBegun(run)) : undefined;
}

function linesOf({ folder }, run) {
  const path = join(folder, ".rsi/runs", `${run}`, "journal.jsonl");
  return existsSync(path) ? readFileSync(path, "utf8").split("\n").length - 1 : 0;
}

/** Runs one stage to its end, through a kill at each of `kills`. */
async function finish(workspace, kind, kills) {
  for (let killed = 0; ; killed++) {
    const run = runOf(workspace, kind);
    const child = workspace.start(...(run ? ["resume", run] : STAGES[kind]), "--json");
    const output = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    const kill = kills[killed];
    const line = linesOf(workspace, run) + (kill?.lines ?? 0);
    while (kill && child.exitCode === null && linesOf(workspace, runOf(workspace, kind)) < line) await sleep(3);
    await sleep(kill?.ms);
    if (kill && child.exitCode === null) process.kill(kill.wholeGroup ? -child.pid : child.pid, "SIGKILL");
    const [stdout, stderr, [code, signal]] = await output;
    if (signal) continue;
    expect(code, stderr).toBe(0);
    return { killed, ...JSON.parse(stdout) };
  }
}

async function job(sandbox, nextKills = () => []) {
  const workspace = await scripted(sandbox, SCRIPT, {
    files: {
      ...task("target", "I am target.", { grader: RAN_ONCE }),
      ...task("fussy", "I am fussy.", { grader: RAN_ONCE }),
    },
    config: 'prices."compat/scripted" = { input = 1, output = 2 }',
  });
  const results = [];
  for (const kind of Object.keys(STAGES)) {
    if (kind === "eval") await workspace.json("freeze", "v1");
    results.push(await finish(workspace, kind, nextKills(kind)));
  }
  const { commits, refusals } = await workspace.json("audit", "log");
  const outcome = {
    trees: workspace
      .git("log", "--format=%s %T", "main")
      .replace(/^Undo \w+/m, "Undo")
      .split("\n"),
    gate: results[0].gate.checks,
    bisected: results[3].tasks.map(({ detail, tested }) => [detail.episode, tested.map(({ scores }) => scores)]),
    history: [...commits, ...refusals].map(({ episode, verdict, refused }) => [episode, verdict, refused]),
    episodes: results
      .flatMap(({ episodes, attempts }) => episodes ?? attempts ?? [])
      .map(({ id, verdict, firstVerdict, reward, steps, error }) => [id, verdict, firstVerdict, reward, steps, error])
      .sort(),
  };
  return { ...workspace, results, outcome };
}

/** The calls that asked again for what the journal held as finished. */
function paidTwice(events) {
  const finishedTurns = new Map();
  const verdicts = new Map();
  return events.filter(({ type, episode, conversation, bookmark, turn }) => {
    const kind = events[1].kind;
    if (type === "attempt.ended") finishedTurns.set(`${kind}/${episode}/actor`, bookmark.turns);
    if (type === "plan.made") finishedTurns.set(conversation, bookmark.turns);
    if (type === "memory.committed") finishedTurns.set(`${kind}/${episode}/actor`, Number.POSITIVE_INFINITY);
    if (type === "verdict.given") {
      verdicts.set(episode, (verdicts.get(episode) ?? 0) + 1);
      finishedTurns.set(`${kind}/${episode}/verifier-${verdicts.get(episode)}`, Number.POSITIVE_INFINITY);
    }
    return type === "model.called" && turn <= (finishedTurns.get(conversation) ?? 0);
  });
}

function killsInGate(events) {
  const marks = events.filter(({ type }) => ["gate.opened", "gate.closed", "run.resumed"].includes(type));
  const isOpenAt = (index) => marks.slice(0, index).findLast(({ gate }) => gate)?.type === "gate.opened";
  return marks.filter(({ type }, index) => type === "run.resumed" && isOpenAt(index)).length;
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

onBothBackends((sandbox) => {
  test(`${KILLS} kills change nothing but the spending${longOn(sandbox)}`, {
    timeout: 200_000 + KILLS * 20_000,
  }, async () => {
    const unbroken = await job(sandbox);
    expect(unbroken.outcome.history.map(([episode]) => episode).join(" ")).toBe(
      "target.2 drill target.1 gate-2.good.2.1 wrong good linked",
    );
    expect(unbroken.outcome.bisected[0][0]).toBe("drill");

    const tally = { broad: 0, deep: 0, eval: 0, bisect: 0 };
    let inGate = 0;
    let seed = SEED * 1_000_000;
    while (sum(Object.values(tally)) < KILLS) {
      const perStage = Math.min(8, Math.ceil(KILLS / 4));
      // The broad run is the longest, and half of it is the gate's.
      const nextKills = (kind) =>
        fc.sample(KILL, { seed: seed++, numRuns: perStage * (kind === "broad" ? 2 : 1), unbiased: true });
      const { outcome, results, json, journal, model } = await job(sandbox, nextKills);

      expect(outcome).toEqual(unbroken.outcome);
      expect(await json("audit", "verify")).toMatchObject({ code: 0, problems: [], unattested: [] });
      for (const [index, { run, usage, killed }] of results.entries()) {
        const replies = journal(run, "model.replied");
        expect(paidTwice(journal(run))).toEqual([]);
        expect(usage.calls).toBe(replies.length);
        expect(usage.costUsd).toBeCloseTo(sum(replies.map(({ reply }) => reply.usage.inputTokens + 40)) / 1e6, 9);
        tally[Object.keys(STAGES)[index]] += killed;
      }
      inGate += killsInGate(journal(results[0].run));
      // The server is the witness: each call that it saw is counted, or reported as lost.
      const [calls, lost] = ["calls", "lostCalls"].map((key) => sum(results.map(({ usage }) => usage[key])));
      expect(model.requests.length).toBeGreaterThanOrEqual(calls);
      expect(model.requests.length).toBeLessThanOrEqual(calls + lost);
      expect(await json("clean")).toMatchObject({ code: 0, kept: 0 });
    }
    if (process.env.RSI_KILLS) console.log(`Kills on ${sandbox}, with seed ${SEED}:`, tally, `${inGate} in the gate`);
  });
});
