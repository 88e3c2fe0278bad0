import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Embedder } from "../../memory-dir/bank/ranker.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { withoutSecrets } from "./model.ts";
import { endpointOf } from "./registry.ts";

const LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2";
/** Over 400 MB with its runtime, and so no dependency. */
const LOCAL_PACKAGE = "@huggingface/transformers";

/** A name such as `local` or `openai/text-embedding-3-small`, or an embedder or a function of your own. */
export type EmbedderChoice = string | Embedder | Embedder["embed"];

export interface EmbedderOptions {
  /** The server of an `openai/`, `ollama/`, `openrouter/` or `compat/` embedder. */
  embedderUrl?: string;
  /** Where keys are read. */
  variables?: Readonly<Record<string, string | undefined>>;
}

type Extractor = (text: string, options: object) => Promise<{ data: Float32Array }>;

function findLocalPackage(): string | undefined {
  try {
    return createRequire(import.meta.url).resolve(LOCAL_PACKAGE);
  } catch {
    return undefined;
  }
}

/** Undefined stands for ranking by words. Nothing is loaded, fetched or called until the first text is embedded. */
export function openEmbedder(choice: EmbedderChoice = "auto", options: EmbedderOptions = {}): Embedder | undefined {
  if (typeof choice === "function") return { name: choice.name || "function", embed: choice };
  if (typeof choice !== "string") return choice;
  if (choice === "lexical" || (choice === "auto" && !findLocalPackage())) return undefined;
  if (choice === "auto" || choice === "local") return localEmbedder(LOCAL_MODEL, options);
  if (/^local\/./.test(choice)) return localEmbedder(choice.slice("local/".length), options);
  if (/^(openai|ollama|openrouter|compat)\/./.test(choice)) return servedEmbedder(choice, options);
  throw new UserError(`There is no embedder "${choice}".`, {
    fix: "Name it auto, lexical, local, local/MODEL, openai/ID, ollama/ID, openrouter/ID or compat/ID.",
  });
}

function localEmbedder(model: string, { variables }: EmbedderOptions): Embedder {
  const path = findLocalPackage();
  if (!path) {
    throw new UserError(`The local embedder needs the package ${LOCAL_PACKAGE}.`, {
      fix: `Run \`npm install --ignore-scripts ${LOCAL_PACKAGE}@4\` where rsi is installed, with --global if rsi is. Or pass --embedder lexical.`,
    });
  }
  async function load(): Promise<Extractor> {
    const cache = join(variables?.XDG_CACHE_HOME || join(homedir(), ".cache"), "rsi", "models");
    const { pipeline } = createRequire(import.meta.url)(path as string);
    return pipeline("feature-extraction", existsSync(model) ? resolve(model) : model, {
      dtype: "q8",
      cache_dir: cache,
    }).catch((cause: unknown) => {
      extractor = undefined;
      throw new UserError(`The embedder ${model} could not be loaded: ${messageOf(cause)}`, {
        fix: "Its first use needs Hugging Face in reach. Or give local/DIR a folder that holds it, or pass --embedder lexical.",
        cause,
      });
    });
  }
  let extractor: Promise<Extractor> | undefined;
  return {
    name: `local/${model}`,
    async embed(texts) {
      extractor ??= load();
      const extract = await extractor;
      const vectors: Float32Array[] = [];
      // One by one, since a quantised model's vector for a text depends on the others in its batch.
      for (const text of texts) vectors.push((await extract(text, { pooling: "mean" })).data);
      return vectors;
    },
  };
}

function servedEmbedder(name: string, { embedderUrl: baseUrl, variables }: EmbedderOptions): Embedder {
  const endpoint = endpointOf(name, { baseUrl, variables }, "--embedder-url");
  return {
    name,
    async embed(texts) {
      const { openaiClient } = await import("./openai-client.ts");
      const client = openaiClient(endpoint, { isStreaming: false }).withOptions({ maxRetries: 3, timeout: 120_000 });
      try {
        const input = texts.map((text) => text.trim() || "-");
        const { data } = await client.embeddings.create({ model: endpoint.id, input, encoding_format: "float" });
        if (!Array.isArray(data)) throw new Error("its answer holds no vectors");
        return data.sort((one, other) => one.index - other.index).map(({ embedding }) => embedding);
      } catch (error) {
        const said = withoutSecrets(endpoint, messageOf(error));
        throw new UserError(`The embedder ${name} failed at ${endpoint.baseUrl}: ${said.slice(0, 500)}`, {
          fix: "Check --embedder-url, the key and the model's id.",
        });
      }
    },
  };
}
