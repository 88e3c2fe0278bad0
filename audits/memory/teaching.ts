import { partition } from "es-toolkit/array";
import pRetry from "p-retry";
import { pathOf } from "../../memory-dir/bank/lesson.ts";
import { lessonsAt } from "../../memory-dir/bank/tree.ts";
import { formatExposure } from "../../memory-dir/snapshots.ts";
import { WriteConflict } from "../../memory-dir/store.ts";
import { addStatement, parseTaught, type Statement, TAUGHT } from "../../memory-dir/taught.ts";
import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { abridge, oneLine } from "../../primitives/text.ts";
import { asEntries } from "../../sandbox/files/archive.ts";
import { isLearningRun, type RunStart } from "../journal/events.ts";
import { Journal, readStart } from "../journal/journal.ts";
import { readQuestions } from "../journal/questions.ts";
import { type EpisodeState, RunState } from "../journal/run-state.ts";
import { claim } from "../workspace/claims.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { commitAttested } from "./attested-commit.ts";
import { type Person, requireClean } from "./edits.ts";

const MAX_STATEMENT_KB = 8;
/** Every attempt is shown the whole file. */
const MAX_TAUGHT_KB = 128;
const WRITE_TRIES = 5;

/** What a person says: a rule, an answer to a question, or a verdict on an episode given as `RUN/ID`. */
export type Teaching = Pick<Statement, "text" | "question" | "episode" | "verdict" | "context" | "isReworded">;

/** Commits a person's words. It needs no model, and works beside a running exploration. `commit` is null if they are there already. */
export async function teach(
  workspace: Workspace,
  person: Person,
  teaching: Teaching,
): Promise<{ commit: string | null; statement: Statement }> {
  const text = teaching.text.replace(/\r\n/g, "\n").trim();
  if (!text || Buffer.byteLength(text) > MAX_STATEMENT_KB << 10) {
    throw new UserError(text ? `The statement is longer than ${MAX_STATEMENT_KB} KB.` : "The statement is empty.", {
      fix: "Say one thing in a few sentences. `rsi memory import` takes whole documents.",
    });
  }
  const { fields, about } = await referentOf(workspace, teaching);
  const id = sha256(JSON.stringify([text, fields.question, fields.episode, fields.verdict])).slice(0, 8);
  const statement = { id, by: person.name, date: new Date().toISOString().slice(0, 10), text, ...fields };
  statement.context &&= person.secrets.mask(statement.context);
  requireClean(
    asEntries([{ path: "The statement", content: Buffer.from(text), executable: false }]),
    person.secrets,
    "It",
  );
  const memory = await workspace.createMemory();
  using _claim = claim(workspace, { activity: "a teaching" });

  async function commit(): Promise<string | null> {
    const base = await memory.head();
    const [[before], others] = partition(await memory.notes(base), ({ path }) => path === TAUGHT);
    if (parseTaught(`${before?.content ?? ""}`).some((one) => one.id === id)) return null;
    const content = Buffer.from(addStatement(`${before?.content ?? ""}`, statement));
    if (content.length > MAX_TAUGHT_KB << 10)
      throw new UserError(`${TAUGHT} would be larger than ${MAX_TAUGHT_KB} KB.`, {
        fix: "Take back what no longer holds, with `rsi audit revert`.",
      });
    const { files } = requireClean(
      asEntries([...others, { path: TAUGHT, content, executable: false }]),
      person.secrets,
      "The statement",
    );
    // Lessons that were drawn from the overruled verdict go with it.
    const isOverruled = fields.verdict && fields.verdict !== about?.verdict;
    const lessons = isOverruled
      ? (await lessonsAt(memory, base)).filter(({ trajectory }) => trajectory === fields.episode)
      : [];
    const trailers = {
      Person: person.name,
      Code: person.code ?? [],
      Judge: "person",
      Statement: id,
      Worded: fields.isReworded ? "by a model" : [],
      Question: fields.question ?? [],
      Overrules: fields.episode ?? [],
      // The question may quote its task.
      Exposed: about ? formatExposure({ task: about.task, digest: about.digest, through: "exploration" }) : [],
    };
    const message = { subject: `Teach: ${oneLine(text, 70)}`, trailers };
    const bank = new Map(lessons.map((lesson) => [pathOf(lesson), null]));
    return commitAttested(memory, new Journal(workspace.ledger, person.secrets), null, { base, files, bank, message });
  }
  const shouldRetry = ({ error }: { error: Error }): boolean => error instanceof WriteConflict;
  return { commit: await pRetry(commit, { retries: WRITE_TRIES - 1, minTimeout: 0, shouldRetry }), statement };
}

