import type { Hypothesis } from "../../journal/plan.ts";
import type { RunDetail } from "../documents.ts";
import { Badge, type Element, plain, Reworded, Table } from "./parts.tsx";
import { to } from "./route.ts";

type Props = Pick<RunDetail, "run" | "plans" | "inherited">;

/** How one hypothesis stood in each plan, with what changed since the plan before. */
function Course({ id, run, plans, inherited }: Props & { id: string }): Element {
  const before = inherited?.hypotheses.find((one) => one.id === id);
  const stands = plans.flatMap(({ hypotheses, projects }, index) => {
    const tests = projects.filter((project) => project.tests?.includes(id));
    return hypotheses.filter((one) => one.id === id).map((one) => ({ ...one, plan: index + 1, tests }));
  });
  const rows = stands.map(({ plan, status, claim, evidence, tests }, index) => {
    const earlier: Hypothesis | undefined = stands[index - 1] ?? before;
    return [
      `Plan ${plan}`,
      <Badge key="status" of={status} />,
      <div key="claim">
        <Reworded text={claim} earlier={earlier?.claim} />
        <p class="dim">{plain(evidence.filter((text) => !earlier?.evidence.includes(text)).join(" "))}</p>
      </div>,
      tests.map((project) => (
        <a key={project.id} class="block" href={to("episode", run, project.id)}>
          {plain(project.id)}
        </a>
      )),
    ];
  });
  const opening = inherited &&
    before && [
      <a key="run" href={to("run", inherited.run)}>
        The run before
      </a>,
      <Badge key="status" of={before.status} />,
      before.claim,
      null,
    ];
  return (
    <Table heads={[id, "Status", "Claim, and new evidence", "Tested by"]} rows={opening ? [opening, ...rows] : rows} />
  );
}

/** One Curriculum's hypotheses and plans. */
export function Hypotheses(props: Props): Element {
  const ids = new Set(props.plans.flatMap(({ hypotheses }) => hypotheses.map(({ id }) => id)));
  return (
    <div class="hypotheses">
      {[...ids].map((id) => (
        <Course key={id} id={id} {...props} />
      ))}
      <ol>
        {props.plans.map(({ decision, rationale }, index) => (
          <li key={index}>
            <Badge of={decision} /> {plain(rationale)}
          </li>
        ))}
      </ol>
    </div>
  );
}
