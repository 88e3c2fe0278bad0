import { mapValues } from "es-toolkit/object";
import { type Row, rowOf } from "../../logs/log-events.ts";
import type { Model, Protocol } from "../../models/model.ts";
import { parseModelName } from "../../models/registry.ts";
import { CHAT } from "./chat.ts";
import { type Dialect, type History, RefusedRequest } from "./dialect.ts";
import { MESSAGES } from "./messages.ts";
import { RESPONSES } from "./responses.ts";

const DIALECTS: Record<Protocol, Dialect> = { messages: MESSAGES, responses: RESPONSES, chat: CHAT };
/** Agents ask for all that a model can write, and each call holds that much of the budget while it runs. */
const DEFAULT_MAX_OUTPUT_TOKENS = 32_000;
const MAX_DEPTH = 100;
/** Ids, signatures and encoded files. A secret may be a common word, and to mask it in these would break the request. */
const NOT_TEXT = new Set([
  ...["type", "role", "name", "id", "call_id", "tool_use_id", "tool_call_id"],
  ...["signature", "encrypted_content", "data", "image_url", "url"],
]);

export interface Admitted {
  /** As the provider gets it. */
  body: Row;
  history: History;
  maxOutputTokens: number;
}

/** Turns an agent's request into one that may be sent. `mask` takes the known secrets out of a text. */
export function admit(protocol: Protocol, given: Row, model: Model, mask: (text: string) => string): Admitted {
  const dialect = DIALECTS[protocol];
  const { prefix, id } = parseModelName(model.name);
  const asked = Math.floor(Number(dialect.askedTokens(given)));
  const most = model.settings?.maxOutputTokens ?? DEFAULT_MAX_OUTPUT_TOKENS;
  const maxOutputTokens = asked > 0 ? Math.min(asked, most) : most;

  function screened(value: unknown, depth: number): unknown {
    if (typeof value === "string") return mask(value);
    if (typeof value !== "object" || value === null) return value;
    if (depth > MAX_DEPTH) throw new RefusedRequest(`The request is nested more than ${MAX_DEPTH} levels deep.`);
    if (Array.isArray(value)) return value.map((item) => screened(item, depth + 1));
    requireNoAddress(value as Row);
    return mapValues(value as Row, (part, key) =>
      typeof part === "string" && NOT_TEXT.has(key) ? part : screened(part, depth + 1),
    );
  }
  const body = dialect.confine(screened(given, 0) as Row, {
    model: id,
    maxOutputTokens,
    isOpenAi: prefix === "openai" || prefix === "azure",
  });
  return { body, history: dialect.read(body), maxOutputTokens };
}

/** A provider would fetch an image or a document that is given by its address, which is a way out of the sandbox. */
function requireNoAddress({ type, source, image_url: image, file_url: file }: Row): void {
  if (!/^(input_)?(image|image_url|file|document)$/.test(`${type}`)) return;
  const addresses = [rowOf(source).url, rowOf(image).url, image, file];
  if (addresses.some((address) => typeof address === "string" && !address.startsWith("data:")))
    throw new RefusedRequest("Send images and documents within the request, and not by their addresses.");
}
