import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Secrets } from "../../audits/journal/secrets.ts";
import { parseTaught } from "../../memory-dir/taught.ts";
import { call, failure } from "../support/model.ts";
import { KEY, scripted } from "../support/rsi.ts";

// Rows in the shapes of interactive sessions. `test/adapters/agent-logs.test.ts` reads what the real programs write.
let rows = 0;
const claude = (type, content, more = {}) => ({
  type,
  uuid: `u${++rows}`,
  entrypoint: "cli",
  message: { content },
  ...more,
});
const codex = (type, words) => ({
  type: "event_msg",
  payload: { type: "item_completed", item: { type, id: `i${++rows}`, content: [{ text: words }] } },
});
const log = (...entries) =>
  entries.map((entry) => (typeof entry === "string" ? entry : JSON.stringify(entry))).join("\r\n");
const TOKEN = `ghp_${"a".repeat(36)}`;

const SESSION = [
  claude("user", "Add the export."),
  claude("assistant", [{ type: "tool_use", id: "1", name: "Bash", input: { command: "npm install left-pad" } }]),
  claude("user", [{ type: "tool_result", tool_use_id: "1", content: "private output" }]),
  claude("user", "A skill's body.", { isMeta: true }),
  claude("user", "A job ended.", { origin: { kind: "task-notification" }, promptSource: "system" }),
  claude("user", "A summary.", { isCompactSummary: true }),
  claude("user", "<command-name>/clear</command-name>"),
  claude("user", "[Request interrupted by user]", { interruptedByCancel: true }),
  { type: "new-kind-of-row", message: 3 },
  "null",
  claude("user", `No, we use pnpm. The token is ${TOKEN}, and the key ${KEY}.`),
  claude("user", [{ type: "text", text: "Thanks." }, { type: "image" }]),
  '{"type": "user", "mess',
];
const FILES = {
  "logs/claude/a.jsonl": `\ufeff${log(...SESSION)}`,
  "logs/claude/forked.jsonl": log(...SESSION),
  "logs/claude/a/subagents/agent-1.jsonl": log(
    claude("user", "Search.", { isSidechain: true }),
    claude("user", "Search more.", { isSidechain: true }),
  ),
  "logs/claude/headless.jsonl": log(
    claude("user", "Fix CI.", { entrypoint: "sdk-cli" }),
    claude("user", "Try again.", { entrypoint: "sdk-cli" }),
  ),
  "logs/claude/quiet.jsonl": log(claude("user", "One prompt alone.")),
  "logs/codex/rollout-1.jsonl": log(
    { type: "session_meta", payload: { source: "cli" } },
    codex("UserMessage", "Name the column."),
    codex("AgentMessage", "It is userId."),
    codex("UserMessage", "Columns are in snake case."),
  ),
  "logs/codex/rollout-2.jsonl": log(
    { type: "session_meta", payload: { thread_source: "subagent" } },
    codex("UserMessage", "Look."),
    codex("UserMessage", "Look again."),
  ),
};
const corrections = ({ request }) =>
  call("corrections", {
    corrections: [
      {
        followUp: 1,
        statement: request.includes('<follow-up number="1">\nNo, we') ? "Use pnpm." : "Name columns in snake case.",
      },
    ],
  });
const withLogs = (script) => scripted("bubblewrap", script, { files: FILES });
const TEACH = ["teach", "--logs", "logs", "--no-mend"];

test("a dry run shows what a person typed after a prompt, masked, and sends nothing", async () => {
  const { json, model } = await withLogs({});
  const said = async (...flags) =>
    (await json(...TEACH, "--dry-run", ...flags)).exchanges
      .map(({ prompt, followUps }) => [prompt, ...followUps])
      .sort();

  const typed = [
    ["Add the export.", "No, we use pnpm. The token is [masked], and the key [masked].", "Thanks."],
    ["Name the column.", "Columns are in snake case."],
  ];
  expect(await said()).toEqual(typed);
  expect(await said("--include-headless")).toEqual([typed[0], ["Fix CI.", "Try again."], typed[1]]);
  expect(model.requests).toEqual([]);
});

test("nothing is sent unasked, the person decides on each statement, and a second run adds nothing", async () => {
  const { start, json, git, model } = await withLogs({ corrections });
  const { exchanges } = await json(...TEACH, "--dry-run");
  async function answering(answers) {
    const child = start(...TEACH);
    child.stdin.end(answers);
    return (await Promise.all([text(child.stderr), text(child.stdout)])).join("");
  }

  expect(await answering("")).toMatch(/npm install left-pad.*nothing was sent/s);
  expect([await answering("n\n"), model.requests]).toEqual([expect.stringContaining("0 statements taught"), []]);
  expect(await answering("y\nn\n")).toContain("0 statements taught, 1 rejected, and 1 left");
  expect(await answering("y\n")).toContain("1 statement taught, 0 rejected.");

  expect(model.requests.map(({ opening }, index) => opening.includes(exchanges[index].sent))).toEqual([true, true]);
  expect(model.requests.filter(({ raw }) => /private output|ghp_a|key-of-the-host/.test(raw))).toEqual([]);
  const head = git("rev-parse", "main");
  expect(parseTaught(git("show", "main:notes/TAUGHT.md"))).toMatchObject([
    { context: expect.stringContaining("A model worded this") },
  ]);
  expect(Object.keys((await json("freeze", "v1")).sources.lines)).toEqual(["after-person"]);
  expect(await json(...TEACH, "--yes")).toMatchObject({ code: 0, exchanges: [], statements: [] });
  expect([git("rev-parse", "main"), model.requests.length]).toEqual([head, 2]);
});

test("a reading that a fault or a budget stops keeps what it has, and the next reads the rest", async () => {
  let isDown = true;
  const { json, model } = await withLogs({
    corrections: (seen) => (isDown ? failure(401, "Bad key.") : corrections(seen)),
  });
  expect([await json(...TEACH, "--yes"), model.requests.length]).toMatchObject([{ code: 1, statements: [] }, 1]);
  isDown = false;
  expect(await json(...TEACH, "--yes", "--max-calls", "1")).toMatchObject({ code: 1, statements: [{}] });
  expect(await json(...TEACH, "--yes")).toMatchObject({ code: 0, statements: [{}] });
});

test.for([
  "PGPASSWORD=hunter2 psql",
  "psql postgres://admin:hunter2@db/orders",
  "curl -H 'Authorization: Bearer hunter2'",
  'Write: {"content":"AWS_SECRET_ACCESS_KEY=hunter2\\n"}',
  '{\\"api_key\\": \\"hunter2\\"}',
  "mysql --password 'my hunter2'",
])("the credential in %s is masked", (line) => {
  expect(new Secrets().maskEagerly(line)).toMatch(/^(?!.*hunter2).*\[masked\]/);
});
