import { adviceText, formatLesson, type Lesson, MAX_LESSON_KB, sourcesOf } from "../../memory-dir/bank/lesson.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { count, oneLine } from "../../primitives/text.ts";
import type { Entry } from "../../sandbox/files/archive.ts";
import type { Secrets } from "../journal/secrets.ts";

export const LIMITS = { files: 10_000, fileMb: 4, totalMb: 64, depth: 16, nameBytes: 255, pathBytes: 1024 };
const MAX_FINDINGS = 20;

const CLUTTER_FOLDER = /^(?:.*?\/)?(?:__pycache__|\.pytest_cache|\.mypy_cache|\.ruff_cache|\.ipynb_checkpoints)\//;
const CLUTTER_FILE = /(?:^|\/)(?:\.DS_Store|Thumbs\.db|[^/]*\.pyc|\.[^/]*\.sw[op])$/;
/** Includes the spellings that macOS and Windows take for `.git`. */
const GIT_NAME = /^(?:\.git|git~1)[. ]*(?::.*)?$/i;

export interface Audit {
  /** What may be stored, provided that there are no findings. */
  files: TreeFile[];
  /** Each names a file and what to do about it. None holds a secret. */
  findings: string[];
  dropped: string[];
}

/** The cache folder or the stray file for which this path is dropped, if it is. */
export function clutterIn(path: string): string | undefined {
  return CLUTTER_FOLDER.exec(path)?.[0] ?? (CLUTTER_FILE.test(path) ? path : undefined);
}

/** The host's audit of files that came out of a sandbox, or from a person. It never judges what they say. */
export function auditFiles(entries: readonly Entry[], secrets: Secrets, budgetBytes = LIMITS.totalMb << 20): Audit {
  const dropped = new Set<string>();
  const kept = entries.filter(({ path }) => {
    const clutter = clutterIn(path);
    if (clutter) dropped.add(clutter);
    return !clutter;
  });

  const totalBytes = kept.reduce((sum, { content }) => sum + content.length, 0);
  const findings = new Set([
    ...(kept.length > LIMITS.files
      ? [`There are ${count(kept.length, "file")}; keep at most ${count(LIMITS.files, "file")}.`]
      : []),
    ...(totalBytes > budgetBytes
      ? [
          `The files hold ${count(totalBytes, "byte")}, over the budget of ${count(budgetBytes, "byte")}; merge or delete some.`,
        ]
      : []),
    ...kept.flatMap((entry) => pathFinding(entry.path) ?? contentFinding(entry, secrets) ?? []),
    ...collisions(kept),
  ]);
  const shown = (texts: Set<string>): string[] => [
    ...[...texts].slice(0, MAX_FINDINGS).map((text) => oneLine(secrets.mask(text), 400)),
    ...(texts.size > MAX_FINDINGS ? [`And ${texts.size - MAX_FINDINGS} more.`] : []),
  ];
  return {
    files: kept.map(({ path, content, executable }) => ({ path, content, executable })),
    findings: shown(findings),
    dropped: shown(dropped),
  };
}

function pathFinding(path: string): string | undefined {
  const parts = path.split("/");
  if (parts.some((part) => ["", ".", ".."].includes(part)))
    return `${path} leads out of the folder; use a plain relative path.`;
  const git = parts.findIndex((part) => GIT_NAME.test(part.replace(/\p{Cf}/gu, "")));
  if (git >= 0) return `${parts.slice(0, git + 1).join("/")} is a nested git repository; delete it.`;
  if (/[\p{Cc}\\\ufffd]/u.test(path))
    return `${path} has a control character, a backslash or bytes that are not UTF-8 in its name; rename it.`;
  if (parts.length > LIMITS.depth)
    return `${parts.slice(0, LIMITS.depth).join("/")} is nested deeper than ${LIMITS.depth} levels; flatten it.`;
  if (Buffer.byteLength(path) > LIMITS.pathBytes || parts.some((part) => Buffer.byteLength(part) > LIMITS.nameBytes)) {
    return `${oneLine(path, 80)} has too long a name; shorten it.`;
  }
  return undefined;
}

function contentFinding({ path, kind, content }: Entry, secrets: Secrets): string | undefined {
  if (kind === "link") return `${path} is a link; put a copy in its place, or delete it.`;
  if (kind === "special") return `${path} is a special file; delete it.`;
  if (content.length > LIMITS.fileMb << 20) return `${path} is larger than ${LIMITS.fileMb} MB; shorten or delete it.`;
  if (secrets.find(path)) return `${path} has a key in its name; rename it.`;
  const secret = secrets.findIn(content);
  return secret && `${path}, line ${secret.line}, holds ${secret.kind}; say where to find it instead.`;
}

/** Names, of files or folders, that are one name on macOS or Windows. */
function collisions(entries: readonly Entry[]): string[] {
  const seen = new Map<string, string>();
  const findings: string[] = [];
  for (const { path } of entries) {
    const parts = path.split("/").slice(0, LIMITS.depth);
    for (let depth = 1; depth <= parts.length; depth++) {
      const prefix = parts.slice(0, depth).join("/");
      const name = prefix === path ? path : `${prefix}/`;
      const key = prefix.normalize("NFC").toUpperCase().toLowerCase();
      const other = seen.get(key);
      if (other === undefined) seen.set(key, name);
      else if (other !== name || name === path) {
        findings.push(
          `${[other, name].sort().join(" and ")} are one name where case or accents do not count; rename one.`,
        );
        break;
      }
    }
  }
  return findings;
}

/** The same audit for a lesson. Undefined if it may be stored. */
export function auditLesson(lesson: Lesson, secrets: Secrets): string | undefined {
  const content = formatLesson(lesson);
  if (content.length > MAX_LESSON_KB << 10) return `a lesson with its task is larger than ${MAX_LESSON_KB} KB`;
  // In the file a line's end is an escape, whose letter would hide the start of a key.
  const secret = secrets.find([adviceText(lesson), ...sourcesOf(lesson).flatMap(Object.values)].join("\n"));
  return secret && `a lesson holds ${secret.kind}`;
}
