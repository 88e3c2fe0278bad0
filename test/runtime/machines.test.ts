import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { ModelError } from "../../adapters/models/model.ts";
import { attemptMachine } from "../../runtime/attempt/attempt-machine.ts";
import { broadMachine } from "../../runtime/explore/broad-machine.ts";
import { deepMachine } from "../../runtime/explore/deep-machine.ts";
import { learningMachine } from "../../runtime/learning/learning-machine.ts";
import { drive } from "../../runtime/run/drive.ts";
import { GraderError, RunStopped } from "../../runtime/run/faults.ts";
import { SandboxError } from "../../sandbox/contract.ts";
import { attemptSteps, learningSteps, practiceSteps, said } from "../support/steps.ts";

const [pass, fail, unverified] = ["pass", "fail", "unverified"].map((verdict) => said(verdict));
const rejected = new ModelError("rejected", "Unusable.");
const stopped = new RunStopped("Stopped.");
const graded = { isGraded: true };
const byGrader = { ...graded, graderDecides: true };

describe("the attempt machine", () => {
  test.for([
    [
      "grades before it verifies",
      { rules: graded, grade: { score: 0.5 } },
      "act grade verify",
      { score: 0.5, feedback: [pass] },
    ],
    [
      "grades last where nothing can be forked",
      { rules: { ...graded, gradesLast: true } },
      "act verify grade",
      { score: 1 },
    ],
    ["takes the verdict as the score without a grader", { verify: fail }, "act verify", { score: 0 }],
    ["re-checks before anything judges", { rules: { rechecks: 2 } }, "act recheck recheck verify", { score: 1 }],
    [
      "repairs as often as allowed, and scores the last state",
      { rules: { ...graded, repairs: 1 }, verify: fail, grade: [{ score: 1 }, { score: 0 }] },
      "act grade verify sendBack grade verify",
      { score: 0, feedback: [fail] },
    ],
    [
      "asks for evidence",
      { rules: { evidenceRounds: 3 }, verify: [unverified, pass] },
      "act verify sendBack verify",
      { score: 1 },
    ],
    [
      "asks for none that would cost the candidate its state",
      { rules: { evidenceRounds: 1 }, act: { wouldLoseState: true }, verify: unverified },
      "act verify",
      { score: 0 },
    ],
    ["gives a wrecked sandbox 0", { rules: graded, act: { isWrecked: true } }, "act", { score: 0, status: "ended" }],
    [
      "keeps a reward when the Verifier fails",
      { rules: graded, verify: rejected },
      "act grade verify",
      { score: 1, status: "faulted" },
    ],
    [
      "never acts again for a grader's fault",
      { rules: graded, grade: new GraderError("No reward.") },
      "act grade verify",
      { score: null, fault: { kind: "grader" } },
    ],
    [
      "never acts again for what the Actor may have broken",
      { verify: new SandboxError("No view.") },
      "act verify",
      { fault: { kind: "candidate" } },
    ],
    [
      "retries a fault of the infrastructure",
      { act: rejected },
      "act close open act verify",
      { id: "a.retry", score: 1, fault: undefined },
    ],
    [
      "retries a reward that the infrastructure lost, though there is a verdict",
      { rules: graded, grade: new SandboxError("Killed.", { origin: "outside" }) },
      "act grade verify close open act grade verify",
      { id: "a.retry", score: 1 },
    ],
    [
      "does not retry when a grader has failed too",
      { rules: { ...graded, gradesLast: true }, verify: rejected, grade: new GraderError("No reward.") },
      "act verify grade",
      { id: "a", fault: { kind: "grader" } },
    ],
    [
      "lets a grader overrule the Verifier and a check",
      { rules: { ...byGrader, isChecked: true }, grade: { score: 0, feedback: said("fail", "grader") } },
      "act grade verify check",
      { feedback: [pass, said("pass", "check"), said("fail", "grader")], decision: said("fail", "grader") },
    ],
    [
      "asks for no evidence once a check has failed",
      { rules: { isChecked: true, evidenceRounds: 1 }, verify: unverified, check: said("fail", "check") },
      "act verify check",
      { decision: said("fail", "check") },
    ],
    [
      "takes no passing check for a pass",
      { rules: { isChecked: true }, verify: unverified },
      "act verify check",
      { decision: unverified },
    ],
    [
      "sends no grader's word back for a repair",
      { rules: { ...byGrader, repairs: 1 }, grade: { score: 0, feedback: said("fail", "grader") } },
      "act grade verify",
      { score: 0 },
    ],
    [
      "lets no Verifier stand in for a grader that failed",
      { rules: byGrader, grade: new GraderError("No reward.") },
      "act grade verify",
      { decision: undefined },
    ],
    [
      "retries only once",
      { act: rejected, retry: { act: rejected } },
      "act close open act",
      { id: "a.retry", isSpoiled: true },
    ],
    [
      "is suspended by a stop, with no last grading",
      { rules: { ...graded, gradesLast: true }, verify: stopped },
      "act verify",
      { status: "suspended" },
    ],
    [
      "keeps a bug as its cause",
      { act: new TypeError("Ours.") },
      "act",
      { fault: { kind: "bug", cause: expect.any(TypeError) } },
    ],
  ])("%s", async ([, answers, expected, result]) => {
    const trace = [];
    expect(await drive(attemptMachine, attemptSteps(trace, { retry: {}, ...answers }))).toMatchObject(result);
    expect(trace.join(" ")).toBe(`open ${expected} close`);
  });

  test("does nothing again for a result from before a resume, unless that was spoiled", async () => {
    const trace = [];
    const recalled = { id: "a", status: "ended", score: 0 };
    expect(await drive(attemptMachine, attemptSteps(trace, { open: { recalled }, retry: {} }))).toBe(recalled);
    await drive(
      attemptMachine,
      attemptSteps(trace, { open: { recalled: { ...recalled, isSpoiled: true } }, retry: {} }),
    );
    expect(trace.join(" ")).toBe("open open open act verify close");
  });
});

