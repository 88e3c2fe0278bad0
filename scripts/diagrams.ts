import { readFileSync, writeFileSync } from "node:fs";
import { type AnyStateMachine, type AnyStateNode, StateMachine } from "xstate";
import { broadMachine } from "../runtime/explore/broad-machine.ts";
import { deepMachine } from "../runtime/explore/deep-machine.ts";

// Redraws the diagrams in docs/architecture.md from the machines. With --check it fails if they are out of date.

const PAGE = "docs/architecture.md";

/** The machine that a state invokes or spawns, if any. */
function childOf({ invoke, meta, machine }: AnyStateNode): AnyStateMachine | undefined {
  const actors = invoke.map(({ src }) => machine.implementations.actors[src as string]);
  return meta?.spawns ?? actors.find((actor) => actor instanceof StateMachine);
}

/** A child machine is drawn inside its state. Its states get a prefix, since Mermaid has one name space for a diagram. */
function linesOf({ root, config }: AnyStateMachine, prefix = ""): string[] {
  const lines = Object.values(root.states).flatMap((state) => {
    const name = prefix + state.key;
    const transitions = [...(state.always ?? []), ...[...state.transitions.values()].flat()];
    const edges = transitions.flatMap(({ eventType, guard, target: [target] = [] }) => {
      const isError = eventType.startsWith("xstate.error");
      // Almost every state can end in a fault. Those arrows would hide the rest.
      if (!target || (isError && ["closing", "ended"].includes(target.key))) return [];
      const label = isError ? "fault" : guard;
      return `${name} --> ${prefix}${target.key}${label ? `: ${label}` : ""}`;
    });
    const child = childOf(state);
    const inner = child ? [`state ${name} {`, ...linesOf(child, `${child.id}_`).map((line) => `  ${line}`), "}"] : [];
    return [...(prefix ? [`${name}: ${state.key}`] : []), ...inner, ...edges];
  });
  return [`[*] --> ${prefix}${config.initial}`, ...lines];
}

const before = readFileSync(PAGE, "utf8");
const after = [broadMachine, deepMachine].reduce((page, machine) => {
  const block = new RegExp(`(<!-- machine: ${machine.id} -->\\n\`\`\`mermaid\\n)[^\`]*`);
  if (!block.test(page)) throw new Error(`${PAGE} has no place for the machine ${machine.id}.`);
  return page.replace(block, `$1${["stateDiagram-v2", ...linesOf(machine)].join("\n  ")}\n`);
}, before);

if (!process.argv.includes("--check")) writeFileSync(PAGE, after);
else if (after !== before) {
  console.error(`The diagrams in ${PAGE} are out of date. Run \`npm run diagrams\`.`);
  process.exitCode = 1;
}
