import type { Contrast, Report } from "./report.ts";
import { dollars, type Format, percent, type Setup, score } from "./wording.ts";

const shown = (value: number | null, format: Format): string | null => (value === null ? null : format(value));

/** The model and the agent with which an arm's attempts were made. */
function makersOf(
  { memories, models, settings }: Report & Setup,
  arm: string | null,
): { model?: string; agent: string } {
  const own = memories.find((memory) => memory.arm === arm);
  return { model: own?.model ?? models?.actor, agent: `${own?.agent ?? settings?.agent ?? "actor"}` };
}

/** A table of the arms, with its heading, and what a reader has to know of it. Undefined if there are no such figures. */
export function describeArms(report: Report & Setup): { rows: (string | null)[][]; lines: string[] } | undefined {
  const { byArm, memories } = report;
  if (!byArm) return undefined;
  const isLabelled = memories.some(({ name }) => name);
  const arms = byArm.map((tally, index) => ({ ...tally, ...(memories[index] as Report["memories"][number]) }));
  const rows = arms.map((arm) => {
    const { model = null, agent } = makersOf(report, arm.arm);
    const share = (amount: number): string => `${amount} of ${arm.attempts}`;
    const opened = `${share(arm.opened)}${arm.unobserved > 0 ? `, ${arm.unobserved} unknown` : ""}`;
    return [
      arm.label,
      ...(isLabelled ? [arm.name ?? null, model, agent] : []),
      ...[shown(arm.mean, score), shown(arm.costUsd, dollars), shown(arm.costPerSolvedUsd, dollars)],
      ...(arm.commit ? [share(arm.offered), opened] : [null, null]),
      ...[arm.meanIfOpened, arm.meanIfUnopened].map((mean) => (arm.commit ? shown(mean, score) : null)),
    ];
  });
  const heading = ["arm", ...(isLabelled ? ["memory", "model", "agent"] : []), "score", "cost", "per solved"];
  const unread = arms.filter(
    ({ commit, attempts, opened, unobserved }) => commit && attempts > 0 && opened + unobserved === 0,
  );
  const isMixed = arms.some(({ meanIfOpened, meanIfUnopened }) => meanIfOpened !== null && meanIfUnopened !== null);
  return {
    rows: [[...heading, "notes offered", "opened", "score if opened", "if not"], ...rows],
    lines: [
      ...unread.map(({ label, offered }) =>
        offered > 0
          ? `No attempt of ${label} opened the notes, so its score says nothing of what they hold.`
          : `The model of ${label} was never told of the notes, so its score says nothing of them.`,
      ),
      ...(isMixed ? ["An agent chooses when to open notes, so the last two columns show no cause."] : []),
    ],
  };
}

/** For arms with different models or agents: how far one may fall short of the other, and at what cost. */
export function describeTradeOff(report: Report & Setup, { arm, against, arms, effect }: Contrast): string[] {
  const [own, other] = [arm, against].map((name) => JSON.stringify(makersOf(report, name)));
  if (!effect || effect.low === null || effect.withheld || own === other) return [];
  const [cost, otherCost] = [arms.memory.costUsd, arms.baseline?.costUsd];
  const bound = effect.low >= 0 ? "at least as high as" : `at worst ${score(-effect.low)} below`;
  const price = cost !== null && otherCost ? `, at ${percent(cost / otherCost)} of its cost` : "";
  return [
    `These arms differ in their model or their agent. By that interval, ${arm} scores ${bound} ${against}${price}.`,
  ];
}
