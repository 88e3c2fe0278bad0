import type { AuditEntry } from "../../memory/audit-log.ts";
import { earlierWording, numberBefore, patchesOf, searched } from "../../memory/patches.ts";
import type { Documents as Stored } from "../documents.ts";
import { scriptFor } from "../keys.ts";

export const IS_SERVED = document.documentElement.dataset.source === "server";

/** What the server or the static copy holds, and what the page works out from that. */
export interface Documents extends Stored {
  /** The commits that gave a line its wordings, newest first. */
  wordings(ref: string, path: string, line: string): Promise<{ entry: AuditEntry; text: string; earlier?: string }[]>;
}

export type Document<Name extends keyof Documents> = Awaited<ReturnType<Documents[Name]>>;
export type Key<Name extends keyof Documents> = [Name, ...Parameters<Documents[Name]>];

export function load<Name extends keyof Documents>(...key: Key<Name>): Promise<Document<Name>> {
  const [name, ...args] = key;
  const derive = DERIVED[name] as ((...args: unknown[]) => Promise<unknown>) | undefined;
  return (derive ? derive(...args) : read(key as string[])) as Promise<Document<Name>>;
}

async function read(key: readonly string[]): Promise<unknown> {
  if (IS_SERVED) {
    const response = await fetch(`data?${new URLSearchParams(key.map((part) => ["key", part]))}`);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  const script = Object.assign(document.createElement("script"), { src: scriptFor(key) });
  await new Promise((resolve, reject) => {
    script.onload = resolve;
    script.onerror = () => reject(new Error("This static copy does not hold that."));
    document.head.append(script);
  }).finally(() => script.remove());
  return JSON.parse(script.dataset.json ?? "null");
}

const wordings: Documents["wordings"] = async (ref, path, line) => {
  const found: Document<"wordings"> = [];
  let number = Number(line);
  for (const entry of await load("search", ref, "", path)) {
    const { diff, files } = await load("commit", entry.commit);
    const patch = patchesOf(diff)[files.findIndex((file) => file.path === path)] ?? [];
    const added = patch.find(({ sign, after }) => sign === "+" && after === number);
    const earlier = added && earlierWording(added, patch);
    if (added) found.push({ entry, text: added.text, earlier: earlier?.text });
    if (added && !earlier) break;
    number = earlier?.before ?? numberBefore(number, patch);
  }
  return found;
};

/** A static copy has no git to ask, so the page goes through its commits. */
const FROM_COPY: Partial<Documents> = {
  async search(ref, text, file) {
    const commits = await Promise.all((await load("commits", ref)).map((commit) => load("commit", commit)));
    return commits
      .filter(({ files }) => !file || files.some(({ path }) => path === file))
      .flatMap((entry) => (text ? (searched(entry, entry.diff, text) ?? []) : entry));
  },
  async commit(revision) {
    if (revision.length >= 40) return read(["commit", revision]) as Promise<Document<"commit">>;
    const { branches } = await load("home");
    const known = await Promise.all(branches.map((name) => load("commits", `heads/${name}`)));
    const whole = known.flat().find((commit) => commit.startsWith(revision));
    return read(["commit", whole ?? revision]) as Promise<Document<"commit">>;
  },
};

const DERIVED: Partial<Documents> = { wordings, ...(!IS_SERVED && FROM_COPY) };
