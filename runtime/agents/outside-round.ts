import type { OutsideAgent } from "../../adapters/agents/choice.ts";
import type { SkillSource } from "../../adapters/exports/skill-layout.ts";
import type { Reads, Submission, Uptake } from "../../audits/journal/events.ts";
import { TOLD } from "../../audits/journal/trajectory.ts";
import { attachMemory } from "../../memory-dir/attachment.ts";
import { watchReads } from "../../memory-dir/reads.ts";
import { TAUGHT } from "../../memory-dir/taught.ts";
import { isWithin } from "../../primitives/files.ts";
import { describeSecrets } from "../../roles/context.ts";
import { withGuide } from "../../roles/curriculum/briefing.ts";
import { runOutsideAgent } from "../../roles/outside-agent.ts";
import { AGENT_HOME, type Sandbox } from "../../sandbox/contract.ts";
import { shell } from "../../sandbox/transfer.ts";
import type { Episode } from "../attempt/episode.ts";
import { linkImageSkills } from "../attempt/image-skills.ts";
import { usesNotes } from "../run/settings.ts";
import { homeFor } from "./agent-home.ts";
import { UptakeWatch } from "./uptake-watch.ts";

/** A submission, with what was observed of the memory's use. */
export type Observed = Submission & { reads?: Reads; uptake?: Uptake };

/**
 * Has an outside agent work once in the episode's sandbox, from a fresh home. In a later round it gets the task again,
 * followed by `request`, and `earlier` is its last submission.
 */
export async function outsideRound(
  episode: Episode,
  agent: OutsideAgent,
  { request, earlier }: { request?: string; earlier?: Submission } = {},
): Promise<Observed> {
  const { id, run, roles, spec, candidate } = episode;
  const { instruction, environment, timeoutMs } = spec.task;
  const sandbox = candidate.sandbox as Sandbox;
  const { build, version } = await run.programs.of(agent, environment);
  const home = homeFor(agent, await skillOf(episode));
  await shell(sandbox, `mkdir -p ${AGENT_HOME}`);
  await attachMemory(sandbox, home.files, AGENT_HOME);
  const findOpened = await watchReads(sandbox, home.files, AGENT_HOME);
  await linkImageSkills(
    sandbox,
    environment,
    agent.skillFolders.map((folder) => `${AGENT_HOME}/${folder}`),
  );
  const watch = new UptakeWatch(home);

  const brief = [withGuide(run.prompts, instruction, environment.guide), describeSecrets(roles), request];
  const { steps, ...end } = await runOutsideAgent(roles, {
    episode: id,
    agent,
    version,
    entry: build?.entry ?? "",
    sandbox,
    instruction: brief.filter(Boolean).join("\n\n"),
    timeoutMs,
    skillFolder: home.skillFolder,
    conversations: earlier?.conversations ?? 0,
    onRequest: (history) => watch.hear(history),
  });
  const observed = watch.conclude(await findOpened(), steps);
  // The grader, and any service that the Verifier reaches, must find neither the notes nor the agent's sessions.
  await shell(sandbox, `chmod -R u+rwX ${AGENT_HOME}; rm -rf ${AGENT_HOME}`);
  const before = request ? [...(earlier?.actions ?? []), { action: TOLD, observation: request }] : [];
  return { ...end, ...observed, checks: [], actions: [...before, ...steps] };
}

/** The skill of the episode's memory, less what its arm is to lack. */
async function skillOf({ run, spec }: Episode): Promise<SkillSource | undefined> {
  const { memory: commit, without, task, isUnscored: isPractice = false } = spec;
  if (!commit) return undefined;
  const source = await run.skillAt(commit);
  const isGiven = (path: string): boolean => (usesNotes(run.settings) || path === TAUGHT) && !isWithin(path, without);
  return {
    ...source,
    notes: source.notes.filter(({ path }) => isGiven(path)),
    lessons: source.lessons.filter(run.lessons.acceptorFor({ task, without, isPractice })),
  };
}
