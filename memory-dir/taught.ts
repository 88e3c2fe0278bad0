import { requireKnownVersion, UserError } from "../primitives/errors.ts";
import { parseJson } from "../primitives/json.ts";
import { oneLine } from "../primitives/text.ts";
/** The note that holds people's own words. Only a person's command changes it. */
export const TAUGHT = "TAUGHT.md";

const TAUGHT_FORMAT = 1;
const HEADING =
  "# What people have taught\n\nThese come from people, in their own words unless an entry says otherwise, and they beat every other note. `rsi teach` adds to them, and no episode can change them.\n";
const MARK = "<!-- rsi-taught ";

export interface Statement {
  id: string;
  by: string;
  date: string;
  /** The person's words, unchanged, unless `isReworded` says that a model wrote it from their words in `context`. */
  text: string;
  isReworded?: boolean;
  /** What they reply to, such as the question. */
  context?: string;
  /** The id of the question that it answers. */
  question?: string;
  /** The episode whose verdict it overrules, as `RUN/ID`, and the verdict that the person gave. */
  episode?: string;
  verdict?: "pass" | "fail";
}

/** The file's text before its first statement, and then that of each statement. */
function split(file: string): { preamble: string; entries: string[] } {
  const [preamble = "", ...entries] = `\n${file.replaceAll("\r\n", "\n")}`.split(`\n${MARK}`);
  return { preamble: preamble.slice(1), entries: entries.map((entry) => `${MARK}${entry.trimEnd()}\n`) };
}

function join(preamble: string, entries: readonly string[]): string {
  return [preamble || HEADING, ...entries].join("\n");
}

/** A comment for the program, a heading, the context as a quotation, an empty line, and the words. */
function formatEntry({ text, context, ...fields }: Statement): string {
  const json = JSON.stringify({ version: TAUGHT_FORMAT, ...fields }).replaceAll(">", "\\u003e");
  const quoted = context
    ? `${context
        .replace(/\r\n?/g, "\n")
        .split("\n")
        .map((line) => `> ${line}`.trimEnd())
        .join("\n")}\n`
    : "";
  return `${MARK}${json} -->\n## ${oneLine(fields.by)}, ${fields.date}\n${quoted}\n${text}\n`;
}

function parseEntry(entry: string): Statement {
  const [, json = "", quoted = "", text = ""] =
    /^<!-- rsi-taught ([^\n]*) -->\n(?:## [^\n]*\n)?((?:>[^\n]*\n)*)\n?(.*)$/s.exec(entry) ?? [];
  const { version, ...fields } = (parseJson(json) ?? {}) as Statement & { version?: unknown };
  if (typeof fields.id !== "string")
    throw new UserError(`${TAUGHT} has a damaged line: ${oneLine(entry, 100)}`, {
      fix: "Undo the commit that damaged it, with `rsi audit revert`.",
    });
  requireKnownVersion(TAUGHT, version, TAUGHT_FORMAT);
  return { ...fields, text: text.trimEnd(), context: quoted.replace(/(?<=^|\n)> ?/g, "").trimEnd() || undefined };
}

/** Oldest first. */
export function parseTaught(file: string): Statement[] {
  return split(file).entries.map(parseEntry);
}

/** Adds a statement. An earlier answer to the same question, or an earlier verdict on the same episode, makes way for it. */
export function addStatement(file: string, statement: Statement): string {
  if (`\n${statement.text}`.includes(`\n${MARK}`))
    throw new UserError(`A line of the statement starts with "${MARK.trim()}", which marks the entries of ${TAUGHT}.`, {
      fix: "Reword that line.",
    });
  const { preamble, entries } = split(file);
  const isReplaced = ({ question, episode }: Statement): boolean =>
    Boolean((question && question === statement.question) || (episode && episode === statement.episode));
  return join(preamble, [...entries.filter((entry) => !isReplaced(parseEntry(entry))), formatEntry(statement)]);
}

/**
 * Takes back what one commit did to the file, statement by statement. A merge by lines would fail, since statements
 * stand next to each other. The result is empty if nothing is left.
 */
export function undoStatements(files: { before: string; after: string; present: string }): string {
  const [before, after, present] = [split(files.before), split(files.after), split(files.present)];
  const kept = present.entries.filter((entry) => before.entries.includes(entry) || !after.entries.includes(entry));
  const restored = before.entries.filter((entry) => !after.entries.includes(entry) && !kept.includes(entry));
  const preamble = present.preamble === after.preamble ? before.preamble : present.preamble;
  return kept.length + restored.length === 0 && [HEADING, ""].includes(preamble)
    ? ""
    : join(preamble, [...restored, ...kept]);
}
