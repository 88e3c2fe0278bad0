import type { ComponentChildren } from "preact";
import type { Interval } from "../../evaluation/statistics.ts";
import { type Element, plain } from "./parts.tsx";

const WIDTH = 560;
const LABELS = 170;
const ROW = 24;

type Scale = (value: number) => number;

export interface PlotRow {
  label: string;
  /** Says in words what is drawn. */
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
  const x: Scale = (value) => LABELS + ((value - from) / (to - from || 1)) * (WIDTH - LABELS - 24);
  const bottom = rows.length * ROW + 4;
  const ticks = [0, 1, 2, 3, 4].map((step) => from + ((to - from) * step) / 4);
  return (
    <figure>
      <figcaption>{plain(title)}</figcaption>
      <svg
        viewBox={`0 0 ${WIDTH} ${bottom + 18}`}
        role="img"
        aria-label={plain(`${title}. ${rows.map(({ label, text }) => `${label}: ${text}`).join("; ")}`)}
      >
        {ticks.map((tick) => (
          <g key={tick}>
            <line class={tick === 0 ? "zero" : "grid"} x1={x(tick)} x2={x(tick)} y2={bottom} />
            <text class="tick" x={x(tick)} y={bottom + 14}>
              {Number(tick.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 5 })}
            </text>
          </g>
        ))}
        {rows.map(({ label, text, draw }, index) => (
          <g key={index} transform={`translate(0 ${index * ROW + ROW / 2})`}>
            <title>{plain(`${label}: ${text}`)}</title>
            <text class="name" x={LABELS - 14} y="4">
              {plain(label.length > 24 ? `${label.slice(0, 23)}…` : label)}
            </text>
            {draw(x)}
          </g>
        ))}
      </svg>
    </figure>
  );
}

/** A filled dot for the memory, and a ring for what it is compared with. */
export function pair(label: string, memory: number, baseline: number | null): PlotRow {
  return {
    label,
    text: `${memory.toFixed(2)}${baseline === null ? "" : ` against ${baseline.toFixed(2)}`}`,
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
    text: `${Number(value.toPrecision(4))}`,
    draw: (x) => <rect class={isMemory ? "dot" : "other"} x={x(0)} y="-7" width={x(value) - x(0)} height="14" />,
  };
}

/** Mean scores in the order of the snapshots, each with the interval of its difference from the baseline. */
export function Curve({ points }: { points: { label: string; mean: number; low: number; high: number }[] }): Element {
  const top = Math.max(1, ...points.map(({ mean }) => mean));
  const x: Scale = (index) => 70 + (index / Math.max(1, points.length - 1)) * (WIDTH - 120);
  const y: Scale = (value) => 170 - (Math.min(top, Math.max(0, value)) / top) * 160;
  return (
    <figure>
      <figcaption>Learning curve: mean score, with the 95% interval of the difference</figcaption>
      <svg
        viewBox={`0 0 ${WIDTH} 196`}
        role="img"
        aria-label={plain(
          `Learning curve. ${points.map(({ label, mean }) => `${label}: ${mean.toFixed(2)}`).join("; ")}`,
        )}
      >
        {[0, top / 2, top].map((tick) => (
          <g key={tick}>
            <line class="grid" x1="40" x2={WIDTH - 20} y1={y(tick)} y2={y(tick)} />
            <text class="name" x="34" y={y(tick) + 4}>
              {tick}
            </text>
          </g>
        ))}
        <polyline class="curve" points={points.map(({ mean }, index) => `${x(index)},${y(mean)}`).join(" ")} />
        {points.map(({ label, mean, low, high }, index) => (
          <g key={index} transform={`translate(${x(index)} 0)`}>
            <line class="range" y1={y(low)} y2={y(high)} />
            <circle class="dot" cy={y(mean)} r="4.5" />
            <text class="tick" y="190">
              {plain(label.slice(0, 16))}
            </text>
          </g>
        ))}
      </svg>
    </figure>
  );
}
