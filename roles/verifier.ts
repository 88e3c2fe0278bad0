import type { Finding, Probe, Raised } from "../audits/journal/events.ts";
import type { Statement } from "../memory-dir/taught.ts";
import { abridge } from "../primitives/text.ts";
import type { Sandbox, View } from "../sandbox/contract.ts";
import { describeSecrets, type RoleContext, RoleError } from "./context.ts";
import { withGuide } from "./curriculum/briefing.ts";
import { describeStatements } from "./feedback-text.ts";
import { Conversation } from "./loop/conversation.ts";
import { type Acceptance, work } from "./loop/loop.ts";
import { type Check, LOOK, RUN, VERDICT, type VerdictArguments } from "./tools/specs.ts";

export const MIN_VERIFIER_STEPS = 20;
export const CONCLUDING_STEPS = 5;

const VIEWS: Record<View, string> = {
  rollback: "You are in a throwaway copy of the files that were left, with no network. You may change anything in it.",
  readonly:
    "You see the files that were left, read-only and with no network. Copy to /scratch what you need to change.",
  unprotected:
    "You are on the very machine that was left, and nothing undoes what you do there. Change nothing: only read, and copy to /scratch what you need to try.",
  live: "You are in a throwaway copy of the files that were left, and can reach the services that still run on localhost, and any others that the Actor could. Those services are the real ones: what you change through them stays changed, so only read from them where you can.",
};

type Judged = Omit<Finding, "outsideRollback"> & Pick<Raised, "questions">;

/** All that a Verifier is given. The Actor's transcript, summary and memory have no way in. */
export interface VerifierInput {
  episode: string;
  /** Counted from 1. Each round has a conversation of its own. */
  round: number;
  instruction: string;
  guide?: string;
  view: View;
  sandbox: Sandbox;
  /** The candidate's own sandbox, used only to capture its screen. */
  screen: Sandbox;
  /** Only in practice: the text of `--rules`, and what people have taught. */
  standard?: string;
  taught?: readonly Statement[];
  /** After `unverified`: that report, and the checks that the Actor offered in answer. */
  evidence?: { report: string; checks: readonly Check[] };
}

/** Rejects if the Verifier gives no verdict, since that says nothing about the candidate. */
export async function inspect(context: RoleContext, inspection: VerifierInput): Promise<Judged> {
  const { kind, models, prompts, limits } = context;
  const { episode, round, instruction, guide, view, sandbox, screen, evidence, standard, taught = [] } = inspection;
  // Prompts of their own, so that a replaced `verifier-task` cannot leave them out.
  const team = [
    standard && prompts.fill("verifier-rules", { standard }),
    taught.length > 0 && prompts.fill("verifier-taught", { statements: describeStatements(taught) }),
  ];
  const maxSteps = Math.max(MIN_VERIFIER_STEPS, limits.maxSteps);
  const offered = evidence && {
    report: evidence.report,
    checks: JSON.stringify(evidence.checks, null, 2).replaceAll("</", "<\\/"),
  };
  const conversation = new Conversation(
    context,
    {
      conversation: `${kind}/${episode}/verifier-${round}`,
      role: "verifier",
      episode,
      model: models.verifier ?? models.actor,
      system: prompts.fill("verifier"),
      tools: [RUN, LOOK, VERDICT],
    },
    {
      opening: [
        withGuide(
          prompts,
          prompts.fill("verifier-task", {
            instruction,
            workdir: sandbox.workdir,
            view: VIEWS[view],
            steps: maxSteps,
            secrets: describeSecrets(context),
            evidence: offered ? prompts.fill("verifier-evidence", offered) : "",
          }),
          guide,
        ),
        ...team.filter(Boolean),
      ].join("\n\n"),
    },
  );
  const job = { sandbox, screen, finish: async (args: VerdictArguments) => judge(args, conversation.probes, view) };

  let outcome = await work(conversation, { ...job, maxSteps });
  if (outcome.ending !== "done") {
    conversation.restart();
    conversation.instruct(prompts.fill("verifier-conclude", { steps: CONCLUDING_STEPS }));
    outcome = await work(conversation, { ...job, maxSteps: CONCLUDING_STEPS });
  }
  if (outcome.ending !== "done") throw new RoleError(`The Verifier gave no verdict. ${outcome.reason}`);
  return outcome.value;
}

function judge(
  { verdict, report, evidence, questions }: VerdictArguments,
  probes: readonly Probe[],
  view: View,
): Acceptance<Judged> {
  const ran = probes.length === 0 ? "You have run no probe yet." : `Your probes are numbered 1 to ${probes.length}.`;
  const unknown = evidence.find((number) => !probes[number - 1]);
  if (unknown !== undefined && verdict !== "unverified") return { objection: `There is no probe ${unknown}. ${ran}` };
  if (evidence.length === 0 && verdict !== "unverified") {
    return { objection: `A ${verdict} must cite, as evidence, the probes that show it. ${ran}` };
  }
  const cited = probes.filter(({ number }) => evidence.includes(number));
  return { value: { verdict, report: abridge(report, 8000), evidence: cited, view, questions } };
}
