import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { anthropic, chat, responses } from "./wire.ts";

export const call = (name, args) => ({ calls: [{ name, args }] });
export const bash = (code) => call("run", { language: "bash", code });
export const done = (summary = "Finished.", checks = undefined) => call("done", { summary, checks });
export const verdict = (verdict, report = `It is a ${verdict}.`, evidence = [1]) =>
  call("verdict", { verdict, report, evidence });
export const plan = (decision, projects = [], hypotheses = []) =>
  call("plan", { decision, rationale: "As scripted.", projects, hypotheses });
export const failure = (status, message, headers = {}) => ({
  status,
  headers,
  body: JSON.stringify({ error: { message } }),
});

/** A reply that never comes. */
export const silence = () => new Promise(() => {});

/** The Curriculum's steps for one wave of projects, given as `{ id: instruction }`. */
export function practise(projects, hypotheses = []) {
  const list = Object.entries(projects).map(([id, instruction]) => ({ id, instruction }));
  return [bash(`mkdir -p ${list.map(({ id }) => `/practice/${id}`).join(" ")}`), plan("practice", list, hypotheses)];
}

/** The Verifier's steps for passing exactly when a shell condition holds. */
export const passIf = (condition) => [
  bash(condition),
  ({ result }) => verdict(result.includes("Exit code 0.") ? "pass" : "fail"),
];

export const lessons = (...contents) =>
  call("lessons", {
    lessons: contents.map((content) => ({ title: `On ${content}`, description: "For such tasks.", content })),
  });

const PHASES = {
  judge: "Decide whether this attempt",
  lessons: "A lesson is read by",
  choice: "only one of them will be handed in",
  recheck: "Check your work once more",
  workLog: "Pause here.",
  conclude: "You have not given a verdict",
  mend: "The host audits",
  diagnose: "One last step",
  reconcile: "Now reread the notes",
  distil: "The task is over",
  repair: "The Verifier examined",
  evidence: "The Verifier could not establish",
  curriculum: "# Now\n",
  verifier: "# The task that was set",
  actor: "# Task\n",
};
const DEFAULTS = { verifier: passIf("true"), curriculum: [plan("stop")], workLog: [{ text: "My log." }] };

function situation({ system, tools, messages }) {
  const phaseOf = ({ role, text }) =>
    role === "user" && Object.keys(PHASES).find((name) => text.includes(PHASES[name]));
  const start = messages.findLastIndex(phaseOf);
  return {
    role:
      { done: "actor", verdict: "verifier", plan: "curriculum", judgement: "bank", lessons: "bank", choice: "bank" }[
        tools.at(-1)
      ] ?? "vision",
    phase: start < 0 ? "vision" : phaseOf(messages[start]),
    system,
    messages,
    opening: messages[0].text,
    request: messages[start]?.text,
    result: messages.findLast(({ role }) => role === "tool")?.text ?? "",
    step: messages.slice(start + 1).filter(({ role }) => role === "assistant").length,
    round: messages.filter((message) => phaseOf(message) === "curriculum").length,
  };
}

/**
 * A model server on loopback that speaks all three protocols. `script` has an entry for each phase of a role's work:
 * a list of replies, whose last one repeats. An entry or a reply may be a function of the situation.
 */
export async function scriptedModel(script, { windowTokens = Number.POSITIVE_INFINITY } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const raw = await text(request).catch(() => "");
    // A client that was killed may not have finished its request.
    if (!raw) return;
    const wire = request.url.includes("/messages") ? anthropic : request.url.includes("/responses") ? responses : chat;
    const seen = {
      ...situation(wire.read(JSON.parse(raw))),
      raw,
      headers: request.headers,
      tokens: Math.ceil(raw.length / 3.5),
    };
    const id = requests.push(seen);
    const evaluated = (value) => (typeof value === "function" ? value(seen) : value);
    let reply = failure(400, "This model's maximum context length was exceeded.");
    if (seen.tokens <= windowTokens) {
      const steps = [await evaluated(script[seen.phase] ?? DEFAULTS[seen.phase] ?? [done()])].flat();
      reply = await evaluated(steps[Math.min(seen.step, steps.length - 1)]);
    }
    const type = reply.status ? "application/json" : "text/event-stream";
    response.writeHead(reply.status ?? 200, { "content-type": type, ...reply.headers });
    const body = reply.body ?? wire.write({ text: "", calls: [], ...reply, id, inputTokens: seen.tokens });
    const sent = reply.edit?.(body) ?? body;
    // `after` is "stall" or "drop", for a response that never ends well.
    if (reply.after) response.write(sent, () => reply.after === "drop" && response.destroy());
    else response.end(sent);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    url,
    requests,
    /** Everything that a role was ever sent. */
    seenBy: (role) =>
      requests
        .filter((request) => request.role === role)
        .map(({ raw }) => raw)
        .join("\n"),
    in: (phase) => requests.filter((request) => request.phase === phase),
  };
}
