import { groupBy, uniqBy } from "es-toolkit/array";
import { UserError } from "../../primitives/errors.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { type Claim, claimsOf, disagree, stanceOf } from "./contradictions.ts";
import type { Lesson, LessonEdits } from "./lesson.ts";
import { adviceText, formatLesson, isWithheld, MAX_LESSON_KB, pathOf, sourcesOf } from "./lesson.ts";
import type { LessonIndex } from "./lesson-index.ts";
import { findNearCopies } from "./near-copies.ts";
import { NEIGHBOURS } from "./ranker.ts";
import { termsOf } from "./terms.ts";

/** Lessons this alike are compared sentence by sentence. */
const CLOSE = 0.7;
/** A merge may make a lesson this long. */
const MAX_MERGED_LENGTH = 4000;

export interface ConsolidationRules {
  dedupThreshold: number;
  mergeThreshold: number;
  enableContradictionDetection: boolean;
  /** Decides for two close lessons, in place of the built-in rule. */
  contradicts?(one: Lesson, other: Lesson): boolean | Promise<boolean>;
  isStale(lesson: Lesson): boolean;
}

/** One thing that consolidation does. `other` is the lesson that stays, or the one that says the opposite. */
export interface Action {
  action: "pruned" | "contradiction" | "duplicate" | "merged";
  id: string;
  title: string;
  other?: string;
}

export function describeAction({ action, id, title, other }: Action): string {
  const relation = { pruned: "", contradiction: ` with ${other}`, duplicate: ` of ${other}`, merged: ` into ${other}` }[
    action
  ];
  return oneLine(`${id}: ${action}${relation}: ${title}`, 160);
}

export function describeCounts(actions: readonly Action[]): string {
  const { duplicate, merged, pruned, contradiction } = countActions(actions);
  return `${count(duplicate, "duplicate")} removed, ${merged} merged, ${pruned} pruned, ${count(contradiction, "contradiction")} flagged.`;
}

export function countActions(actions: readonly Action[]): Record<Action["action"], number> {
  const counts = { duplicate: 0, merged: 0, pruned: 0, contradiction: 0 };
  for (const { action } of actions) counts[action]++;
  return counts;
}

/** The surer and then the older lesson is the one that stays. */
function bestFirst(one: Lesson, other: Lesson): number {
  return (
    other.confidence - one.confidence || one.created.localeCompare(other.created) || one.id.localeCompare(other.id)
  );
}

/** Works out a consolidation, and changes nothing. A lesson is removed by at most one action, so the counts are true. */
export async function consolidate(
  index: LessonIndex,
  rules: ConsolidationRules,
): Promise<Pick<Draft, "actions" | "edits" | "lessons">> {
  const draft = new Draft(index.lessons);
  if (index.lessons.size === 0) return draft;
  const neighbours = (await index.ranker()).neighbours(Math.min(CLOSE, rules.mergeThreshold, rules.dedupThreshold));
  const close = (id: string, least: number): string[] =>
    (neighbours.get(id) ?? []).flatMap((other) => (other.similarity >= least ? other.id : []));
  const claims = new Map([...index.lessons].map(([id, lesson]) => [id, claimsOf(lesson)]));
  const clash = (one: Lesson, other: Lesson): boolean => disagree(claims.get(one.id) ?? [], claims.get(other.id) ?? []);

  for (const lesson of draft.free()) if (rules.isStale(lesson)) draft.remove("pruned", lesson);
  if (rules.enableContradictionDetection)
    await flagContradictions(draft, claims, (id) => close(id, CLOSE), rules.contradicts ?? clash);

  const sameAdvice = (lesson: Lesson): string =>
    `${lesson.byRules ? lesson.query : ""}\0${adviceText(lesson).replace(/\s+/g, " ")}`;
  for (const [kept, ...copies] of Object.values(groupBy(draft.free(), sameAdvice)))
    for (const copy of copies) draft.fold("duplicate", copy, (kept as Lesson).id);

  // One piece of advice may come from tasks that have nothing in common. It is merged, since a word of difference can matter.
  const advice = new Map(draft.free().flatMap((lesson) => (lesson.byRules ? [] : [[lesson.id, adviceText(lesson)]])));
  const reworded = await findNearCopies(advice, 2 * rules.mergeThreshold - 1);

  // Nearness need not be mutual, so the lesson that stays is asked of both sides.
  for (const [action, closeTo] of [
    ["duplicate", (id: string) => close(id, rules.dedupThreshold)],
    ["merged", (id: string) => [...close(id, rules.mergeThreshold), ...(reworded.get(id) ?? [])]],
  ] as const) {
    for (const { id } of draft.free().reverse()) {
      for (const otherId of closeTo(id)) {
        const [kept, lost] = [id, otherId].flatMap((one) => draft.lessons.get(one) ?? []).sort(bestFirst);
        if (!kept || !lost || isWithheld(kept) || isWithheld(lost) || kept.outcome !== lost.outcome) continue;
        if (
          clash(kept, lost) ||
          kept.compatible?.includes(lost.id) ||
          (action === "merged" && kept.byRules !== lost.byRules)
        )
          continue;
        // A long task can make two different lessons look alike, and a duplicate's words are dropped.
        if (action === "duplicate" && !saysNoMore(lost, kept)) continue;
        draft.fold(action, lost, kept.id);
      }
    }
  }
  return draft;
}

function saysNoMore(one: Lesson, other: Lesson): boolean {
  const known = new Set(termsOf(adviceText(other)));
  const terms = [...new Set(termsOf(adviceText(one)))];
  return terms.filter((term) => known.has(term)).length >= 0.8 * terms.length;
}