/** The question or the episode that a teaching replies to. */
async function referentOf(
  workspace: Workspace,
  { question, episode, verdict, context, isReworded }: Teaching,
): Promise<{ fields: Omit<Teaching, "text">; about?: EpisodeState }> {
  if (question !== undefined && episode !== undefined)
    throw new UserError("A statement answers a question or overrules a verdict, and not both.", {
      fix: "Keep one of --question and --episode.",
    });
  if ((episode === undefined) !== (verdict === undefined))
    throw new UserError("--episode and --verdict go together.", {
      fix: "Give both, as in --episode RUN/ID --verdict fail.",
    });
  if (question !== undefined) {
    const [found, other] = (await readQuestions(workspace)).find(question);
    if (!found || other)
      throw new UserError(found ? `"${question}" fits several questions.` : `There is no question "${question}".`, {
        fix: "`rsi questions` lists their ids.",
      });
    const about =
      (await readStart(workspace.journalOf(found.run)))?.kind === "teach"
        ? undefined
        : await practiceEpisode(workspace, `${found.run}/${found.episode}`);
    return { fields: { question: found.id, context: `The question: ${found.text}` }, about };
  }
  if (episode === undefined) return { fields: { context, isReworded } };
  const about = await practiceEpisode(workspace, episode);
  if (!about.ending)
    throw new UserError(`The episode ${episode} has no finished attempt to judge.`, {
      fix: `Choose another from \`rsi runs ${about.run}\`.`,
    });
  const judged = `An attempt at this task was judged ${about.verdict ?? "by nobody"}, and the person rules it a ${verdict}: ${abridge(about.instruction, 600)}`;
  return { fields: { episode: `${about.run}/${about.id}`, verdict, context: judged }, about };
}

/** The episode that `RUN/ID` names. One of an evaluation is refused, since nothing from there may reach a role. */
export async function practiceEpisode(
  workspace: Workspace,
  name: string,
): Promise<EpisodeState & { run: string; start: RunStart }> {
  const [, part, id = ""] = /^([^/]+)\/(.+)$/s.exec(name) ?? [];
  if (!part)
    throw new UserError(`"${name}" names no episode.`, {
      fix: "Write it as RUN/ID, such as last/import-orders. `rsi runs RUN` lists the ids.",
    });
  // The run that mends the notes after one overruled verdict is not meant by `last` in the next.
  const run = part === "last" ? await lastRunOfAttempts(workspace) : workspace.findRun(part);
  const { start, episodes } = await RunState.read(workspace.journalOf(run));
  const episode = episodes.get(id);
  if (!start || !episode)
    throw new UserError(`The run ${run} has no episode "${id}".`, { fix: `\`rsi runs ${run}\` lists them.` });
  if (!isLearningRun(start))
    throw new UserError(`The run ${run} measured the memory, and nothing from a measurement may reach the notes.`, {
      fix: "State the rule by itself, without --episode.",
    });
  return { ...episode, run, start };
}

async function lastRunOfAttempts(workspace: Workspace): Promise<string> {
  for (const run of workspace.runs().reverse())
    if ((await readStart(workspace.journalOf(run)))?.kind !== "teach") return run;
  return workspace.findRun("last");
}
