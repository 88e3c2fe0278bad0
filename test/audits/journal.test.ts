import { appendFileSync, chmodSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Journal, readJournal } from "../../audits/journal/journal.ts";
import { Secrets } from "../../audits/journal/secrets.ts";
import { onOneBackend } from "../support/backends.ts";
import { folderWith, write } from "../support/folders.ts";
import { bash, done, plan, practise } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

async function messagesIn(path) {
  const messages = [];
  for await (const { message } of readJournal(path)) messages.push(message);
  return messages;
}

test("any text is read back as it was written, whatever else might end a line", async () => {
  const folder = folderWith();
  const unit = fc.constantFrom("a", "1", "\n", "\r", "\v", "\f", "\x85", "\u2028", "\u2029", "é", "😀");
  const samples = fc.sample(fc.array(fc.string({ unit })), { seed: 1, numRuns: 50 });

  for (const [index, messages] of [...samples, ["é\u2028".repeat(100_000)]].entries()) {
    const path = join(folder, `${index}.jsonl`);
    const journal = new Journal(path, new Secrets());
    for (const message of messages) journal.append({ type: "run.warned", message });
    expect(await messagesIn(path)).toEqual(messages);
  }
});

test("a torn line is skipped, and the next one is whole", async () => {
  const path = join(folderWith(), "journal.jsonl");
  new Journal(path, new Secrets()).append({ type: "run.warned", message: "before" });
  appendFileSync(path, '{"type":"run.war');
  new Journal(path, new Secrets()).append({ type: "run.warned", message: "after" });

  expect(await messagesIn(path)).toEqual(["before", "after"]);
});

test("the state is its owner's alone, and a folder that was left open is closed", async () => {
  const { folder, rsi } = workspaceWith({ "notes/a.md": "A." });
  const modeOf = (path) => statSync(join(folder, path)).mode & 0o777;

  await rsi("memory", "import", "notes");
  expect([modeOf(".rsi"), modeOf(".rsi/journal.jsonl")]).toEqual([0o700, 0o600]);

  chmodSync(join(folder, ".rsi"), 0o755);
  await rsi("runs");
  expect(modeOf(".rsi")).toBe(0o700);
});

onOneBackend((sandbox) => {
  test("a run whose goal and output hold U+2028 resumes, and its secret stays masked in later runs", async () => {
    const script = {
      curriculum: ({ round }) => (round > 1 ? plan("stop") : practise({ one: "Print it." })),
      actor: [bash("printf 'a\\342\\200\\2501\\342\\200\\250b'; echo made-up-$((6 * 7))-token"), done()],
    };
    const { json, folder, model } = await scripted(sandbox, script, { variables: { TOKEN: "made-up-42-token" } });
    const flags = ["--goal", "Learn\u2028this.", "--secret", "TOKEN", "--max-calls", "3"];

    expect(await json("explore", "--broad", ...flags)).toMatchObject({ status: "budget" });
    expect(await json("resume", "--max-calls", "100")).toMatchObject({ episodes: [{ commit: expect.any(String) }] });
    write(folder, task("t", "Print it again."));
    await json("run", "--tasks", "t", "--no-verifier");

    expect(model.in("actor").at(-1).result).toContain("[masked]");
    const { runs } = await json("runs");
    expect(runs[0].usage.calls + runs[1].usage.calls).toBe(model.requests.length);
  });
});
