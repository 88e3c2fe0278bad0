import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import type { PythonOptions } from "../../sandbox/harness.ts";
import { jsonRecords, readText, schemaProblem } from "../input-files.ts";
import type { Imported } from "./screening.ts";
import type { Task } from "./task.ts";

const MAX_FILE_MB = 400;
/** How far below a given folder tasks are looked for. */
const MAX_DEPTH = 3;

/** What the benchmarks' adapters may need of the host. */
export interface FormatOptions extends PythonOptions {
  /** WebArena's sites by their names, such as `SHOPPING`. */
  sites?: Readonly<Record<string, string>>;
  /** The folder of WebArena's login states. */
  logins?: string;
  /** For tasks that name a commit: where its repository is now, and what of it the memory has imported. */
  repo?: string;
  imported?: Imported;
}

/** A task that has been found and not yet read, so that one which is left out cannot fail. */
export interface TaskEntry {
  name: string;
  /** Other names by which `--only` finds it. */
  aliases?: string[];
  /** What its place in a split is drawn from, if not its name. */
  splitKey?: string;
  /** Where it stands, for messages. */
  place: string;
  load(): Promise<Task>;
}

export interface JsonRecord {
  file: string;
  place: string;
  value: Record<string, unknown>;
}

/** What `--tasks` names. */
export class Source {
  readonly path: string;
  readonly isFolder: boolean;
  #records?: JsonRecord[];

  constructor(path: string) {
    this.path = resolve(path);
    this.isFolder = isFolder(path);
  }

  /** The objects in a JSON or JSON Lines file. In a folder, those of the JSON files that hold one each. */
  get records(): JsonRecord[] {
    this.#records ??= this.isFolder
      ? this.folders(() => false, true)
          .flatMap((folder) => namesIn(folder).flatMap((name) => (/\.json$/i.test(name) ? join(folder, name) : [])))
          .map(readRecords)
          .flatMap((records) => (records.length === 1 ? records : []))
      : readRecords(this.path);
    return this.#records;
  }

  /** The outermost folders that `isTask` accepts, in the order of their paths. */
  folders(isTask: (folder: string) => boolean, withOthers = false): string[] {
    const walk = (folder: string, depth: number): string[] => {
      if (isTask(folder)) return [folder];
      const children =
        depth < MAX_DEPTH
          ? namesIn(folder)
              .map((name) => join(folder, name))
              .filter(isFolder)
          : [];
      return [...(withOthers ? [folder] : []), ...children.flatMap((child) => walk(child, depth + 1))];
    };
    return this.isFolder ? walk(this.path, 0) : [];
  }
}

/** Lists the tasks in a source, and none if the source is not of its format. */
export type TaskFormat = (source: Source, options: FormatOptions) => TaskEntry[] | Promise<TaskEntry[]>;

/** The entries of a source whose records are of one format. In a file every record has to be, and in a folder those that look nothing like a task are passed over. */
export function entriesOf(
  { isFolder }: Source,
  records: readonly JsonRecord[],
  isTask: (value: JsonRecord["value"]) => boolean,
  nameOf: (record: JsonRecord) => string,
  load: (record: JsonRecord) => Promise<Task>,
): TaskEntry[] {
  const keys = Object.keys(records.find(({ value }) => isTask(value))?.value ?? {});
  if (keys.length === 0) return [];
  const isMeant = (value: object): boolean => keys.filter((key) => key in value).length * 2 > keys.length;
  return records.flatMap((record) => {
    const { place, value } = record;
    return isFolder && !isTask(value) && !isMeant(value)
      ? []
      : { name: isTask(value) ? nameOf(record) : place, place, load: async () => load(record) };
  });
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

function namesIn(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .sort();
}

export function readRecords(file: string): JsonRecord[] {
  return jsonRecords(readText(file, MAX_FILE_MB), file).map(({ place, value }) => ({
    file,
    place,
    value: { ...(value as object) },
  }));
}

/** The record's fields, once they fit the schema. */
export function checked<Fields>(schema: object, { place, value }: JsonRecord): Fields {
  const problem = schemaProblem(schema, value);
  if (problem)
    throw new UserError(`In ${place}, ${problem}.`, { fix: "Mend that task, or leave it out with --only '!NAME'." });
  return value as Fields;
}

/** A sound task that needs something which `rsi` lacks. */
export class UnsupportedError extends UserError {}

export function unsupportedError(place: string, feature: string): UserError {
  return new UnsupportedError(`${place} uses ${feature}, which rsi does not support.`, {
    fix: "Remove it, or leave this task out with --only '!NAME'.",
  });
}

/** A part of a task's name. Names become parts of paths and ids. */
export const ID_SCHEMA = { type: ["string", "integer"], pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,150}$" } as const;

export const TEXT_SCHEMA = { type: "string", pattern: "\\S" } as const;