/** Among close lessons, and between any two that hold one sentence with and without a negation. */
async function flagContradictions(
  draft: Draft,
  claims: ReadonlyMap<string, Claim[]>,
  closeTo: (id: string) => string[],
  contradicts: NonNullable<ConsolidationRules["contradicts"]>,
): Promise<void> {
  const held = [...draft.lessons.keys()].flatMap((id) => (claims.get(id) ?? []).map((claim) => ({ id, claim })));
  const holders = groupBy(held, ({ claim }) => stanceOf(claim));
  const seen = new Set<string>();
  for (const id of [...draft.lessons.keys()].sort()) {
    const opposed = (claims.get(id) ?? []).flatMap((claim) =>
      (holders[stanceOf({ ...claim, isNegated: !claim.isNegated })] ?? []).slice(0, NEIGHBOURS).map((one) => one.id),
    );
    for (const otherId of [...closeTo(id), ...opposed]) {
      const [one, other] = [draft.lessons.get(id) as Lesson, draft.lessons.get(otherId)];
      const pair = [id, otherId].sort().join(" ");
      // The lessons of one trajectory were written together, to stand side by side.
      if (
        !other ||
        seen.has(pair) ||
        id === otherId ||
        (one.trajectory && one.trajectory === other.trajectory && one.outcome === other.outcome)
      )
        continue;
      seen.add(pair);
      const isKnown = [one.contradicts, one.compatible].some((ids) => ids?.includes(otherId));
      if (!isKnown && (await contradicts(one, other))) draft.flag(one, other);
    }
  }
}

class Draft {
  readonly lessons: Map<string, Lesson>;
  readonly actions: Action[] = [];
  readonly edits: LessonEdits = new Map();

  constructor(lessons: ReadonlyMap<string, Lesson>) {
    this.lessons = new Map(lessons);
  }

  /** A withheld lesson waits for a person, and nothing else happens to it. */
  free(): Lesson[] {
    return [...this.lessons.values()].filter((lesson) => !isWithheld(lesson)).sort(bestFirst);
  }

  flag(one: Lesson, other: Lesson): void {
    this.#put({ ...one, contradicts: [...(one.contradicts ?? []), other.id] });
    this.#put({ ...other, contradicts: [...(other.contradicts ?? []), one.id] });
    this.actions.push({ action: "contradiction", id: one.id, title: one.title, other: other.id });
  }

  remove(action: Action["action"], lesson: Lesson, other?: string): void {
    this.lessons.delete(lesson.id);
    this.edits.set(pathOf(lesson), null);
    this.actions.push({ action, id: lesson.id, title: lesson.title, other });
  }

  /** The lesson that stays takes over the other's sources, so that no task is later given what came from itself. */
  fold(action: "duplicate" | "merged", lost: Lesson, keptId: string): void {
    const kept = this.lessons.get(keptId) as Lesson;
    const [, ...also] = uniqBy([...sourcesOf(kept), ...sourcesOf(lost)], ({ task, query }) => `${task}\0${query}`);
    const added =
      action === "merged" ? lost.content.split(/\n{2,}/).filter((part) => !kept.content.includes(part)) : [];
    const heading = added.length > 0 && lost.title !== kept.title ? [`${lost.title}: ${lost.description}`.trim()] : [];
    const folded = {
      ...kept,
      also,
      content: [kept.content, ...heading, ...added].join("\n\n"),
      created: [kept.created, lost.created].sort()[1] as string,
      compatible: [...new Set([...(kept.compatible ?? []), ...(lost.compatible ?? [])])],
    };
    if (
      (added.length > 0 && folded.content.length > MAX_MERGED_LENGTH) ||
      formatLesson(folded).length > MAX_LESSON_KB << 10
    )
      return;
    this.#put(folded);
    this.remove(action, lost, keptId);
  }

  #put(lesson: Lesson): void {
    this.lessons.set(lesson.id, lesson);
    this.edits.set(pathOf(lesson), lesson);
  }
}

/** Keeps these lessons, and deletes the others that contradict them. Kept ones are not flagged against each other again. */
export function settle(lessons: ReadonlyMap<string, Lesson>, keep: readonly string[]): LessonEdits {
  const kept = keep.map((id) => {
    const lesson = lessons.get(id);
    if (lesson && isWithheld(lesson)) return lesson;
    throw new UserError(lesson ? `The lesson ${id} is in no contradiction.` : `This namespace has no lesson ${id}.`, {
      fix: "`rsi bank list --withheld` shows those that wait to be settled.",
    });
  });
  const lost = new Set(kept.flatMap(({ contradicts = [] }) => contradicts.filter((id) => !keep.includes(id))));
  const edits: LessonEdits = new Map();
  for (const lesson of lessons.values()) {
    const { id, contradicts = [], compatible = [] } = lesson;
    if (lost.has(id)) edits.set(pathOf(lesson), null);
    else if (keep.includes(id))
      edits.set(pathOf(lesson), {
        ...lesson,
        contradicts: [],
        overrules: [...(lesson.overrules ?? []), ...contradicts.filter((other) => lost.has(other))],
        compatible: [...compatible, ...contradicts.filter((other) => !lost.has(other))],
      });
    else if (contradicts.some((other) => lost.has(other)))
      edits.set(pathOf(lesson), { ...lesson, contradicts: contradicts.filter((other) => !lost.has(other)) });
  }
  return edits;
}