describe("the learning machine", () => {
  const [clean, findings, leak] = [[], ["A link."], ["A leak."]].map((reasons, index) => ({
    reasons,
    isMendable: index === 1,
  }));
  const notes = "restore distil reconcile audit";
  test.for([
    [
      "writes notes",
      { commit: (summaries) => summaries.join(" ") },
      `${notes} commit`,
      { commit: "Noted. Tidied.", status: "ended" },
    ],
    [
      "needs no Actor for lessons alone",
      { rules: { keepsNotes: false, keepsLessons: true } },
      "extract audit commit",
      { commit: "c1" },
    ],
    [
      "diagnoses without notes",
      { rules: { keepsNotes: false, keepsLessons: true, diagnoses: true }, diagnose: "Slow." },
      "extract restore diagnose audit commit",
      { diagnosis: "Slow." },
    ],
    ["may skip reconciling", { rules: { reconciles: false } }, "restore distil audit commit", { commit: "c1" }],
    ["commits what was mended", { audit: [findings, clean] }, `${notes} mend audit commit`, { commit: "c1" }],
    ["mends only once", { audit: findings }, `${notes} mend audit refuse`, { commit: undefined, refused: ["A link."] }],
    [
      "refuses after a mend that broke off",
      { audit: [findings, clean], mend: false },
      `${notes} mend refuse`,
      { refused: ["A link."] },
    ],
    ["never tells the Actor of a leak", { audit: leak }, `${notes} refuse`, { refused: ["A leak."] }],
    [
      "commits nothing after a fault",
      { distil: rejected },
      "restore distil",
      { status: "faulted", commit: undefined, fault: { kind: "model" } },
    ],
    ["does not write twice", { open: { commit: "c0" } }, "", { commit: "c0", status: "ended" }],
  ])("%s", async ([, answers, expected, result]) => {
    const trace = [];
    expect(await drive(learningMachine, learningSteps(trace, answers))).toMatchObject(result);
    expect(trace.join(" ")).toBe(["open", expected, "close"].filter(Boolean).join(" "));
  });
});

