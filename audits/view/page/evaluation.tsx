import type { Comparison } from "../../evaluation/comparison.ts";
import { armLabel, type Reported, reportSections, type Section } from "../../evaluation/report-sections.ts";
import { intervalCells } from "../../evaluation/wording.ts";
import { Badge, type Element, Notices, plain, Table } from "./parts.tsx";
import { bar, Curve, interval, Plot, pair, roundedUp } from "./plots.tsx";
import { to } from "./route.ts";

const COSTS = [
  ["costUsd", "Dollars for an attempt"],
  ["tokens", "Tokens for an attempt"],
  ["steps", "Steps for an attempt"],
] as const;

interface Props {
  run: string;
  report: Reported;
}

function Paired({ run, report, comparison, labels }: Props & { comparison: Comparison; labels: string[] }): Element {
  const { arms, effect, changes, byTask } = comparison;
  const scores = [0, 1, ...byTask.flatMap(({ memory, baseline }) => [memory, baseline ?? 0])];
  const [least, most] = [Math.min(...scores), Math.max(...scores)];
  const rows = byTask.toSorted(
    (one, other) => other.memory - (other.baseline ?? 0) - (one.memory - (one.baseline ?? 0)),
  );
  const differences = effect &&
    changes && [
      ["mean score", effect] as const,
      ["full credit", changes.fullCredit] as const,
      ["first verdict", changes.firstPass] as const,
    ];
  const sides = [arms.memory, arms.baseline ?? []].flat();
  const attemptsOf = (task: string): string[] =>
    labels.flatMap(
      (label) => report.attempts.find((one) => one.task === task && armLabel(report, one.arm) === label)?.id ?? [],
    );
  return (
    <>
      <Plot
        title={`Score for each task: ● ${labels[0]}${labels[1] ? `, ○ ${labels[1]}` : ""}`}
        from={least}
        to={most}
        rows={rows.map(({ task, memory, baseline }) => ({
          ...pair(task, memory, baseline),
          href: to("task", run, task, ...attemptsOf(task)),
        }))}
      />
      <div>
        {differences && (
          <Plot
            title="Difference, with its 95% interval"
            from={least - most}
            to={most - least}
            rows={differences.flatMap(([label, one]) =>
              one.difference === null ? [] : interval(label, intervalCells(one)[0] as string, one),
            )}
          />
        )}
        {COSTS.map(([name, title]) => {
          const values = sides.flatMap((side) => side[name] ?? []);
          return (
            values.length === sides.length && (
              <Plot
                key={name}
                title={title}
                from={0}
                to={roundedUp(Math.max(...values))}
                rows={values.map((value, side) => bar(labels[side] ?? "", value, side === 0))}
              />
            )
          );
        })}
      </div>
    </>
  );
}

function LearningCurve({ report }: Props): Element {
  const { against, arms, curve } = report;
  const start =
    against && armLabel(report, against) === "empty" && typeof arms.baseline?.mean === "number"
      ? [{ snapshot: "empty", mean: arms.baseline.mean, effect: null }]
      : [];
  const points = [...start, ...(curve ?? [])].flatMap(({ snapshot: label, mean, effect }) => {
    const reach = (bound: number | null = null): number => (bound ?? 0) - (effect?.difference ?? 0);
    return mean === null ? [] : { label, mean, low: mean + reach(effect?.low), high: mean + reach(effect?.high) };
  });
  return <Curve points={points} />;
}

function Figures({ section, ...props }: Props & { section: Section }): Element | null {
  const { title, rows: [heads, ...rows] = [], lines = [], plotted } = section;
  if (!heads && lines.length === 0) return null;
  const compared = plotted && "comparison" in plotted ? plotted : undefined;
  return (
    <section class="card">
      {title && (
        <header>
          {plain(title)} <Badge of={compared?.comparison.effect?.conclusion} />
        </header>
      )}
      {heads && <Table heads={heads.map(String)} rows={rows.map((row) => row.map((cell) => cell ?? "-"))} />}
      {lines.map((line) => (
        <p key={line}>{plain(line)}</p>
      ))}
      {plotted && (
        <div class="plots">{compared ? <Paired {...props} {...compared} /> : <LearningCurve {...props} />}</div>
      )}
    </section>
  );
}

export function Evaluation({ run, report }: Props): Element {
  const { attempts, cautions, figures } = reportSections(report);
  const [heads = [], ...rows] = attempts.rows ?? [];
  const linked = report.attempts.map(({ id, task }, index) => [
    <a key="task" href={to("task", run, task)} data-item>
      {plain(task)}
    </a>,
    ...(rows[index] ?? []).slice(1).map((cell) => cell ?? "-"),
    <a key="attempt" href={to("episode", run, id)}>
      transcript
    </a>,
  ]);
  return (
    <>
      <Notices of={[...(cautions.lines ?? []), ...report.failures]} />
      {figures.map((section, index) => (
        <Figures key={index} run={run} report={report} section={section} />
      ))}
      <h2>Attempts</h2>
      <Notices of={attempts.lines ?? []} />
      <Table heads={[...heads.map(String), ""]} rows={linked} />
    </>
  );
}
