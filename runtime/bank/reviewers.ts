import type { Model } from "../../adapters/models/model.ts";
import { openModel } from "../../adapters/models/registry.ts";
import type { JournalEvent } from "../../audits/journal/events.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { Spending, sumOf, type Usage } from "../../audits/journal/spending.ts";
import type { KeptTrajectory } from "../../audits/journal/trajectory.ts";
import { Reviewer } from "../../roles/bank/reviewer.ts";
import { Prompts } from "../../roles/prompts.ts";
import type { SettledOptions } from "./bank-options.ts";
import type { Storage } from "./storage.ts";

const WINDOW_TOKENS = 128_000;

/** The bank's model outside a run. It is opened at its first question, and its calls go to the bank's journal. */
export class Reviewers {
  readonly #options: SettledOptions;
  readonly #storage: Storage;
  readonly #secrets: Secrets;
  readonly #spending = new Spending();
  #model?: Model;

  constructor(options: SettledOptions, storage: Storage, secrets: Secrets) {
    this.#options = options;
    this.#storage = storage;
    this.#secrets = secrets;
  }

  get usage(): Usage {
    return sumOf([this.#spending.total]);
  }

  /** Undefined if the bank has no model. */
  about({ id }: KeptTrajectory): Reviewer | undefined {
    const { model, baseUrl, variables, prompts } = this.#options;
    if (!model) return undefined;
    return new Reviewer(async () => {
      this.#model ??=
        typeof model === "string"
          ? await openModel(model, { baseUrl, variables })
          : typeof model === "function"
            ? await model()
            : model;
      const journal = this.#storage.journal();
      const append = (event: JournalEvent): void => {
        journal.append(event);
        this.#spending.add({ ...event, at: new Date().toISOString() });
      };
      return {
        model: this.#model,
        prompts: new Prompts(prompts),
        conversation: `bank/${id}`,
        windowTokens: this.#model.settings?.contextTokens ?? WINDOW_TOKENS,
        journal: { append, keep: () => "", secrets: this.#secrets },
        // Outside a run no budget applies.
        budget: { reserve: async () => ({ settle() {} }) },
        signal: new AbortController().signal,
      };
    });
  }
}
