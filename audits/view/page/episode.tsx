import { describeUsage } from "../../evaluation/wording.ts";
import type { EventOf, Recorded } from "../../journal/events.ts";
import type { EpisodeRow } from "../documents.ts";
import type { Document } from "./loading.ts";
import { Badge, type Element, Load, Notices, plain, short, Text } from "./parts.tsx";
import { to } from "./route.ts";
import { Transcript } from "./transcript.tsx";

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
          <section key={source} class="card" tabIndex={-1} data-item>
            <header>
              The {source} <Badge of={verdict} />
            </header>
            <Text of={report} />
          </section>
        ))}
      {findings.map(({ verdict, report, view, evidence, outsideRollback }, round) => (
        <section key={round} class="card" tabIndex={-1} data-item>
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

export function GraderOutputs({ events }: { events: readonly Recorded[] }): Element {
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

export function Episode({ run, id, wrote }: { run: string; id: string; wrote?: string }): Element {
  return (
    <Load<"transcript"> of={["transcript", run, id]}>
      {(transcript) => (
        <>
          <h1>
            {plain(id)} <Badge of={transcript.episode?.verdict} /> <Badge of={stateOf(transcript.episode)} />
          </h1>
          <Outcome run={run} episode={transcript.episode} />
          <Verdicts {...transcript} />
          <GraderOutputs events={transcript.events} />
          <h2>Transcript</h2>
          <Transcript run={run} events={transcript.events} wrote={wrote} />
        </>
      )}
    </Load>
  );
}

/** What became of an episode, unless it simply ended. */
export function stateOf(episode: EpisodeRow | null): string | undefined {
  const { stage, isKilled: killed, error, refused, undone, suspended } = episode ?? {};
  return Object.entries({ running: stage, killed, error, refused, undone, suspended }).find(([, is]) => is)?.[0];
}

export function Outcome({ run, episode }: { run: string; episode: EpisodeRow | null }): Element {
  const { commit, reward, usage, reads, error, damage, undone } = episode ?? {};
  return (
    <>
      <p class="meta">
        <a href={to("run", run)}>{plain(run)}</a>
        {commit && <a href={to("commit", commit)}>commit {short(commit)}</a>}
        {typeof reward === "number" && <span>reward {reward}</span>}
        {usage && <span>{describeUsage(usage)}</span>}
        {reads !== undefined && <span>read: {plain(reads?.join(", ") ?? "unknown") || "no note"}</span>}
      </p>
      <Notices
        of={[
          error && `Error: ${error}`,
          damage && `It got the lowest score. ${damage}`,
          undone && `The gate undid its commit. ${undone}`,
        ]}
      />
    </>
  );
}
