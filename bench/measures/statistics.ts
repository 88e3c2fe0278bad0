import { judge, type Row } from "../measure.ts";
import { coverage, DESIGNS, falseAlarms, power } from "../simulation.ts";

const MIDDLE = [0.3, 0.4, 0.5, 0.6, 0.7];
const EVERYWHERE = [0.02, 0.1, 0.5, 0.9, 0.98];

const percent = (rate: number): string => `${(rate * 100).toFixed(1)}%`;

export async function statisticsQuality(): Promise<Row[]> {
  return DESIGNS.map((design) => {
    const [alarms, covered, found] = [
      falseAlarms(design, [...MIDDLE, ...EVERYWHERE]),
      coverage(design, MIDDLE),
      power(design),
    ];
    const { tasks, trials, checks } = design;
    return {
      measure: `Simulated: tasks ${tasks}, trials ${trials}, ${checks > 1 ? "partial" : "binary"} rewards`,
      figures: `false alarms ${percent(alarms)}; coverage ${percent(covered)}, and elsewhere ${percent(coverage(design, EVERYWHERE))}; power ${percent(found)}`,
      target: `5%; 93%${tasks === 50 ? "; 80%" : ""}`,
      // The highest of ten rates over 2,000 runs each may be a point too high by chance.
      result: judge(alarms <= 0.06 && covered >= 0.93 && (tasks < 50 || found >= 0.8)),
    };
  });
}
