import { CORE_SCHEMA, dump, load } from "js-yaml";

/** Every text is quoted and stays on one line. From `flowLevel` down, lists and tables stay on their key's line too. */
export function withFrontMatter(data: object, body: string, { flowLevel = -1 } = {}): string {
  const yaml = dump(data, {
    forceQuotes: true,
    quotingType: '"',
    lineWidth: -1,
    skipInvalid: true,
    noRefs: true,
    flowLevel,
  });
  return `---\n${yaml}---\n\n${body}`;
}

/** Throws if the text has no front matter, or that is not YAML once `migrate` has rewritten it. Dates stay text. */
export function splitFrontMatter(
  text: string,
  migrate = (yaml: string): string => yaml,
): { data: object; body: string } {
  const [, yaml, body = ""] = /^\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)$/s.exec(text.replace(/\r\n?/g, "\n")) ?? [];
  if (yaml === undefined) throw new Error("there is no --- line");
  return { data: { ...(load(migrate(yaml), { schema: CORE_SCHEMA, json: true }) as object) }, body };
}
