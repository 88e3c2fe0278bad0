import { readFileSync, writeFileSync } from "node:fs";
import type { AnyStateMachine } from "xstate";
import { createBroadMachine } from "../runtime/broad-machine.ts";
import { createDeepMachine } from "../runtime/deep-machine.ts";
import { createEpisodeMachine } from "../runtime/episode-machine.ts";
import { createEvaluationMachine } from "../runtime/evaluation-machine.ts";
import { createGateMachine } from "../runtime/gate-machine.ts";
import { createLearningMachine } from "../runtime/learning-machine.ts";
import { createSearchMachine } from "../runtime/search-machine.ts";

// Redraws the diagrams in docs/architecture.md from the machines. With --check it fails if they are out of date.

const PAGE = "docs/architecture.md";

function mermaid({ root, config }: AnyStateMachine): string {
  const edges = Object.values(root.states).flatMap((state) => {
    const transitions = [...[...state.transitions.values()].flat(), ...(state.always ?? [])];
    const lines = transitions.map(({ eventType, guard, target }) => {
      const event = eventType.startsWith("xstate.error") ? "error" : eventType.startsWith("xstate.") ? "" : eventType;
      const label = [event, guard].filter(Boolean).join(", ");
      return `${state.key} --> ${target?.[0]?.key}${label && `: ${label}`}`;
    });
    // Almost every state can end in an error. Those arrows would hide the rest.
    return lines.filter((line) => !line.endsWith("--> ended: error"));
  });
  return ["stateDiagram-v2", `[*] --> ${config.initial}`, ...edges].join("\n  ");
}

const noWork = undefined as never;
const machines = [
  createEpisodeMachine,
  createLearningMachine,
  createBroadMachine,
  createDeepMachine,
  createEvaluationMachine,
  createSearchMachine,
  createGateMachine,
];
const before = readFileSync(PAGE, "utf8");
const after = machines.reduce((page, create) => {
  const machine = create(noWork);
  const block = new RegExp(`(<!-- machine: ${machine.id} -->\\n\`\`\`mermaid\\n)[^\`]*`);
  if (!block.test(page)) throw new Error(`${PAGE} has no place for the machine ${machine.id}.`);
  return page.replace(block, `$1${mermaid(machine)}\n`);
}, before);

if (!process.argv.includes("--check")) writeFileSync(PAGE, after);
else if (after !== before) {
  console.error(`The diagrams in ${PAGE} are out of date. Run \`npm run diagrams\`.`);
  process.exitCode = 1;
}
