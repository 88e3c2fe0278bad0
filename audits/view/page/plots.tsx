import type { ComponentChildren } from "preact";
import type { Interval } from "../../evaluation/statistics.ts";
import { type Element, plain } from "./parts.tsx";

/** Gives a position as a percentage, so that a plot takes any width and its text keeps its size. */
type Scale = (value: number) => string;

export interface PlotRow {
  label: string;
  href?: string;
  /** Says in figures what is drawn. */
  text: string;
  draw(x: Scale): ComponentChildren;
}

/** The next end of an axis whose quarters are round numbers. */
export function roundedUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10) * power;
}

/** Labelled rows over one horizontal axis. */
export function Plot({ title, from, to, rows }: { title: string; from: number; to: number; rows: PlotRow[] }): Element {
  const x: Scale = (value) => `${((value - from) / (to - from || 1)) * 100}%`;
  const ticks = [from, (from + to) / 2, to];
  return (
    <figure aria-label={plain(title)}>
      <figcaption>{plain(title)}</figcaption>
      {rows.map(({ label, href, text, draw }, index) => (
        <div key={index} class="plot-row">
          {href ? <a href={href}>{plain(label)}</a> : <span>{plain(label)}</span>}
          <svg aria-hidden="true">
            {ticks.map((tick) => (
              <line key={tick} class={tick === 0 ? "zero" : "grid"} x1={x(tick)} x2={x(tick)} y2="24" />
            ))}
            <g transform="translate(0 12)">{draw(x)}</g>
          </svg>
          <span class="dim">{text}</span>
        </div>
      ))}
      <div class="plot-row">
        <span />
        <svg aria-hidden="true">
          {ticks.map((tick) => (
            <text key={tick} class="tick" x={x(tick)} y="14">
              {Number(tick.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 5 })}
            </text>
          ))}
        </svg>
      </div>
    </figure>
  );
}

/** A filled dot for the memory, and a ring for what it is compared with. */
export function pair(label: string, memory: number, baseline: number | null): PlotRow {
  return {
    label,
    text: `${memory.toFixed(2)}${baseline === null ? "" : ` / ${baseline.toFixed(2)}`}`,
    draw: (x) => (
      <>
        {baseline !== null && <line class={memory < baseline ? "loss" : "gain"} x1={x(baseline)} x2={x(memory)} />}
        {baseline !== null && <circle class="ring" cx={x(baseline)} r="7" />}
        <circle class="dot" cx={x(memory)} r="4.5" />
      </>
    ),
  };
}

export function interval(label: string, text: string, { difference, low, high }: Interval): PlotRow {
  return {
    label,
    text,
    draw: (x) =>
      difference !== null && (
        <>
          <line class="range" x1={x(low ?? 0)} x2={x(high ?? 0)} />
          <circle class="dot" cx={x(difference)} r="4.5" />
        </>
      ),
  };
}

export function bar(label: string, value: number, isMemory: boolean): PlotRow {
  return {
    label,
    text: Number(value.toPrecision(4)).toLocaleString("en-US", { maximumFractionDigits: 5 }),
    draw: (x) => <rect class={isMemory ? "dot" : "other"} y="-7" width={x(value)} height="14" />,
  };
}

/** Mean scores in the order of the snapshots, each with the interval of its difference from the baseline. */
export function Curve({ points }: { points: { label: string; mean: number; low: number; high: number }[] }): Element {
  const top = Math.max(1, ...points.map(({ mean }) => mean));
  const x: Scale = (index) => `${((index + 0.5) / points.length) * 100}%`;
  const y = (value: number): number => 170 - (Math.min(top, Math.max(0, value)) / top) * 160;
  return (
    <figure aria-label="Learning curve">
      <figcaption>Learning curve: mean score, with the 95% interval of the difference</figcaption>
      <svg height="180" aria-hidden="true">
        {[0, top / 2, top].map((tick) => (
          <g key={tick}>
            <line class="grid" x1="24" x2="100%" y1={y(tick)} y2={y(tick)} />
            <text y={y(tick) + 4}>{tick}</text>
          </g>
        ))}
        {points.map(({ mean, low, high }, index) => (
          <g key={index}>
            {index > 0 && (
              <line class="curve" x1={x(index - 1)} y1={y(points[index - 1]?.mean ?? 0)} x2={x(index)} y2={y(mean)} />
            )}
            <line class="range" x1={x(index)} x2={x(index)} y1={y(low)} y2={y(high)} />
            <circle class="dot" cx={x(index)} cy={y(mean)} r="4.5" />
          </g>
        ))}
      </svg>
      <div class="curve-labels">
        {points.map(({ label, mean }, index) => (
          <span key={index}>
            {plain(label)}: {mean.toFixed(2)}
          </span>
        ))}
      </div>
    </figure>
  );
}
