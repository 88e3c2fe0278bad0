import { groupBy, uniqBy } from "es-toolkit/array";
import type { FromSchema } from "json-schema-to-ts";
import { type Advice, type Lesson, newLesson, type Source, sourcesOf } from "../../memory-dir/bank/lesson.ts";
import { requireKnownVersion, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { oneLine } from "../../primitives/text.ts";
import { jsonRecords, schemaProblem } from "../input-files.ts";

const ITEM = /^[ \t]*#{1,3}[ \t]*\**Memory Item\b.*$/im;
/** An export puts a backslash before such a line, and an import takes it off. */
const ITEM_IN_CONTENT = /^\\*[ \t]*#{1,3}[ \t]*\**Memory Item\b/gim;
const FIELD = /^[ \t]*#{2,3}[ \t]*\**(Title|Description|Content)\b\**[ \t]*:?\**[ \t]*/gim;
const FENCE = /^[ \t]*```.*$/gm;
const RECORD_FORMAT = 1;

const texts = { type: ["array", "null"], items: { type: ["string", "null"] } } as const;
const text = { type: "string" } as const;
const source = {
  type: "object",
  properties: { task: text, query: text, trajectory: text },
  required: ["task", "query", "trajectory"],
} as const;
const SCHEMA = {
  type: "object",
  properties: {
    // A greater number has lost digits by now.
    task_id: { type: ["string", "number"], maximum: Number.MAX_SAFE_INTEGER },
    query: text,
    memory_items: { type: ["array", "string"], items: text },
    status: { enum: ["success", "fail", null] },
    template_id: { type: ["string", "number", "null"] },
    think_list: texts,
    action_list: texts,
    rsi: {
      type: "object",
      properties: {
        version: {},
        trajectory: text,
        digest: text,
        byRules: { enum: [true] },
        also: { type: "array", items: source },
      },
    },
  },
  required: ["task_id", "query", "memory_items"],
} as const;

/** One line of a ReasoningBank file. `rsi` holds what that format has no place for, and its readers ignore it. */
export type BankRecord = FromSchema<typeof SCHEMA>;

export interface ImportedRecord {
  place: string;
  trajectory: string;
  record: BankRecord;
  lessons: Lesson[];
}

/** Rejects the whole text for one bad line, and names that. */
export function readRecords(
  text: string,
  name: string,
  { namespace, created }: Pick<Lesson, "namespace" | "created">,
): ImportedRecord[] {
  return jsonRecords(text, name).map(({ place, value }) => {
    const problem = schemaProblem(SCHEMA, value);
    if (problem)
      throw new UserError(`${place}: ${problem}.`, { fix: "Mend or delete that line. Nothing was imported." });
    const record = value as BankRecord;
    const { task_id, query, memory_items, status, template_id, rsi } = record;
    if (rsi) requireKnownVersion(place, rsi.version, RECORD_FORMAT);
    const markdown = [memory_items].flat().join("\n\n").replace(/\r\n?/g, "\n");
    const trajectory = rsi?.trajectory ?? `import/${sha256(JSON.stringify([task_id, query, markdown])).slice(0, 16)}`;
    const { preamble, items } = parseItems(markdown);
    const lessons = items.map((advice, index) =>
      newLesson({
        namespace,
        ...advice,
        task: `${task_id}`,
        query,
        trajectory,
        confidence: 1,
        created,
        number: index + 1,
        outcome: status === "fail" ? "failure" : (status ?? "unknown"),
        template: template_id ?? undefined,
        digest: rsi?.digest,
        byRules: rsi?.byRules,
        also: rsi?.also as Source[] | undefined,
        preamble: (index === 0 && preamble) || undefined,
      }),
    );
    return { place, trajectory, record, lessons };
  });
}

/** Reads a model's Markdown. No word of it is dropped: what is in no field becomes content, or the preamble. */
function parseItems(markdown: string): { preamble: string; items: Advice[] } {
  const parts = markdown.split(ITEM.test(markdown) ? ITEM : /^(?=[ \t]*#{2,3}[ \t]*\**Title\b)/im);
  const hasPreamble = parts.length > 1 && !parts[0]?.match(FIELD);
  const preamble = hasPreamble ? (parts.shift() as string).replace(FENCE, "").trim() : "";
  const items = parts.map(unfenced).filter(Boolean).map(parseItem);
  return items.length === 0 && preamble ? { preamble: "", items: [parseItem(preamble)] } : { preamble, items };
}

/** Takes out the fences around the items, and leaves those around code. */
function unfenced(item: string): string {
  const text = item.trim().replace(/^```(?:markdown|md)?\n(?=#)/, "");
  const fences = [...text.matchAll(FENCE)];
  const [closing, opening] = fences.slice(-2);
  const isBetweenItems =
    fences.length % 2 === 0 &&
    closing &&
    opening &&
    !text.slice(closing.index + closing[0].length, opening.index).trim();
  const stray = isBetweenItems ? [opening, closing] : fences.length % 2 === 1 ? fences.slice(-1) : [];
  return stray
    .reduce((rest, { index, 0: fence }) => rest.slice(0, index) + rest.slice(index + fence.length), text)
    .trim();
}

function parseItem(item: string): Advice {
  const marks = uniqBy([...item.matchAll(FIELD)], ([, name = ""]) => name.toLowerCase());
  // Headings after the content's own are a part of it.
  const used = marks.slice(0, marks.findIndex(([, name]) => name?.toLowerCase() === "content") + 1 || undefined);
  const fields = new Map(
    used.map(({ index, 0: mark, 1: name = "" }, at) => [
      name.toLowerCase(),
      item.slice(index + mark.length, used[at + 1]?.index).trim(),
    ]),
  );
  const content = [item.slice(0, used[0]?.index).trim(), fields.get("content")].filter(Boolean).join("\n\n");
  const description = fields.get("description") ?? "";
  return {
    title: fields.get("title") || oneLine(description || content, 80),
    description,
    content: content.replace(ITEM_IN_CONTENT, (line) => line.replace(/^\\/, "")),
  };
}

/** One record for the lessons of each trajectory. `stepsOf` gives what is known of its thoughts and actions. */
export function toRecords(
  lessons: readonly Lesson[],
  stepsOf: (source: Source) => Pick<BankRecord, "think_list" | "action_list">,
): BankRecord[] {
  const ordered = lessons.toSorted(
    (one, other) =>
      one.created.localeCompare(other.created) ||
      one.trajectory.localeCompare(other.trajectory) ||
      one.number - other.number,
  );
  return Object.values(groupBy(ordered, (lesson) => JSON.stringify(sourcesOf(lesson)))).map((items) => {
    const { task, query, outcome, template, trajectory, digest, byRules, also, preamble } = items[0] as Lesson;
    const blocks = items.map(
      ({ title, description, content }, index) =>
        `# Memory Item ${index + 1}\n## Title ${title}\n## Description ${description}\n## Content ${content.replace(ITEM_IN_CONTENT, "\\$&")}`,
    );
    return {
      task_id: task,
      query,
      ...stepsOf(items[0] as Lesson),
      status: ({ success: "success", failure: "fail", unknown: undefined } as const)[outcome],
      memory_items: [preamble ?? [], blocks].flat().join("\n\n").split("\n\n"),
      template_id: template,
      rsi: { version: RECORD_FORMAT, trajectory, digest, byRules, also: also?.map((one) => ({ ...one })) },
    };
  });
}
