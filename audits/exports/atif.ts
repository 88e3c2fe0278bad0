import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArguments, toMessage } from "../../adapters/models/model.ts";
import type { TreeFile } from "../../primitives/files.ts";
import type { EventOf } from "../journal/events.ts";
import { readJournal } from "../journal/journal.ts";
import { RunState } from "../journal/run-state.ts";
import type { Workspace } from "../workspace/workspace.ts";

type Said = EventOf<"message.sent" | "model.replied" | "tool.answered">;

interface Step {
  observation?: { results: object[] };
  [field: string]: unknown;
}

interface Told {
  start: EventOf<"conversation.started">;
  said: Said[];
}

/** Each conversation of a run as a trajectory in Harbor's ATIF, with the images that it names. */
export async function toAtif(workspace: Workspace, run: string): Promise<TreeFile[]> {
  const state = new RunState();
  const conversations = new Map<string, Told>();
  for await (const event of readJournal(workspace.journalOf(run))) {
    state.add(event);
    if (event.type === "conversation.started") conversations.set(event.conversation, { start: event, said: [] });
    if (event.type === "agent.exited") {
      const id = `${state.start?.kind}/${event.episode}/agent`;
      if (!conversations.get(id)?.said.length) conversations.set(id, withoutModel(id, event, state));
    }
    if (event.type === "conversation.resumed") conversations.get(event.conversation)?.said.splice(event.messages);
    if (event.type === "message.sent" || event.type === "model.replied" || event.type === "tool.answered")
      conversations.get(event.conversation)?.said.push(event);
  }
  const images = new Set(
    [...conversations.values()].flatMap(({ said }) => said.flatMap((event) => ("image" in event && event.image) || [])),
  );
  return [
    ...[...conversations].map(([id, told]) => ({
      path: `${id.split("/").slice(1).join(".")}.json`,
      content: Buffer.from(`${JSON.stringify(trajectoryOf(told, state), null, 2)}\n`),
    })),
    ...[...images].map((path) => ({ path, content: readFileSync(join(workspace.runFolder(run), path)) })),
  ].map((file) => ({ ...file, executable: false }));
}

/** A command that called no model has only its instruction and its output. */
function withoutModel(
  conversation: string,
  { at, episode, agent, output }: EventOf<"agent.exited">,
  state: RunState,
): Told {
  const ref = { at, conversation, episode, role: "actor" } as const;
  const reply = { text: output, calls: [], stop: "complete" as const, usage: null };
  return {
    start: { type: "conversation.started", ...ref, agent, model: "none", system: "", tools: [] },
    said: [
      { type: "message.sent", ...ref, text: state.episodes.get(episode)?.instruction ?? "" },
      { type: "model.replied", ...ref, turn: 1, reply, costUsd: null },
    ],
  };
}

function trajectoryOf({ start, said }: Told, state: RunState): object {
  const steps: Step[] = [{ timestamp: start.at, source: "system", message: start.system }];
  for (const event of said) {
    if (event.type === "message.sent") steps.push({ timestamp: event.at, source: "user", message: contentOf(event) });
    else if (event.type === "model.replied") steps.push(agentStep(event, start.model));
    else
      steps
        .findLast(({ observation }) => observation)
        ?.observation?.results.push({ source_call_id: event.callId, content: contentOf(event) });
  }
  const replies = said.filter((event) => event.type === "model.replied");
  const total = (figure: (reply: EventOf<"model.replied">) => number | null | undefined): number | undefined =>
    replies.every((reply) => !reply.estimate && typeof figure(reply) === "number")
      ? replies.reduce((sum, reply) => sum + Number(figure(reply)), 0)
      : undefined;
  const { task, arm, trial, verdict, reward } = state.episodes.get(start.episode ?? "") ?? {};
  return {
    schema_version: "ATIF-v1.8",
    session_id: `${state.start?.run}/${start.conversation}`,
    agent: {
      name: start.agent?.name ?? "rsi",
      version: start.agent ? (start.agent.version ?? "unknown") : state.start?.rsi,
      model_name: start.model,
      tool_definitions: start.tools.map((tool) => ({ type: "function", function: tool })),
    },
    steps: steps.map((step, index) => ({ step_id: index + 1, ...step })),
    final_metrics: {
      total_prompt_tokens: total(({ reply }) => reply.usage?.inputTokens),
      total_completion_tokens: total(({ reply }) => reply.usage?.outputTokens),
      total_cached_tokens: total(({ reply }) => reply.usage?.cacheReadTokens),
      total_cost_usd: total(({ costUsd }) => costUsd),
      total_steps: steps.length,
    },
    extra: { role: start.role, episode: start.episode, task, arm, trial, verdict, reward },
  };
}

function agentStep({ at, reply, estimate, costUsd }: EventOf<"model.replied">, model: string): Step {
  const calls = toMessage(reply).calls.map((call) => {
    const parsed = parseArguments(call);
    const isObject = typeof parsed === "object" && parsed !== null && !Array.isArray(parsed);
    return {
      tool_call_id: call.id,
      function_name: call.name,
      ...(isObject ? { arguments: parsed } : { arguments: {}, extra: { written: call.arguments } }),
    };
  });
  const usage = estimate ? null : reply.usage;
  return {
    timestamp: at,
    source: "agent",
    model_name: reply.servedBy ?? model,
    message: reply.text,
    ...(calls.length > 0 && { tool_calls: calls, observation: { results: [] } }),
    ...(usage && {
      metrics: {
        prompt_tokens: usage.inputTokens,
        completion_tokens: usage.outputTokens,
        cached_tokens: usage.cacheReadTokens,
        cost_usd: costUsd,
      },
    }),
  };
}

function contentOf({ text, image }: { text: string; image?: string }): string | object[] {
  if (!image) return text;
  return [
    { type: "text", text },
    { type: "image", source: { media_type: image.endsWith(".png") ? "image/png" : "image/jpeg", path: image } },
  ];
}
