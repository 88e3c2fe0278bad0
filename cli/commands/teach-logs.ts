import { describeUsage } from "../../audits/evaluation/wording.ts";
import { Secrets } from "../../audits/journal/secrets.ts";
import type { Usage } from "../../audits/journal/spending.ts";
import { teach } from "../../audits/memory/teaching.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { statementsAt } from "../../memory-dir/store.ts";
import type { Statement } from "../../memory-dir/taught.ts";
import { UserError } from "../../primitives/errors.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { Prompts } from "../../roles/prompts.ts";
import { settleSettings } from "../../runtime/run/prerequisites.ts";
import { RUN_SETTINGS } from "../../runtime/run/settings.ts";
import { type Exchange, readExchanges } from "../../runtime/teach/exchanges.ts";
import { Proposals } from "../../runtime/teach/proposals.ts";
import { type Config, settingsFrom } from "../config/config.ts";
import { flagsIn, pathFrom } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { Prompter } from "../output/prompter.ts";
import { indent, paint, remark } from "../output/terminal.ts";
import { personAt, secretValuesAt, valuesOf } from "../wiring/host.ts";
import { modelsOf } from "../wiring/openers.ts";
export interface LogsFlags {
  logs?: string;
  dryRun?: boolean;
  yes?: boolean;
  includeHeadless?: boolean;
}

interface LogsResult {
  exchanges: Omit<Exchange, "keys">[];
  statements: Statement[];
  description: string;
  rejected?: number;
  /** The proposals that wait for the next time, and the spending on this reading. */
  waiting?: number;
  reading?: Usage;
}

const STOPPED = 1;

/** Finds a person's corrections in agents' logs, and teaches those that the person accepts. */
export async function teachFromLogs(
  workspace: Workspace,
  config: Config,
  flags: Config & LogsFlags,
): Promise<LogsResult> {
  const person = await personAt(workspace);
  const secrets = new Secrets([
    ...(await secretValuesAt(workspace)),
    ...Object.values(valuesOf(workspace, config.secret)),
  ]);
  const proposals = await Proposals.read(workspace, secrets);
  const { exchanges, files, hasMore } = await readExchanges(pathFrom(".", `${flags.logs}`), {
    secrets,
    seen: proposals.seen,
    includeHeadless: flags.includeHeadless,
  });
  const shown = exchanges.map(({ keys: _keys, ...exchange }) => exchange);
  const headless = flags.includeHeadless ? "" : " Headless runs are left out; --include-headless takes them too.";
  const found = `${count(exchanges.length, "new exchange")} in ${count(files, "log")}.${hasMore ? " More wait for the next time." : ""}${headless}`;
  const listing = (): string =>
    [...exchanges.map(({ file, sent }) => `${paint("bold", oneLine(file))}\n${indent(sent)}`), found].join("\n\n");
  if (flags.dryRun)
    return {
      exchanges: shown,
      statements: [],
      description: `${listing()}\nThat is all that a model would be sent of them. Nothing was sent.`,
    };

  using prompter = new Prompter();
  const ask = async (question: string): Promise<boolean | undefined> => flags.yes || prompter.confirm(question);
  remark(listing());
  const reading =
    exchanges.length > 0 ? await propose(workspace, { config, flags, proposals, exchanges, ask }) : undefined;

  const result = { exchanges: shown, statements: [] as Statement[], rejected: 0, reading };
  for (const proposal of proposals.waiting) {
    const { text, words, file } = proposal;
    remark(`\nIn ${oneLine(file)} a person said:\n${indent(words)}\nThe proposed statement:\n${indent(text)}`);
    const isAccepted = await ask("Teach it?");
    if (isAccepted === undefined) break;
    if (isAccepted)
      result.statements.push(
        (
          await teach(workspace, person, {
            text,
            isReworded: true,
            context: `A model worded this from a correction in an agent's log: ${words}`,
          })
        ).statement,
      );
    else result.rejected++;
    proposals.decide(proposal, isAccepted);
  }
  const { length: waiting } = proposals.waiting;
  const left = waiting > 0 ? `, and ${waiting} left for the next time` : "";
  const description = `${count(result.statements.length, "statement")} taught, ${result.rejected} rejected${left}.${reading ? ` The reading took ${describeUsage(reading)}.` : ""}`;
  return { ...result, waiting, description };
}

interface Reading {
  config: Config;
  flags: Config;
  proposals: Proposals;
  exchanges: Exchange[];
  ask(question: string): Promise<boolean | undefined>;
}

/** Sends the exchanges to the model, once the person has agreed to that. */
async function propose(
  workspace: Workspace,
  { config, flags, proposals, exchanges, ask }: Reading,
): Promise<Usage | undefined> {
  await requireTrust(workspace, { config, flags: flagsIn(flags) }, ["models"]);
  const models = await modelsOf(workspace, config);
  const model = models.bank ?? models.actor;
  const settings = await settleSettings(settingsFrom(RUN_SETTINGS, config), [model], false);
  const isAllowed = await ask(`Send that to ${oneLine(model.name)}?`);
  if (isAllowed === undefined)
    throw new UserError("There is no terminal on which to ask you, so nothing was sent.", {
      fix: "Run this in a terminal. Or read what --dry-run shows, and pass --yes.",
    });
  if (!isAllowed) return undefined;
  const memory = await workspace.findMemory();
  const taught = memory ? await statementsAt(memory, await memory.head()) : [];
  const { usage, stopped } = await proposals.propose(exchanges, {
    model,
    settings,
    taught,
    prompts: new Prompts(config.prompts),
  });
  if (stopped) {
    remark(`error: Some exchanges were not read. ${stopped}\n  Once that is mended, the same command reads the rest.`);
    process.exitCode = STOPPED;
  }
  return usage;
}
