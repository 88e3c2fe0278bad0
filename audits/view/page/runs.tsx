import type { Report } from "../../evaluation/report.ts";
import { describeUsage, type Setup } from "../../evaluation/wording.ts";
import type { Document } from "./data.ts";
import { Evaluation } from "./evaluation.tsx";
import { Badge, type Element, Load, plain, short, Table, when } from "./parts.tsx";
import { to } from "./route.ts";

type Run = Document<"run">;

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

/** One Curriculum's hypotheses, with a column for each of its plans. */
function Hypotheses({ run, plans }: { run: string; plans: Run["plans"] }): Element {
  const latest = new Map(plans.flatMap(({ hypotheses }) => hypotheses.map((one) => [one.id, one] as const)));
  const cell = ({ hypotheses, projects }: Run["plans"][number], id: string): Element => (
    <>
      <Badge of={hypotheses.find((one) => one.id === id)?.status} />
      {projects
        .filter(({ tests }) => tests?.includes(id))
        .map((project) => (
          <a key={project.id} class="block" href={to("episode", run, project.id)}>
            {plain(project.id)}
          </a>
        ))}
    </>
  );
  return (
    <>
      {latest.size > 0 && (
        <Table
          heads={["Hypothesis", ...plans.map((_, index) => `Plan ${index + 1}`)]}
          rows={[...latest.values()].map(({ id, claim, evidence }) => [
            <div key="claim">
              <b>{plain(id)}</b> {plain(claim)}
              <p class="dim">{plain(evidence.join(" "))}</p>
            </div>,
            ...plans.map((plan) => cell(plan, id)),
          ])}
        />
      )}
      <ol>
        {plans.map(({ decision, rationale }, index) => (
          <li key={index}>
            <Badge of={decision} /> {plain(rationale)}
          </li>
        ))}
      </ol>
    </>
  );
}

function Episodes({ run, rows }: Pick<Run, "run" | "rows">): Element {
  return (
    <Table
      heads={["Episode", "Verdict", "Reward", "Steps", "Commit", ""]}
      rows={rows.map(
        ({ id, verdict, reward, actorSteps, commit, stage, stageSteps, refused, undone, error, suspended }) => [
          <a key="episode" href={to("episode", run, id)} data-item>
            {plain(id)}
          </a>,
          <Badge key="verdict" of={verdict} />,
          reward,
          actorSteps,
          commit && (
            <a key="commit" href={to("commit", commit)}>
              <code>{short(commit)}</code>
            </a>
          ),
          stage ? (
            `${stage}, step ${stageSteps + 1}`
          ) : (
            <Badge
              key="state"
              of={error ? "error" : refused ? "refused" : undone ? "undone" : suspended ? "suspended" : null}
            />
          ),
        ],
      )}
    />
  );
}

export function RunPage({ id }: { id: string }): Element {
  return (
    <Load<"run"> of={["run", id]}>
      {({ run, status, started, models, usage, rows, plans, conversations, result }) => (
        <>
          <h1>
            {plain(run)} <Badge of={status} />
          </h1>
          <p class="meta">
            <span>{when(started)}</span>
            <span>{plain([...new Set(Object.values(models))].join(", "))}</span>
            <span>{describeUsage(usage)}</span>
          </p>
          {result && <Evaluation report={result as Report & Setup} />}
          {rows.length > 0 && (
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
              <Hypotheses run={run} plans={plans.filter(({ conversation }) => conversation === name)} />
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
