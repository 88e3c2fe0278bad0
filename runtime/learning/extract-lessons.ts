import type { Assessment, KeptTrajectory } from "../../audits/journal/trajectory.ts";
import type { Lesson } from "../../memory-dir/bank/lesson.ts";
import { UserError } from "../../primitives/errors.ts";
import { assess, distil } from "../../roles/bank/pipeline.ts";
import { reviewerFor } from "../../roles/bank/reviewer.ts";
import type { Episode } from "../attempt/episode.ts";
export interface Extraction {
  /** Of the first trajectory. */
  assessment: Assessment & { judge: string };
  lessons: Lesson[];
}

/** Judges each trajectory, and distils them together. They are given by the ids of their episodes, the one that counts first. */
export async function extractLessons(
  { id, run, roles, spec }: Episode,
  trajectories: ReadonlyMap<string, KeptTrajectory>,
): Promise<Extraction> {
  const { settings, journal, health } = run;
  const method = { ...run.bankMethod, distillationThreshold: settings.distillationThreshold };
  const origin = {
    namespace: settings.namespace,
    secrets: journal.secrets,
    reviewer: reviewerFor(roles, id),
    digest: spec.task.digest,
  };
  try {
    const assessed = [];
    for (const [episode, trajectory] of trajectories) {
      const assessment = await assess(trajectory, method, reviewerFor(roles, episode));
      journal.append({ type: "trajectory.judged", episode, ...assessment });
      assessed.push({ trajectory, assessment });
    }
    return {
      assessment: assessed[0]?.assessment as Extraction["assessment"],
      lessons: await distil(assessed, method, origin),
    };
  } catch (error) {
    // A judge or a distiller of the user's own would fail for every episode.
    if (error instanceof UserError) health.stopRun(error);
    throw error;
  }
}

/** The lessons that a model finds to go against what a person has said. */
export async function findDisagreeing({ id, run, roles }: Episode, statement: string): Promise<Lesson[]> {
  const related = await run.lessons.related(await run.memory.head(), statement);
  return related.length > 0 ? reviewerFor(roles, id).findDisagreeing(statement, related) : [];
}
