import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { requireKnownVersion, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { parseJson } from "../../primitives/json.ts";
import { printable } from "../../primitives/text.ts";
import { Prompter } from "../output/prompter.ts";
import { remark } from "../output/terminal.ts";
import type { Config } from "./config.ts";
import { type Guarded, guardedIn } from "./guarded.ts";
import type { Subsystem } from "./host-settings.ts";

const TRUST_FORMAT = 1;

/** What the user has trusted in one workspace. It lies outside, where no clone can bring it along. */
export class TrustRecord {
  readonly path: string;
  readonly #workspace: string;

  constructor({ folder }: Workspace) {
    const { XDG_CONFIG_HOME: configured = "" } = process.env;
    this.#workspace = realpathSync(folder);
    const home = isAbsolute(configured) ? configured : join(homedir(), ".config");
    this.path = join(home, "rsi", "trust", `${sha256(this.#workspace).slice(0, 32)}.json`);
  }

  lacking(settings: readonly Guarded[]): Guarded[] {
    const trusted = settings.length > 0 ? this.#read() : {};
    return settings.filter((one) => !trusted[one.key]?.includes(sha256(one.value)));
  }

  /** Trusts these values, in place of what their keys had before. It keeps hashes, since an address may hold a token. */
  add(settings: readonly Guarded[]): void {
    const values = this.#read();
    for (const { key } of settings) values[key] = settings.flatMap((one) => (one.key === key ? sha256(one.value) : []));
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    const draft = `${this.path}.${process.pid}`;
    writeFileSync(draft, `${JSON.stringify({ version: TRUST_FORMAT, workspace: this.#workspace, values }, null, 2)}\n`);
    renameSync(draft, this.path);
  }

  /** A damaged record trusts nothing. */
  #read(): Record<string, string[]> {
    const record: { version?: unknown; values?: Record<string, string[]> } | undefined = existsSync(this.path)
      ? (parseJson(readFileSync(this.path, "utf8")) as object)
      : undefined;
    if (record) requireKnownVersion(this.path, record.version, TRUST_FORMAT);
    return record?.values ?? {};
  }
}

/** The whole value is shown, with its control characters as escapes. */
export function describeGuarded({ file, key, value, effect }: Guarded): string {
  return printable(`  ${file}: ${key} = ${JSON.stringify(value)} ${effect}`);
}

export interface Use {
  config: Config;
  /** The part of `config` that the user typed. */
  flags?: Config;
}

const ALL_PARTS: Subsystem[] = ["tasks", "models", "bank", "sandboxes"];

async function inUse(workspace: Workspace, { config, flags }: Use, parts: readonly Subsystem[]): Promise<Guarded[]> {
  const guarded = await guardedIn(workspace, config, flags);
  return guarded.filter((one) => !one.isHarmless && one.parts.some((part) => parts.includes(part)));
}

export async function untrustedIn(workspace: Workspace, use: Use, parts = ALL_PARTS): Promise<Guarded[]> {
  return new TrustRecord(workspace).lacking(await inUse(workspace, use, parts));
}

/** Resolves once the user has trusted every guarded value that these parts would act on. A terminal asks. */
export async function requireTrust(workspace: Workspace, use: Use, parts = ALL_PARTS): Promise<void> {
  const record = new TrustRecord(workspace);
  const settings = await inUse(workspace, use, parts);
  const lacking = record.lacking(settings);
  if (lacking.length === 0) return;
  const listing = `These settings come from a file, and you have not trusted them:\n${lacking.map(describeGuarded).join("\n")}`;
  const canAsk = process.stdin.isTTY && process.stderr.isTTY;
  if (canAsk && (await confirm(listing))) return record.add(settings);
  throw new UserError(canAsk ? "The settings were not trusted, so nothing was done." : listing, {
    fix: "If they are what you want, run `rsi trust` in the workspace. Otherwise take them out of the file.",
  });
}

async function confirm(listing: string): Promise<boolean> {
  remark(listing);
  using prompter = new Prompter();
  return Boolean(await prompter.confirm("Trust them?"));
}
