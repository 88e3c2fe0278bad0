import { readFileSync, statSync } from "node:fs";
import { JSONParser } from "@streamparser/json";
import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import { closest, distance } from "fastest-levenshtein";
import { parse, TomlError } from "smol-toml";
import { decodeText } from "../primitives/decoding.ts";
import { messageOf, UserError } from "../primitives/errors.ts";
import { count } from "../primitives/text.ts";

const validators = new WeakMap<object, ValidateFunction>();

/** What is wrong with `value` by a JSON schema, in words for a person or a model. Undefined if nothing is. */
export function schemaProblem(schema: object, value: unknown): string | undefined {
  const validate =
    validators.get(schema) ??
    new Ajv({ verbose: true, allowUnionTypes: true, meta: false, validateSchema: false }).compile(schema);
  validators.set(schema, validate);
  return validate(value) ? undefined : describe(validate.errors?.[0] as ErrorObject);
}

function describe({ keyword, instancePath, params, message, parentSchema }: ErrorObject): string {
  const place = instancePath.slice(1).replaceAll("/", ".").replaceAll("~1", "/");
  const within = (key: string): string => `"${place ? `${place}.` : ""}${key}"`;
  if (keyword === "additionalProperties") {
    const hint = suggestion(params.additionalProperty, Object.keys(parentSchema?.properties ?? {}));
    return `${within(params.additionalProperty)} is not a known key${hint}`;
  }
  if (keyword === "required") return `${within(params.missingProperty)} is missing`;
  return `${place ? `"${place}"` : "it"} ${ruleFor(keyword, params) ?? message}`;
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  integer: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a set of keys and values",
};

function ruleFor(keyword: string, { limit, type, allowedValues, pattern }: ErrorObject["params"]): string | undefined {
  switch (keyword) {
    case "enum":
      return `must be one of: ${allowedValues.map(String).join(", ")}`;
    case "type":
      return `must be ${[type]
        .flat()
        .map((name) => TYPE_NAMES[name] ?? name)
        .join(" or ")}`;
    case "minLength":
    case "minItems":
      return limit === 1 ? "must not be empty" : `is too short: it needs a length of ${limit}`;
    case "maxLength":
      return `is too long: it may have ${count(limit, "character")}`;
    case "maxItems":
      return `is too long: it may have ${count(limit, "item")}`;
    case "minimum":
      return `must be at least ${limit}`;
    case "exclusiveMinimum":
      return `must be more than ${limit}`;
    case "maximum":
      return `must be at most ${limit}`;
    case "pattern":
      return pattern === "\\S" ? "must not be empty" : `must match the pattern ${pattern}`;
    default:
      return undefined;
  }
}

export function suggestion(word: string, known: readonly string[]): string {
  if (known.length === 0 || word.length > 100) return "";
  const best = closest(word.toLowerCase(), known);
  return distance(word.toLowerCase(), best) <= Math.max(2, word.length / 3) ? ` (did you mean "${best}"?)` : "";
}

/** Reads a document that a person wrote, with any line ends. */
export function readText(path: string, maxMb = 1): string {
  return readExactText(path, maxMb).replace(/\r\n?/g, "\n");
}

export function readExactText(path: string, maxMb: number): string {
  let bytes: Buffer;
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error("it is not a file");
    if (stats.size > maxMb << 20) throw new Error(`it is larger than ${maxMb} MB`);
    bytes = readFileSync(path);
  } catch (cause) {
    const reason = (cause as NodeJS.ErrnoException).code === "ENOENT" ? "it does not exist" : messageOf(cause);
    throw new UserError(`Cannot read ${path}: ${reason}.`, { fix: "Check the path, or create the file.", cause });
  }
  return toText(bytes, path);
}

export function toText(bytes: Buffer, path: string): string {
  try {
    return decodeText(bytes);
  } catch (cause) {
    throw new UserError(`${path} is not UTF-8 text.`, { fix: "Save it as UTF-8.", cause });
  }
}

export function readToml(path: string): Record<string, unknown> {
  const text = readText(path);
  try {
    return parse(text, { maxDepth: 100 });
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    const reason = cause.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    throw new UserError(`${path}, line ${cause.line}, is not valid TOML: ${reason}.`, {
      fix: 'Mend that line. Text needs quotes, as in name = "value".',
      cause,
    });
  }
}

const MAX_JSON_DEPTH = 100;

/** The values in JSON Lines or in one JSON document. A list stands for its items. `place` names each for a message. */
export function jsonRecords(text: string, name: string): { place: string; value: unknown }[] {
  const records: { place: string; value: unknown }[] = [];
  const parser = new JSONParser({ paths: ["$"], separator: "", stringBufferSize: 1 << 16 });
  let line = 0;
  /** Where the value that is being read began. */
  let firstLine: number | undefined;
  parser.onValue = ({ value }) => {
    const place = `${name}, line ${firstLine ?? line}`;
    if (isTooDeep(value))
      throw new UserError(`${place} is nested deeper than ${MAX_JSON_DEPTH} levels.`, { fix: "Flatten it." });
    if (!Array.isArray(value)) records.push({ place, value });
    else
      for (const [index, item] of value.entries()) records.push({ place: `${name}, item ${index + 1}`, value: item });
    firstLine = undefined;
  };
  try {
    for (const json of text.trimEnd().split("\n")) {
      line++;
      if (json.trim()) firstLine ??= line;
      parser.write(`${json}\n`);
    }
    parser.end();
    return records;
  } catch (cause) {
    if (cause instanceof UserError) throw cause;
    // The parser's message quotes the text, which may hold a secret.
    const lines = firstLine === undefined || firstLine === line ? `line ${line}` : `line ${firstLine} to ${line}`;
    throw new UserError(`${name}, ${lines}: this is not valid JSON.`, {
      fix: "Mend or delete it. JSON Lines has one whole object on each line.",
    });
  }
}

function isTooDeep(value: unknown, depth = 0): boolean {
  return (
    typeof value === "object" &&
    value !== null &&
    (depth === MAX_JSON_DEPTH || Object.values(value).some((part) => isTooDeep(part, depth + 1)))
  );
}
