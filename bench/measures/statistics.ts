import { mean } from "../../audits/evaluation/statistics.ts";
import { judge, type Row } from "../measure.ts";
import { concludes, coverage, DESIGNS, falseAlarms, helps, holds, share, simulate } from "../simulation.ts";

const MEANS = [0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98];
const GAIN = { baseline: 0.4, memory: 0.7 };
/** The highest of several rates over 2,000 runs each may be a point above 5% by chance. */
const MAX_ALARMS = 0.06;

const POWERS = [
  { tasks: 12, trials: 3, truth: GAIN, least: 0.7 },
  { tasks: 12, trials: 10, truth: GAIN, least: 0.98 },
  { tasks: 5, trials: 5, truth: { baseline: 0.2, memory: 0.9 }, least: 0.95 },
];

const percent = (rate: number): string => `${(rate * 100).toFixed(1)}%`;

export async function statisticsQuality(): Promise<Row[]> {
  const errorRates = DESIGNS.map((design) => {
    const [alarms, covered] = [falseAlarms(design, MEANS), coverage(design, MEANS)];
    const found = share(simulate(design, GAIN), helps);
    const { tasks, trials, checks } = design;
    return {
      measure: `Simulated: tasks ${tasks}, trials ${trials}, ${checks > 1 ? "partial" : "binary"} rewards`,
      figures: `false alarms ${percent(alarms)}; coverage ${percent(covered.headline)}, and of general ${percent(covered.general)}; finds 0.4 to 0.7 ${percent(found)}`,
      target: "5%; 93%",
      result: judge(alarms <= MAX_ALARMS && Math.min(covered.headline, covered.general) >= 0.93),
    };
  });
  const powers = POWERS.map(({ tasks, trials, truth, least }) => {
    const found = share(simulate({ tasks, trials, checks: 1 }, truth), helps);
    return {
      measure: `Simulated: finds ${truth.baseline} to ${truth.memory}, tasks ${tasks}, trials ${trials}`,
      figures: percent(found),
      target: percent(least),
      result: judge(found >= least),
    };
  });
  return [...errorRates, ...powers, untilClear()];
}

function untilClear(): Row {
  const design = { tasks: 12, trials: 100, checks: 1 };
  const gains = simulate(design, GAIN, { untilClear: true });
  const trials = mean(gains.map((run) => run.trials));
  const alarms = Math.max(
    ...[0.1, 0.5, 0.9].map((baseline) => share(simulate(design, { baseline }, { untilClear: true }), concludes)),
  );
  const covered = share(gains, ({ headline, truth }) => holds(headline, truth));
  return {
    measure: "Simulated: --until-clear on 12 tasks, with a budget of 100 trials",
    figures: `0.4 to 0.7 takes ${trials.toFixed(2)} trials and is found ${percent(share(gains, helps))}; false alarms ${percent(alarms)}; coverage ${percent(covered)}`,
    target: "6.67 trials; 5%; 93%",
    result: judge(trials <= 20 / 3 && alarms <= MAX_ALARMS && covered >= 0.93),
  };
}