describe("the broad machine", () => {
  async function explore(waves, { projects = 9, concurrency = 4, ...steps } = {}) {
    const trace = [];
    const plan = async (remaining) =>
      waves[0] instanceof Error ? Promise.reject(waves[0]) : (waves.shift() ?? []).slice(0, remaining);
    const { fault } = await drive(broadMachine, { practice: practiceSteps(trace, steps), plan, projects, concurrency });
    return [trace.join(" "), fault?.kind];
  }

  test("learns in planned order whichever attempt ends first, and stops at its number of projects", async () => {
    const attempts = (id) => (id === "a" ? { act: () => sleep(5, {}) } : {});
    expect(await explore([["a", "b"], ["c", "d"], ["e"]], { projects: 3, attempts })).toEqual([
      "b a learn:a learn:b gate c learn:c gate",
      undefined,
    ]);
  });

  test("keeps to its concurrency", async () => {
    let [running, most] = [0, 0];
    async function act() {
      most = Math.max(most, ++running);
      await sleep(1);
      running--;
      return {};
    }
    await explore([["a", "b", "c", "d", "e"]], { concurrency: 2, attempts: () => ({ act }) });
    expect(most).toBe(2);
  });

  test("learns from a retry, and leaves out an episode that failed", async () => {
    const attempts = (id) => ({ act: rejected, retry: id === "a" ? {} : { act: rejected } });
    expect(await explore([["a", "b"]], { concurrency: 1, attempts })).toEqual([
      "a.retry b.retry learn:a.retry gate",
      undefined,
    ]);
  });

  test("after a stop, learns what has a verdict and then ends without a gate", async () => {
    const attempts = (id) => (id === "a" ? { act: stopped } : {});
    expect(await explore([["a", "b"], ["c"]], { concurrency: 1, attempts })).toEqual(["a b learn:b", "stopped"]);
  });

  test("ends when learning is stopped, and when the plan fails", async () => {
    expect(await explore([["a", "b"]], { concurrency: 1, learners: () => ({ distil: stopped }) })).toEqual([
      "a b learn:a",
      "stopped",
    ]);
    expect(await explore([["a"], rejected])).toEqual(["a learn:a gate", "model"]);
  });
});

describe("the deep machine", () => {
  test.for([
    ["a pass is reviewed", [pass], ["stop"], {}, "t1"],
    ["a pass may end it", [pass], [], { afterPass: "stop" }, "t1"],
    ["practice after a pass requires a fresh attempt", [pass, fail], ["practice", "stop"], {}, "t1 p1 t2"],
    ["stopping after a fail gives one last attempt", [fail, fail], ["stop"], {}, "t1 t2"],
    ["asking for the target settles what practice owed", [fail, pass], ["practice", "target", "stop"], {}, "t1 p1 t2"],
    ["a later pass may end it", [fail, pass], ["target"], { afterPass: "stop" }, "t1 t2"],
    [
      "spent cycles still leave the attempt after practice",
      [pass, pass],
      ["practice", "practice"],
      { cycles: 2 },
      "t1 p1 p2 t2",
    ],
    ["unverified owes no attempt", [unverified], ["stop"], {}, "t1"],
    [
      "an attempt that ends in an error does not settle practice",
      [pass, rejected, pass],
      ["practice", "target", "stop"],
      {},
      "t1 p1 t2 t3",
    ],
    [
      "the Curriculum's error does not cancel the fresh attempt",
      [pass, pass],
      ["practice", rejected],
      {},
      "t1 p1 t2",
      "model",
    ],
    ["a stop ends it at once", [fail, stopped], ["target"], {}, "t1", "stopped"],
  ])("%s", async ([, verdicts, decisions, rules, expected, faultKind]) => {
    const trace = [];
    let [targets, projects] = [0, 0];
    const practice = practiceSteps(trace, {
      attempts: (id) => (id.startsWith("t") ? { verify: verdicts[targets - 1] } : {}),
    });
    const left = [...decisions];
    async function consult() {
      const decision = left.shift();
      if (decision instanceof Error) throw decision;
      return decision === "practice" ? { decision, id: `p${++projects}` } : { decision };
    }
    const setTarget = async () => `t${++targets}`;

    const { fault } = await drive(deepMachine, {
      practice,
      setTarget,
      consult,
      cycles: 4,
      afterPass: "review",
      ...rules,
    });

    const isFaulted = (id) => id.startsWith("t") && verdicts[id[1] - 1] instanceof Error;
    expect(trace).toEqual(
      expected.split(" ").flatMap((id) => (isFaulted(id) ? [id, "gate"] : [id, `learn:${id}`, "gate"])),
    );
    expect([fault?.kind, left, targets]).toEqual([faultKind, [], verdicts.length]);
  });
});
