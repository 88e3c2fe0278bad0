import { jsonRecords, readText, toText } from "../../adapters/input-files.ts";
import { readTurns, type Turn } from "../../adapters/logs/turns.ts";
import { describeUsage } from "../../audits/evaluation/wording.ts";
import { keepTrajectory, type Trajectory } from "../../audits/journal/trajectory.ts";
import { describeAction, describeCounts } from "../../memory-dir/bank/consolidation.ts";
import { isWithheld, pathOf } from "../../memory-dir/bank/lesson.ts";
import { namespacesAt } from "../../memory-dir/bank/tree.ts";
import { UserError } from "../../primitives/errors.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import { describeLessons } from "../../roles/bank/briefs.ts";
import { recordExport, writeNewFile } from "../output/destinations.ts";
import { indent, inertJson, paint, present, remark, table } from "../output/terminal.ts";
import { type BankFlags, openBank, readTaught } from "../wiring/open-bank.ts";

const MAX_INPUT_MB = 400;

/** Of a file, or of standard input. */
async function textOf(file: string | undefined, what: string): Promise<{ text: string; name: string }> {
  if (file !== undefined && file !== "-") return { text: readText(file, MAX_INPUT_MB), name: file };
  if (process.stdin.isTTY)
    throw new UserError(`No ${what} is given.`, { fix: "Pass it as an argument, or pipe it in." });
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    if (bytes > MAX_INPUT_MB << 20)
      throw new UserError(`Standard input is larger than ${MAX_INPUT_MB} MB.`, { fix: "Split it." });
    chunks.push(chunk);
  }
  return { text: toText(Buffer.concat(chunks), "Standard input"), name: "standard input" };
}

async function trajectoriesIn(file: string | undefined): Promise<{ place: string; value: unknown }[]> {
  const { text, name } = await textOf(file, "trajectory");
  const given = jsonRecords(text, name);
  if (given.length > 0) return given;
  throw new UserError(`There is no trajectory in ${name}.`, {
    fix: "Give one JSON object, a list of them, or JSON Lines.",
  });
}

/** None if that turn called no tool. */
async function lastTurnIn(log: string): Promise<{ place: string; value: Trajectory }[]> {
  let last: Turn | undefined;
  for await (const turn of readTurns(log)) last = turn;
  return last?.steps.length ? [{ place: log, value: { input: last.prompt, actions: last.steps } }] : [];
}

export async function record(file: string | undefined, flags: BankFlags & { log?: string }): Promise<void> {
  if (flags.log && file)
    throw new UserError("Both a file of trajectories and --log are given.", { fix: "Keep one of them." });
  const { bank, secrets } = await openBank(flags);
  const given = await (flags.log ? lastTurnIn(flags.log) : trajectoriesIn(file));
  for (const { value, place } of given) keepTrajectory(value as Trajectory, secrets, place);
  const result = await bank.record(given.map(({ value }) => value as Trajectory));
  present(flags, { namespace: bank.namespace, ...result, usage: bank.usage }, () =>
    [
      ...result.trajectories.flatMap(({ id, judgement: { outcome, score, judge }, lessons }) => [
        oneLine(`${id}: ${outcome} (score ${score.toFixed(2)}, judge: ${judge}), ${count(lessons.length, "lesson")}`),
        ...lessons.map((lesson) => `  ${lesson.id}  ${oneLine(lesson.title)}`),
      ]),
      `${describeAdded(result)}${bank.usage.calls > 0 ? ` ${describeUsage(bank.usage)}.` : ""}`,
    ].join("\n"),
  );
}

function describeAdded({ added, commit }: { added: number; commit: string | null }): string {
  return commit ? `Added ${count(added, "lesson")} as the commit ${short(commit)}.` : "There was nothing new to add.";
}

export async function search(words: string[], flags: BankFlags): Promise<void> {
  const { bank, workspace } = await openBank(flags);
  const query = words.length > 0 && `${words}` !== "-" ? words.join(" ") : (await textOf(undefined, "task")).text;
  if (!query.trim())
    throw new UserError("The task to search for is empty.", {
      fix: 'Give it, as in `rsi bank search "import the orders"`.',
    });
  const hits = await bank.retrieveByContent(query);
  const { namespace, ranking } = bank;
  const { taught, prompt: statements } = await readTaught(workspace, flags.frozen);
  const prompt = [statements, describeLessons(hits.map(({ memory }) => memory))].filter(Boolean).join("\n\n");
  present(flags, { namespace, ranking, taught, hits, prompt }, () =>
    [
      ...hits.map(({ memory: { id, title, description, content, outcome, task }, relevanceScore }) =>
        [
          paint("bold", oneLine(title)),
          paint("dim", oneLine(`${id}, relevance ${relevanceScore.toFixed(2)}, from ${task} (${outcome})`)),
          indent(`${description}\n${content}`, 2),
        ].join("\n"),
      ),
      oneLine(`${count(hits.length, "lesson")} from ${namespace}. Ranking: ${ranking}.`),
    ].join("\n\n"),
  );
}

