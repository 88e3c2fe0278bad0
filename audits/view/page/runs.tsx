import type { Reported } from "../../evaluation/report-sections.ts";
import { describeUsage } from "../../evaluation/wording.ts";
import type { RunDetail } from "../documents.ts";
import { stateOf } from "./episode.tsx";
import { Evaluation } from "./evaluation.tsx";
import { Hypotheses } from "./hypotheses.tsx";
import { Badge, type Element, Load, Notices, plain, short, Table, when } from "./parts.tsx";
import { to } from "./route.ts";

export function Runs(): Element {
  return (
    <>
      <h1>Runs and evaluations</h1>
      <Load<"runs"> of={["runs"]}>
        {(runs) => (
          <Table
            heads={["Run", "Status", "Started", "Branch", "Episodes", "Spending"]}
            rows={runs.map(({ run, status, started, branch, episodes, usage }) => [
              <a key="run" href={to("run", run)} data-item>
                {plain(run)}
              </a>,
              <Badge key="status" of={status} />,
              ...[when(started), branch, episodes, describeUsage(usage)],
            ])}
          />
        )}
      </Load>
    </>
  );
}

function Episodes({ run, rows }: Pick<RunDetail, "run" | "rows">): Element {
  return (
    <Table
      heads={["Episode", "Verdict", "Reward", "Steps", "Commit", ""]}
      rows={rows.map((row) => [
        <a key="episode" href={to("episode", run, row.id)} data-item>
          {plain(row.id)}
        </a>,
        <Badge key="verdict" of={row.verdict} />,
        row.reward,
        row.actorSteps,
        row.commit && (
          <a key="commit" href={to("commit", row.commit)}>
            <code>{short(row.commit)}</code>
          </a>
        ),
        row.stage ? `${row.stage}, step ${row.stageSteps + 1}` : <Badge key="state" of={stateOf(row)} />,
      ])}
    />
  );
}

export function RunPage({ id }: { id: string }): Element {
  return (
    <Load<"run"> of={["run", id]}>
      {({ run, status, reason, started, sandbox, models, usage, rows, plans, inherited, conversations, result }) => (
        <>
          <h1>
            {plain(run)} <Badge of={status} />
          </h1>
          <p class="meta">
            <span>{when(started)}</span>
            <span>{plain([...new Set(Object.values(models))].join(", "))}</span>
            <span>{plain(sandbox)}</span>
            <span>{describeUsage(usage)}</span>
          </p>
          <Notices of={[reason]} />
          {result && <Evaluation run={run} report={result as Reported} />}
          {!result && rows.length > 0 && (
            <>
              <h2>Episodes</h2>
              <Episodes run={run} rows={rows} />
            </>
          )}
          {[...new Set(plans.map(({ conversation }) => conversation))].map((name) => (
            <section key={name}>
              <h2>
                Plans and hypotheses <span class="dim">{plain(name)}</span>
              </h2>
              <Hypotheses
                run={run}
                inherited={inherited}
                plans={plans.filter(({ conversation }) => conversation === name)}
              />
            </section>
          ))}
          <p class="meta">
            {conversations.map((name) => (
              <a key={name} href={to("episode", run, name)} data-item>
                Transcript of {plain(name)}
              </a>
            ))}
          </p>
        </>
      )}
    </Load>
  );
}
