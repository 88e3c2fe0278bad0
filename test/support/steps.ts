import { RunStopped } from "../../runtime/run/faults.ts";

// Steps for the machines that do no I/O, and write what they are asked into a trace.

/** Each step takes its answers in turn, and repeats the last. An error among them is thrown. */
function answering(trace, prefix, answers) {
  const entries = Object.entries(answers).map(([name, given]) => {
    const left = [given].flat();
    async function step(...args) {
      trace.push(prefix + name);
      const answer = left.length > 1 ? left.shift() : left[0];
      if (answer instanceof Error) throw answer;
      return typeof answer === "function" ? answer(...args) : answer;
    }
    return [name, step];
  });
  return Object.fromEntries(entries);
}

const statusAfter = (fault) =>
  !fault ? "ended" : fault.cause instanceof RunStopped || fault.kind === "bug" ? "suspended" : "faulted";

export const said = (verdict, source = "verifier") => ({ source, verdict, report: `It is a ${verdict}.` });

export function attemptSteps(trace, { id = "a", prefix = "", rules = {}, waits = false, retry, ...answers } = {}) {
  const opening = {
    rules: { isVerified: true, isGraded: false, repairs: 0, evidenceRounds: 0, rechecks: 0, ...rules },
    memory: null,
  };
  const close = ({ fault, decision }) => (waits && decision && !fault ? "waiting" : statusAfter(fault));
  const defaults = {
    open: opening,
    act: {},
    recheck: {},
    sendBack: {},
    grade: { score: 1 },
    check: said("pass", "check"),
    verify: said("pass"),
    close,
  };
  return {
    id,
    retry: retry && (() => attemptSteps(trace, { id: `${id}.retry`, prefix, rules, waits, ...retry })),
    ...answering(trace, prefix, { ...defaults, ...answers }),
  };
}

export function learningSteps(trace, { id = "a", prefix = "", rules = {}, ...answers } = {}) {
  const silent = Object.fromEntries(
    ["open", "extract", "restore", "diagnose", "refuse"].map((name) => [name, undefined]),
  );
  const defaults = { ...silent, distil: "Noted.", reconcile: "Tidied.", mend: true, commit: "c1", close: statusAfter };
  return {
    id,
    rules: { keepsNotes: true, keepsLessons: false, reconciles: true, diagnoses: false, ...rules },
    ...answering(trace, prefix, { ...defaults, audit: { reasons: [], isMendable: false }, ...answers }),
  };
}

/** Its trace has the ends of attempts and of learning, and each round of the gate. */
export function practiceSteps(trace, { attempts = () => ({}), learners = () => ({}) } = {}) {
  return {
    attemptOf: (id) => attemptSteps([], { id, waits: true, ...attempts(id) }),
    learnerOf: (id) => learningSteps([], { id, ...learners(id) }),
    attempted: ({ id }) => trace.push(id),
    learned: ({ id }) => trace.push(`learn:${id}`),
    gate: async () => void trace.push("gate"),
  };
}