export async function list(flags: BankFlags & { withheld?: boolean }): Promise<void> {
  const { bank, workspace } = await openBank(flags);
  const lessons = (await bank.list()).filter((lesson) => !flags.withheld || isWithheld(lesson));
  const memory = await workspace.findMemory();
  const namespaces = memory
    ? await namespacesAt(memory, await memory.resolve(flags.frozen && `refs/tags/${flags.frozen}`))
    : [];
  const others = namespaces.filter((name) => name !== bank.namespace);
  const rows = lessons.map(({ id, outcome, task, title, contradicts = [] }) => [
    id,
    outcome,
    oneLine(task, 30),
    oneLine(title, 70),
    contradicts.length > 0 ? `withheld: contradicts ${contradicts.join(", ")}` : "",
  ]);
  const described = lessons.map((lesson) => ({
    ...lesson,
    path: `bank:${pathOf(lesson)}`,
    withheld: isWithheld(lesson),
  }));
  present(
    flags,
    { namespace: bank.namespace, namespaces, lessons: described },
    () =>
      [
        ...(rows.length > 0 ? [table([["id", "outcome", "task", "title", ""], ...rows])] : []),
        oneLine(
          `${count(lessons.length, flags.withheld ? "withheld lesson" : "lesson")} in ${bank.namespace}.${others.length > 0 ? ` Other namespaces: ${others.join(", ")}.` : ""}`,
        ),
      ].join("\n"),
    { paged: true },
  );
}

export async function consolidate(flags: BankFlags): Promise<void> {
  const { bank } = await openBank(flags);
  const { dryRun = false } = flags;
  const result = await bank.consolidate({ dryRun });
  const { actions, before, after, withheld, commit } = result;
  present(
    flags,
    { namespace: bank.namespace, ranking: bank.ranking, dryRun, ...result },
    () =>
      [
        ...actions.map(describeAction),
        oneLine(`${describeCounts(actions)} ${after} of ${count(before, "lesson")} stay. Ranking: ${bank.ranking}.`),
        ...(withheld > 0 ? [`Withheld until \`rsi bank settle ID\`: ${count(withheld, "lesson")}.`] : []),
        commit
          ? `Review it with \`rsi audit show ${short(commit)}\`.`
          : `Nothing was changed${dryRun ? ", since this is a dry run" : ""}.`,
      ].join("\n"),
    { paged: true },
  );
}

export async function settle(ids: string[], flags: BankFlags): Promise<void> {
  const result = await (await openBank(flags)).bank.settle(ids);
  present(
    flags,
    result,
    () =>
      `Kept ${count(ids.length, "lesson")} and deleted ${result.removed.length}, as the commit ${short(result.commit)}.`,
  );
}

export async function importFile(file: string, flags: BankFlags): Promise<void> {
  const { bank } = await openBank(flags);
  const { text, name } = await textOf(file, "file");
  const result = await bank.importJsonLines(text, name);
  present(
    flags,
    { namespace: bank.namespace, ...result },
    () => `Read ${count(result.lessons, "lesson")} in ${count(result.records, "record")}. ${describeAdded(result)}`,
  );
}

export async function exportFile(file: string | undefined, flags: BankFlags): Promise<void> {
  const { bank, workspace } = await openBank(flags);
  const text = await bank.exportJsonLines();
  const records = text.split("\n").slice(0, -1);
  const withheld = (await bank.list()).filter(isWithheld).length;
  if (withheld > 0)
    remark(`Left out, since they contradict each other and have not been settled: ${count(withheld, "lesson")}.`);
  if (file === undefined || file === "-")
    return present(flags, { records: records.map((line) => JSON.parse(line)) }, () =>
      records.map(inertJson).join("\n"),
    );
  await writeNewFile(file, text);
  recordExport(workspace, file);
  present(flags, { file, records: records.length, withheld }, () =>
    oneLine(`Wrote ${count(records.length, "record")} to ${file}.`),
  );
}
