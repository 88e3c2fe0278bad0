import type { Attempt } from "../../evaluation/attempts.ts";
import { armLabel, type Reported } from "../../evaluation/report-sections.ts";
import { GraderOutputs, Outcome } from "./episode.tsx";
import { type Element, Load, Notices, plain, Tabs, Text } from "./parts.tsx";
import { to } from "./route.ts";
import { Transcript } from "./transcript.tsx";

interface Place {
  run: string;
  task: string;
  /** The ids of the attempts on the left and on the right. By default they are the first of the two arms compared. */
  chosen: (string | undefined)[];
}

function Columns({ run, task, chosen, report }: Place & { report: Reported }): Element {
  const attempts = report.attempts.filter((attempt) => attempt.task === task);
  const ids = [report.arm, report.against].flatMap(
    (arm, side) => chosen[side] ?? attempts.find((attempt) => attempt.arm === arm)?.id ?? [],
  );
  const nameOf = ({ arm, trial, score }: Attempt): string =>
    `${armLabel(report, arm)}, trial ${trial}: ${score ?? "no score"}`;
  if (ids[0] === undefined) return <Notices of={["This evaluation has no attempt of that task."]} />;
  return (
    <>
      <Load<"transcript"> of={["transcript", run, ids[0]]}>{({ episode }) => <Text of={episode?.instruction} />}</Load>
      <div class="columns">
        {ids.map((id, side) => (
          <section key={side} aria-label={side === 0 ? "Left attempt" : "Right attempt"}>
            <Tabs
              label="Attempt"
              links={attempts.map((one) => [nameOf(one), to("task", run, task, ...ids.with(side, one.id))])}
              current={to("task", run, task, ...ids)}
            />
            <Load<"transcript"> of={["transcript", run, id]}>
              {({ episode, events }) => (
                <>
                  <Outcome run={run} episode={episode} />
                  <Transcript run={run} events={events} />
                  <GraderOutputs events={events} />
                </>
              )}
            </Load>
          </section>
        ))}
      </div>
    </>
  );
}

/** Two attempts of one task of an evaluation. */
export function SideBySide(place: Place): Element {
  return (
    <>
      <h1>{plain(place.task)}</h1>
      <Load<"run"> of={["run", place.run]}>
        {({ result }) =>
          result ? <Columns {...place} report={result as Reported} /> : <Notices of={["This run has no report yet."]} />
        }
      </Load>
    </>
  );
}
