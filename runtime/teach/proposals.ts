import { type Model, ModelError } from "../../adapters/models/model.ts";
import type { JournalEvent, Proposal } from "../../audits/journal/events.ts";
import { Journal, readJournal } from "../../audits/journal/journal.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { Spending, sumOf, type Usage } from "../../audits/journal/spending.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import type { Statement } from "../../memory-dir/taught.ts";
import { sha256 } from "../../primitives/files.ts";
import { abridge } from "../../primitives/text.ts";
import { BudgetSpent, RoleError } from "../../roles/context.ts";
import { findCorrections } from "../../roles/corrections.ts";
import type { Prompts } from "../../roles/prompts.ts";
import { Budget } from "../run/budget.ts";
import type { Settings } from "../run/settings.ts";
import type { Exchange } from "./exchanges.ts";
/** What has been read of agents' logs, and what became of it. It is kept in a journal, so that no exchange is paid for twice. */
export class Proposals {
  /** The keys of the follow-ups that a model has read. */
  readonly seen = new Set<string>();
  readonly #all = new Map<string, Proposal & { isDecided?: boolean }>();
  readonly #workspace: Workspace;
  readonly #secrets: Secrets;
  #journal?: Journal;

  private constructor(workspace: Workspace, secrets: Secrets) {
    this.#workspace = workspace;
    this.#secrets = secrets;
  }

  static async read(workspace: Workspace, secrets: Secrets): Promise<Proposals> {
    const proposals = new Proposals(workspace, secrets);
    for await (const event of readJournal(workspace.logsJournal, ["logs.read", "proposal.decided"]))
      proposals.#add(event);
    return proposals;
  }

  /** Those that no person has accepted or rejected yet. */
  get waiting(): Proposal[] {
    return [...this.#all.values()].filter(({ isDecided }) => !isDecided);
  }

  decide({ id }: Proposal, isAccepted: boolean): void {
    this.#record({ type: "proposal.decided", id, isAccepted });
  }

  /** Has a model read each exchange. `stopped` says why some were left for the next time. */
  async propose(
    exchanges: readonly Exchange[],
    options: { model: Model; prompts: Prompts; settings: Settings; taught: readonly Statement[] },
  ): Promise<{ usage: Usage; stopped?: string }> {
    const { model, prompts, settings, taught } = options;
    const { signal } = new AbortController();
    const spending = new Spending();
    const append = (event: JournalEvent): void => {
      this.#open().append(event);
      spending.add({ ...event, at: new Date().toISOString() });
    };
    const journal = { append, keep: () => "", secrets: this.#secrets };
    const budget = new Budget(settings, new Spending(), { learns: false, signal });
    const context = {
      model,
      prompts,
      journal,
      budget,
      signal,
      windowTokens: model.settings?.contextTokens ?? settings.contextTokens,
    };
    let stopped: string | undefined;
    for (const { file, sent, followUps, keys } of exchanges) {
      const known = [...taught, ...this.#all.values()].map(({ text }) => text);
      try {
        const found = await findCorrections(
          { ...context, conversation: `logs/${keys[0]}` },
          { exchange: sent, followUps: followUps.length, known },
        );
        const proposals = found
          .filter(({ statement }) => statement.trim() && !known.includes(statement.trim()))
          .map(({ statement, followUp }) => ({
            id: sha256(statement).slice(0, 8),
            text: statement.trim(),
            words: abridge(followUps[followUp - 1] as string, 600),
            file,
          }));
        this.#record({ type: "logs.read", followUps: keys, proposals });
      } catch (error) {
        if (!(error instanceof BudgetSpent || error instanceof ModelError || error instanceof RoleError)) throw error;
        stopped ??= error.message;
        // Any other fault is of this one exchange.
        if (error instanceof BudgetSpent || (error instanceof ModelError && error.kind === "fatal")) break;
      }
    }
    return { usage: sumOf([spending.total]), stopped };
  }

  #open(): Journal {
    this.#workspace.prepare();
    this.#journal ??= new Journal(this.#workspace.logsJournal, this.#secrets);
    return this.#journal;
  }

  #record(event: Extract<JournalEvent, { type: "logs.read" | "proposal.decided" }>): void {
    this.#open().append(event);
    this.#add(this.#secrets.maskFreeText(event));
  }

  #add(event: Extract<JournalEvent, { type: "logs.read" | "proposal.decided" }>): void {
    if (event.type === "proposal.decided") Object.assign(this.#all.get(event.id) ?? {}, { isDecided: true });
    else {
      for (const key of event.followUps) this.seen.add(key);
      for (const proposal of event.proposals) if (!this.#all.has(proposal.id)) this.#all.set(proposal.id, proposal);
    }
  }
}
