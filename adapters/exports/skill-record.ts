import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Exposure } from "../../memory-dir/snapshots.ts";
import { requireKnownVersion } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { parseJson } from "../../primitives/json.ts";
import type { NotesPlace } from "./note-paths.ts";

export const SKILL_FILE = "SKILL.md";
export const RECORD_FILE = "provenance.json";
export const RECORD_FORMAT = 1;

/** What `rsi` reads back from the `provenance.json` of a skill that it wrote. Release 0.1.0 wrote only the first three. */
export interface SkillRecord {
  generator: string;
  /** Of the memory. */
  hash: string;
  commit: string;
  /** `notes/`, or nothing for a skill that a person wrote. */
  notesPrefix?: string;
  place?: NotesPlace;
  exposed?: Exposure[];
  /** The one that the user gave a sync. Later syncs keep it. */
  description?: string;
  /** The fingerprint of each file as it was written. */
  written?: Record<string, string>;
}

/** Line ends do not count, since git may change them at a checkout. */
export function fingerprint(content: Buffer): string {
  return sha256(content.toString("latin1").replaceAll("\r\n", "\n"));
}

/** Undefined if `rsi` did not write that folder as a skill. */
export function readSkillRecord(folder: string): SkillRecord | undefined {
  const path = join(folder, RECORD_FILE);
  const record = existsSync(path) && (parseJson(readFileSync(path, "utf8")) as SkillRecord & { version: unknown });
  if (!record || !`${record.generator}`.startsWith("rsi-runtime")) return undefined;
  requireKnownVersion(path, record.version, RECORD_FORMAT);
  return record;
}
