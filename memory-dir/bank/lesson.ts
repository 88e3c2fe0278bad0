import { decodeText } from "../../primitives/decoding.ts";
import { messageOf, requireKnownVersion, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { splitFrontMatter, withFrontMatter } from "../../primitives/front-matter.ts";
import { oneLine } from "../../primitives/text.ts";

const LESSON_FORMAT = 1;

export const MAX_LESSON_KB = 256;
/** The middle of a longer task is left out of its lessons. */
export const MAX_QUERY_LENGTH = 32_000;
/** How much of a task's text counts for ranking. Embedders read little more. */
const RANKED_QUERY_LENGTH = 2000;
export const RANKED_LENGTH = 6000;

/** `unknown` comes only from an import. */
export type LessonOutcome = "success" | "failure" | "unknown";

export interface Advice {
  title: string;
  /** One sentence on when it applies. */
  description: string;
  content: string;
}

/** The task and the trajectory that a lesson was drawn from. */
export interface Source {
  task: string;
  /** The task's text. */
  query: string;
  /** `RUN/EPISODE`, or the id under which a trajectory was recorded. */
  trajectory: string;
  outcome: LessonOutcome;
  /** Of a task that rsi ran. */
  digest?: string;
  /** ReasoningBank's `template_id`. */
  template?: string | number;
}

export interface Lesson extends Advice, Source {
  id: string;
  namespace: string;
  /** How sure the judge was of the outcome, from 0 to 1. */
  confidence: number;
  created: string;
  /** Its place among the lessons of its trajectory, from 1. */
  number: number;
  /** Set if rules wrote it, and no model or person. */
  byRules?: true;
  /** What an imported record said before its first item. No agent is shown it. */
  preamble?: string;
  /** The sources of the lessons that consolidation folded into it. */
  also?: Source[];
  /** The lessons that say the opposite. While there are any, it is withheld. */
  contradicts?: string[];
  /** Those that seemed to, until a person kept both. */
  compatible?: string[];
  /** Those that a person deleted in its favour. An import does not bring them back. */
  overrules?: string[];
}

/** What is to become of each lesson, by its path below `bank/`. Null deletes it. */
export type LessonEdits = Map<string, Lesson | null>;

export function requireNamespace(namespace: string): string {
  if (/^[A-Za-z0-9][\w.:-]{0,63}$/.test(namespace) && !/\.\.|\.$/.test(namespace)) return namespace;
  throw new UserError(`"${oneLine(`${namespace}`, 80)}" cannot name a namespace.`, {
    fix: "Use up to 64 letters, digits, dots, colons, hyphens and underscores, such as team:reviewer.",
  });
}

/** Below `bank/`. Windows allows no colon in a name. */
export function folderOf(namespace: string): string {
  return encodeURIComponent(namespace);
}

/** Below `bank/`. The shards keep each of git's trees small. */
export function pathOf({ namespace, id }: Pick<Lesson, "namespace" | "id">): string {
  return `${folderOf(namespace)}/${id.slice(0, 2)}/${id}.md`;
}

/** The id depends on the advice and its source, so that recording the same thing twice adds nothing. */
export function newLesson(draft: Omit<Lesson, "id">): Lesson {
  const { task, query, trajectory, outcome, title, description } = draft;
  const content = draft.content.replace(/\r\n?/g, "\n").trim();
  const id = sha256(JSON.stringify([task, query, trajectory, outcome, title, description, content])).slice(0, 16);
  return { id, ...draft, content };
}

export function adding(lessons: readonly Lesson[]): LessonEdits {
  return new Map(lessons.map((lesson) => [pathOf(lesson), lesson]));
}

export function sourcesOf({ task, query, trajectory, outcome, digest, template, also = [] }: Lesson): Source[] {
  return [{ task, query, trajectory, outcome, digest, template }, ...also];
}

export function isWithheld({ contradicts = [] }: Lesson): boolean {
  return contradicts.length > 0;
}

export function adviceText({ title, description, content }: Advice): string {
  return [title, description, content].filter(Boolean).join("\n");
}

/** What a new task is compared with: the tasks that the lesson came from, and the lesson itself. */
export function rankedText(lesson: Lesson): string {
  const queries = new Set(sourcesOf(lesson).map(({ query }) => query.slice(0, RANKED_QUERY_LENGTH)));
  const [first = "", ...others] = queries;
  return [first, adviceText(lesson), ...others].join("\n").slice(0, RANKED_LENGTH);
}

/** YAML front matter with one value to a line, and then the content. */
export function formatLesson({ id: _id, namespace: _namespace, content, title, description, ...rest }: Lesson): Buffer {
  const fields = Object.entries({ version: LESSON_FORMAT, title, description, ...rest }).filter(
    ([, value]) => !Array.isArray(value) || value.length > 0,
  );
  return Buffer.from(withFrontMatter(Object.fromEntries(fields), `${content}\n`, { flowLevel: 1 }));
}

/** Release 0.1.0 took a text without quotes to the end of its line, with any `: ` or `#` in it. Histories keep such lessons for good. */
function quoteBareTexts(yaml: string): string {
  const bareText = /(?<=(?:^|\n)(?:title|description|task|query): *)(?![ "']|[>|][-+]?\n)[^\n]+(?=\n\S|$)/g;
  return yaml.replace(bareText, (text) => JSON.stringify(text.trim()));
}

/** A person may have written or edited the file, so all but the version may be missing, and quotes too. */
export function parseLesson(path: string, bytes: Buffer): Lesson {
  const broken = (fault: string): UserError =>
    new UserError(`The lesson bank:${path} ${fault}.`, {
      fix: "Undo its commit with `rsi audit revert`, or mend it in a clone of the memory. docs/reasoning-bank.md has the format.",
    });
  const [, folder = "", shard, id = ""] = /^([^/]+)\/([^/]+)\/([^/]+)\.md$/.exec(path) ?? [];
  if (shard !== id.slice(0, 2)) throw broken("is not in the folder named by the first two characters of its name");
  if (bytes.length > MAX_LESSON_KB << 10) throw broken(`is larger than ${MAX_LESSON_KB} KB`);
  let fields: Map<string, unknown>;
  let content: string;
  try {
    const { data, body } = splitFrontMatter(decodeText(bytes), quoteBareTexts);
    [fields, content] = [new Map(Object.entries(data).filter(([, value]) => value !== null)), body];
  } catch (error) {
    throw broken(`is not text that starts with YAML front matter (${messageOf(error).split("\n")[0]})`);
  }
  requireKnownVersion(`The lesson bank:${path}`, fields.get("version"), LESSON_FORMAT);
  const text = (key: string): string => `${fields.get(key) ?? ""}`;
  const list = <Item>(key: string): Item[] | undefined =>
    fields.get(key) === undefined ? undefined : ([fields.get(key)].flat() as Item[]);
  const also = list<Source>("also");
  if (also?.some((source) => typeof source?.query !== "string")) throw broken("has a source in `also` with no query");
  return {
    id,
    namespace: folder.replaceAll("%3A", ":"),
    title: text("title"),
    description: text("description"),
    content: content.trim(),
    task: text("task"),
    query: text("query"),
    trajectory: text("trajectory"),
    outcome: (["success", "failure"] as const).find((outcome) => outcome === text("outcome")) ?? "unknown",
    confidence: Number(fields.get("confidence") ?? 1) || 0,
    created: text("created"),
    number: Number(fields.get("number")) || 1,
    digest: text("digest") || undefined,
    preamble: text("preamble") || undefined,
    template: fields.get("template") as Source["template"],
    byRules: fields.get("byRules") === true || undefined,
    also,
    contradicts: list("contradicts"),
    compatible: list("compatible"),
    overrules: list("overrules"),
  };
}
