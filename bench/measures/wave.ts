import assert from "node:assert/strict";
import { duration, size } from "../figures.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { runWave, timeOf, type WaveSpec } from "../rsi.ts";
import { attempt, learning, planning, verification } from "../script.ts";

const WAVE: WaveSpec = { episodes: 64, steps: 4, concurrency: 32, delayMs: 500 };

/** What the wave would take if only the model took time: a plan, the attempts side by side, then learning in order. */
function idealSchedule({ episodes, steps, concurrency, delayMs }: WaveSpec): { practiceMs: number; totalMs: number } {
  const rounds = Math.ceil(episodes / concurrency);
  const practiceCalls = planning(episodes).length + rounds * (attempt(steps).length + verification().length);
  return { practiceMs: practiceCalls * delayMs, totalMs: (practiceCalls + episodes * learning(0).length) * delayMs };
}

export async function waveTime(bench: Bench): Promise<Row[]> {
  const { workMs, peakBytes, events } = await runWave(bench, WAVE);
  assert(peakBytes > 0, "The peak memory could not be read from /proc.");
  const ideal = idealSchedule(WAVE);
  const excess = workMs / ideal.totalMs - 1;
  const practiceMs = timeOf(events, "verdict.given") - timeOf(events, "run.started");
  const whole = `${duration(workMs)} against ${duration(ideal.totalMs)}`;
  const practice = `${duration(practiceMs)} against ${duration(ideal.practiceMs)}`;
  return [
    {
      measure: `A wave of ${WAVE.episodes} episodes on bubblewrap, ${WAVE.concurrency} at once, ${WAVE.delayMs} ms a call`,
      figures: `**${(excess * 100).toFixed(1)}% over**: ${whole}; up to the last verdict, ${practice}`,
      target: "within 15% of the ideal schedule",
      result: judge(excess <= 0.15),
    },
    {
      measure: "Host memory in that wave",
      figures: `**${size(peakBytes)}**`,
      target: "under 300 MB",
      result: judge(peakBytes < 300e6),
    },
  ];
}
