import { useEffect } from "preact/hooks";
import { parseArguments, type ToolCall } from "../../../adapters/models/model.ts";
import type { EventOf, Recorded, Stage } from "../../journal/events.ts";
import { closestTo } from "../../memory/patches.ts";
import { Badge, type Element, Fold, Load, Notices, plain, Text } from "./parts.tsx";
import { isRevisit } from "./route.ts";

const LONG_MESSAGE = 600;
const MARKED = "marked-step";
const WRITING_STAGES: Stage[] = ["extracting", "distilling", "reconciling", "mending"];

type Answered = EventOf<"tool.answered">;

function Call({ call }: { call: ToolCall }): Element {
  const args = parseArguments(call);
  const fields = args && typeof args === "object" ? Object.entries(args) : [["arguments", call.arguments]];
  const { language, code } = Object.fromEntries(fields);
  if (call.name === "run" && typeof code === "string")
    return (
      <>
        <p class="label">{plain(`${language}`)}</p>
        <Text of={code} kind="code" />
      </>
    );
  const lines = fields.map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value, null, 2)}`,
  );
  return (
    <>
      <p class="label">{plain(call.name)}</p>
      <Text of={lines.join("\n\n")} kind="code" />
    </>
  );
}

function Picture({ run, path }: { run: string; path?: string }): Element | null {
  return path ? (
    <Load<"image"> of={["image", run, path]} isFixed>
      {(url) => <img src={url} alt="What the model looked at" />}
    </Load>
  ) : null;
}

/** An outside agent's sub-agents and side calls are `agent.2`, `agent.3` and so on. */
function threadOf({ conversation }: { conversation: string }): string {
  return conversation.slice(conversation.lastIndexOf("/") + 1);
}

function Answer({ run, answer }: { run: string; answer?: Answered }): Element | null {
  return answer ? (
    <>
      <Text of={answer.text} kind="output" />
      <Picture run={run} path={answer.image} />
    </>
  ) : null;
}

/** Each call's result. An id is unique only within a reply, so a result goes to the latest call that has its id. */
function answersIn(events: readonly Recorded[]): Map<ToolCall, Answered> {
  const answers = new Map<ToolCall, Answered>();
  const latest = new Map<string, ToolCall>();
  for (const event of events) {
    if (event.type === "model.replied")
      for (const call of event.reply.calls) latest.set(`${event.conversation} ${call.id}`, call);
    const call = event.type === "tool.answered" && latest.get(`${event.conversation} ${event.callId}`);
    if (call) answers.set(call, event);
  }
  return answers;
}

/** The call of the learning stages that has the words of a line of the memory. Failing that, their first call. */
function writerOf(line: string, events: readonly Recorded[]): ToolCall | undefined {
  const start = events.findIndex((event) => event.type === "episode.stage" && WRITING_STAGES.includes(event.stage));
  const calls = events
    .slice(Math.max(0, start))
    .flatMap((event) => (event.type === "model.replied" ? event.reply.calls : []));
  const textOf = (call: ToolCall): string => JSON.stringify(parseArguments(call) ?? "").replace(/\\+[nt]/g, " ");
  const writing = calls.filter(({ name }) => name !== "done");
  return closestTo(line, writing, textOf) ?? calls[0];
}

interface Context {
  run: string;
  answers: Map<ToolCall, Answered>;
  marked?: ToolCall;
}

function Said({ run, answers, marked, event }: Context & { event: Recorded }): Element | null {
  switch (event.type) {
    case "episode.stage":
      return event.stage === "starting" || event.stage === "waiting" ? null : <h3 class="stage">{event.stage}</h3>;
    case "conversation.started":
      return (
        <Fold
          title={`System prompt of ${event.agent ? plain(`${event.agent.name} (${threadOf(event)})`) : `the ${event.role}`}`}
        >
          <Text of={event.system} />
        </Fold>
      );
    case "message.sent": {
      const body = (
        <>
          <Text of={event.text} />
          <Picture run={run} path={event.image} />
        </>
      );
      return event.text.length > LONG_MESSAGE ? (
        <Fold title={`To the ${event.role}: ${plain(event.text.slice(0, 100).replace(/\s+/g, " "))}…`}>{body}</Fold>
      ) : (
        body
      );
    }
    case "model.replied":
      return (
        <div class={`turn ${event.role}`} tabIndex={-1} data-item>
          <p class="meta">
            {threadOf(event).startsWith("agent") ? threadOf(event) : event.role}, step {event.turn}{" "}
            {event.reply.stop !== "complete" && <Badge of={event.reply.stop} />}
          </p>
          {event.reply.text && <Text of={event.reply.text} />}
          {event.reply.calls.map((call) => (
            <div key={call.id} class="call" id={call === marked ? MARKED : undefined}>
              <Call call={call} />
              <Answer run={run} answer={answers.get(call)} />
            </div>
          ))}
        </div>
      );
    case "tool.answered":
      return [...answers.values()].includes(event) ? null : <Answer run={run} answer={event} />;
    case "agent.exited": {
      const { agent, exitCode, output } = event;
      const end = exitCode === null ? "was stopped" : `exited with ${exitCode}`;
      return (
        <Fold title={plain(`${[agent.name, agent.version ?? []].flat().join(" ")} ${end}`)}>
          <Text of={output || "(no output)"} kind="output" />
        </Fold>
      );
    }
    case "model.failed":
    case "model.retried":
      return <p class="notice">{plain(event.message)}</p>;
    case "conversation.resumed":
      return (
        <p class="notice">The run was resumed. This conversation goes on after its first {event.messages} messages.</p>
      );
    case "memory.audited":
      return <Notices of={event.findings} />;
    default:
      return null;
  }
}

/** With `wrote`, a line of the memory, it marks the step that wrote that line and scrolls to it. */
export function Transcript({ run, events, wrote }: { run: string; events: Recorded[]; wrote?: string }): Element {
  const context: Context = {
    run,
    answers: answersIn(events),
    marked: wrote === undefined ? undefined : writerOf(wrote, events),
  };
  useEffect(() => {
    if (!isRevisit()) document.getElementById(MARKED)?.scrollIntoView({ block: "center" });
  }, [wrote]);
  return (
    <>
      {events.map((event, index) => (
        <Said key={index} {...context} event={event} />
      ))}
    </>
  );
}
