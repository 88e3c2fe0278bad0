import { parseArguments, type ToolCall } from "../../../adapters/models/model.ts";
import { describeUsage } from "../../evaluation/wording.ts";
import type { EventOf, Recorded } from "../../journal/events.ts";
import type { Document } from "./data.ts";
import { Badge, type Element, Fold, Load, plain, short, Text } from "./parts.tsx";
import { to } from "./route.ts";

const LONG_MESSAGE = 600;

/** The task, and each verdict with the probes that it cites. */
export function Verdicts({ episode, events }: Document<"transcript">): Element {
  const findings = events.filter((event): event is EventOf<"verdict.given"> => event.type === "verdict.given");
  return (
    <>
      {episode && (
        <section class="card">
          <header>Task</header>
          <Text of={episode.instruction} />
        </section>
      )}
      {episode?.feedback
        .filter(({ source }) => source !== "verifier")
        .toReversed()
        .map(({ source, verdict, report }) => (
          <section key={source} class="card">
            <header>
              The {source} <Badge of={verdict} />
            </header>
            <Text of={report} />
          </section>
        ))}
      {findings.map(({ verdict, report, view, evidence, outsideRollback }, round) => (
        <section key={round} class="card">
          <header>
            The Verifier <Badge of={verdict} />{" "}
            <span class="dim">
              from a {view} view{outsideRollback && "; changes on a service are outside rollback"}
            </span>
          </header>
          <Text of={report} />
          {evidence.map(({ number, action, result }) => (
            <details key={number} open={evidence.length === 1}>
              <summary>
                Probe {number} <code class="dim">{plain(action.slice(0, 110).replace(/\s+/g, " "))}</code>
              </summary>
              <Text of={action} kind="code" />
              <Text of={result} kind="output" />
            </details>
          ))}
        </section>
      ))}
    </>
  );
}

function GraderOutputs({ events }: { events: readonly Recorded[] }): Element {
  const runs = events.filter((event): event is EventOf<"grader.ran"> => event.type === "grader.ran");
  return (
    <>
      {runs.map(({ on, output }, index) => (
        <section key={index} class="card">
          <header>
            The grader's output{" "}
            <span class="dim">{on === "control" && "in a fresh sandbox, without the Actor's work"}</span>
          </header>
          <Text of={output || "(no output)"} kind="output" />
        </section>
      ))}
    </>
  );
}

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

function Said({ run, event }: { run: string; event: Recorded }): Element | null {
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
            <Call key={call.id} call={call} />
          ))}
        </div>
      );
    case "tool.answered":
      return (
        <div class={`turn answer ${event.role}`}>
          <Text of={event.text} kind="output" />
          <Picture run={run} path={event.image} />
        </div>
      );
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
      return (
        <>
          {event.findings.map((finding) => (
            <p key={finding} class="notice">
              {plain(finding)}
            </p>
          ))}
        </>
      );
    default:
      return null;
  }
}

export function Episode({ run, id }: { run: string; id: string }): Element {
  return (
    <Load<"transcript"> of={["transcript", run, id]}>
      {({ episode, events }) => (
        <>
          <h1>
            {plain(id)} <Badge of={episode?.verdict} /> <Badge of={episode?.stage && "running"} />
          </h1>
          <p class="meta">
            <a href={to("run", run)}>{plain(run)}</a>
            {episode?.commit && <a href={to("commit", episode.commit)}>commit {short(episode.commit)}</a>}
            {typeof episode?.reward === "number" && <span>reward {episode.reward}</span>}
            {episode && <span>{describeUsage(episode.usage)}</span>}
            {episode?.reads !== undefined && (
              <span>read: {plain(episode.reads?.join(", ") ?? "unknown") || "no note"}</span>
            )}
          </p>
          {episode?.error && <p class="notice">Error: {plain(episode.error)}</p>}
          {episode?.damage && <p class="notice">It got the lowest score. {plain(episode.damage)}</p>}
          {episode?.undone && <p class="notice">The gate undid its commit. {plain(episode.undone)}</p>}
          <Verdicts episode={episode} events={events} />
          <GraderOutputs events={events} />
          <h2>Transcript</h2>
          {events.map((event, index) => (
            <Said key={index} run={run} event={event} />
          ))}
        </>
      )}
    </Load>
  );
}
