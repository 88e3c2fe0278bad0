import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { Prompts } from "../../roles/prompts.ts";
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

/** The prompt that begins each phase. A message that holds several counts as the first of them. */
const PROMPTS = {
  judge: "bank-judge",
  lessons: "bank-lessons",
  choice: "bank-choice",
  retract: "bank-retract",
  corrections: "logs-corrections",
  request: "request-change",
  recheck: "actor-recheck",
  workLog: "work-log",
  conclude: "verifier-conclude",
  mend: "mend",
  diagnose: "diagnose",
  reconcile: "reconcile",
  distil: "distil",
  teach: "teach",
  repair: "actor-repair",
  evidence: "actor-evidence",
  curriculum: "curriculum-plan",
  verifier: "verifier-task",
  actor: "actor-task",
};

/** The replies of a phase that a script leaves out. Any other phase has to be scripted. */
const DEFAULTS = {
  ...Object.fromEntries(
    ["actor", "recheck", "repair", "evidence", "distil", "teach", "reconcile", "diagnose", "mend"].map((phase) => [
      phase,
      [done()],
    ]),
  ),
  verifier: passIf("true"),
  curriculum: [plan("stop")],
  workLog: [{ text: "My log." }],
};

const { texts } = new Prompts();

/** Whether a message has the whole of a prompt, whatever its file says today and whatever was filled in. */
const holds = (message, prompt) =>
  texts[prompt].split(/\{\{.*?\}\}|\n\n/).every((piece) => message.includes(piece.trim()));

function situation({ system, tools, messages }) {
  const phaseOf = ({ role, text }) =>
    role === "user" && Object.keys(PROMPTS).find((phase) => holds(text, PROMPTS[phase]));
  const start = messages.findLastIndex(phaseOf);
  return {
    role:
      {
        done: "actor",
        verdict: "verifier",
        plan: "curriculum",
        judgement: "bank",
        lessons: "bank",
        choice: "bank",
        disagreements: "bank",
        corrections: "bank",
        request: "bank",
      }[tools.at(-1)] ?? "vision",
    phase: start < 0 ? (holds(system, "describe-image") ? "vision" : "unprompted") : phaseOf(messages[start]),
    system,
    messages,
    opening: messages[0].text,
    request: messages[start]?.text,
    result: messages.findLast(({ role }) => role === "tool")?.text ?? "",
    step: messages.slice(start + 1).filter(({ role }) => role === "assistant").length,
    round: messages.filter((message) => phaseOf(message) === "curriculum").length,
  };
}

/** Every request of an outside agent has the phase `agent`. Its step is the number of tool results in it. */
function agentSituation(body) {
  const items = [body.messages ?? body.input].flat().flatMap((item) => [item, ...[item.content].flat()]);
  const results = items.filter((item) => item?.role === "tool" || /^tool_result$|_output$/.test(item?.type));
  const last = results.at(-1);
  return {
    role: "agent",
    phase: "agent",
    body,
    step: results.length,
    result: JSON.stringify(last?.content ?? last?.output ?? ""),
  };
}

/** A step in which Claude Code or Codex runs a command, with whichever tool it offers for that. */
export const agentShell = (command) => (seen) => {
  const code = typeof command === "function" ? command(seen) : command;
  if (seen.body.messages) return call("Bash", { command: code });
  if (seen.body.tools) return call("exec_command", { cmd: code });
  const input = `text(await tools.exec_command(${JSON.stringify({ cmd: code })}));`;
  return { calls: [{ name: "exec", namespace: "functions", input }] };
};

/**
 * A model server on loopback that speaks all three protocols. `script` has an entry for each phase of a role's work:
 * a list of replies, whose last one repeats. An entry or a reply may be a function of the situation. A request
 * that holds no built-in prompt has the phase `unprompted`. One that the script does not cover stops the run and fails the test.
 */
export async function scriptedModel(script, { windowTokens = Number.POSITIVE_INFINITY } = {}) {
  const requests = [];
  const lost = [];
  const server = createServer(async (request, response) => {
    const raw = await text(request).catch(() => "");
    // A client that was killed may not have finished its request.
    if (!raw) return;
    const wire = request.url.includes("/messages") ? anthropic : request.url.includes("/responses") ? responses : chat;
    const isBuiltIn = /^(Anthropic|OpenAI)\/JS/.test(request.headers["user-agent"]);
    const seen = {
      path: request.url,
      ...(isBuiltIn ? situation(wire.read(JSON.parse(raw))) : agentSituation(JSON.parse(raw))),
      raw,
      headers: request.headers,
      tokens: Math.ceil(raw.length / 3.5),
    };
    const id = requests.push(seen);
    const evaluated = (value) => (typeof value === "function" ? value(seen) : value);
    let reply = failure(400, "This model's maximum context length was exceeded.");
    const entry = script[seen.phase] ?? DEFAULTS[seen.phase];
    if (!entry) {
      lost.push(`The script has no phase "${seen.phase}", for: ${(seen.request ?? seen.opening).slice(0, 200)}`);
      reply = failure(401, `The scripted model is lost. ${lost.at(-1)}`);
    } else if (seen.tokens <= windowTokens) {
      const steps = [await evaluated(entry)].flat();
      reply = await evaluated(steps[Math.min(seen.step, steps.length - 1)]);
    }
    const type = reply.status ? "application/json" : "text/event-stream";
    response.writeHead(reply.status ?? 200, { "content-type": type, ...reply.headers });
    const body = reply.body ?? wire.write({ text: "", calls: [], ...reply, id, inputTokens: seen.tokens });
    const sent = reply.edit?.(body) ?? body;
    // `after` is "stall" or "drop", for a response that never ends well.
    if (reply.after) response.write(sent, () => reply.after === "drop" && response.destroy());
    else if (reply.endsAfter) {
      const half = sent.indexOf("\n\n") + 2;
      response.write(sent.slice(0, half), () => reply.endsAfter.then(() => response.end(sent.slice(half))));
    } else response.end(sent);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
    if (lost.length > 0) throw new Error(`The scripted model was lost. ${lost[0]}`);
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
