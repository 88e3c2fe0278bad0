import { count } from "../../../primitives/text.ts";
import { describeArms, describeTradeOff } from "../../evaluation/arm-wording.ts";
import type { Comparison } from "../../evaluation/comparison.ts";
import type { Report } from "../../evaluation/report.ts";
import { describeEffect, describeNotes, describePayback, intervalCells, type Setup } from "../../evaluation/wording.ts";
import { Badge, type Element, plain } from "./parts.tsx";
import { bar, Curve, interval, Plot, pair, roundedUp } from "./plots.tsx";

const COSTS = [
  ["costUsd", "Dollars for an attempt"],
  ["tokens", "Tokens for an attempt"],
  ["steps", "Steps for an attempt"],
] as const;

function Paired({ comparison, labels, group }: { comparison: Comparison; labels: string[]; group: string }): Element {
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
  return (
    <section class="card">
      <header>
        {plain(labels.join(" against "))}, on {count(byTask.length, `${group} task`)} <Badge of={effect?.conclusion} />
      </header>
      {effect && (
        <p>
          Difference {intervalCells(effect).join(", 95% interval ")}. {describeEffect(effect).join(" ")}
        </p>
      )}
      <div class="plots">
        <Plot
          title={`Score for each task: ● ${labels[0]}${labels[1] ? `, ○ ${labels[1]}` : ""}`}
          from={least}
          to={most}
          rows={rows.map(({ task, memory, baseline }) => pair(task, memory, baseline))}
        />
        {differences && (
          <Plot
            title="Difference, with its 95% interval"
            from={least - most}
            to={most - least}
            rows={differences.map(([label, one]) => interval(label, intervalCells(one).join(", from "), one))}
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
    </section>
  );
}

function Arms({ report }: { report: Report & Setup }): Element | null {
  const { rows: [heading, ...rows] = [], lines = [] } = describeArms(report) ?? {};
  if (!heading) return null;
  return (
    <section class="card">
      <table>
        <thead>
          <tr>
            {heading.map((cell) => (
              <th key={cell}>{cell}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row[0]}>
              {row.map((cell, column) => (
                <td key={column}>{plain(cell ?? "")}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {lines.map((line) => (
        <p key={line}>{plain(line)}</p>
      ))}
    </section>
  );
}

export function Evaluation({ report }: { report: Report & Setup }): Element {
  const { memories, comparisons, curve, arms, against } = report;
  const labelOf = (arm: string): string => memories.find((memory) => memory.arm === arm)?.label ?? arm;
  const start =
    against && labelOf(against) === "empty" && typeof arms.baseline?.mean === "number"
      ? [{ snapshot: "empty", mean: arms.baseline.mean, effect: null }]
      : [];
  const points = [...start, ...(curve ?? [])].flatMap(({ snapshot: label, mean, effect }) => {
    const reach = (bound: number | null = null): number => (bound ?? 0) - (effect?.difference ?? 0);
    return mean === null ? [] : { label, mean, low: mean + reach(effect?.low), high: mean + reach(effect?.high) };
  });
  const { cautions, notes } = describeNotes(report);
  return (
    <>
      {cautions.map((line) => (
        <p key={line} class="notice">
          {plain(line)}
        </p>
      ))}
      <Arms report={report} />
      {curve && (
        <section class="card">
          <div class="plots">
            <Curve points={points} />
          </div>
        </section>
      )}
      {comparisons.map((contrast) => {
        const { arm, against: other, scope, onExposed, payback } = contrast;
        const labels = [arm, other ?? []].flat().map(labelOf);
        return (
          <div key={`${arm} ${other}`}>
            <Paired comparison={contrast} labels={labels} group={scope} />
            {describeTradeOff(report, contrast).map((line) => (
              <p key={line}>{plain(line)}</p>
            ))}
            {payback && <p class="dim">{describePayback(payback)}</p>}
            {onExposed && scope === "held-out" && <Paired comparison={onExposed} labels={labels} group="exposed" />}
          </div>
        );
      })}
      <ul class="dim">
        {notes.map((line) => (
          <li key={line}>{plain(line)}</li>
        ))}
      </ul>
    </>
  );
}
