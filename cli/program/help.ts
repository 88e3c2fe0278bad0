import { type Command, Help, Option } from "commander";
import { EXAMPLES } from "./examples.ts";

const REPOSITORY = "repo ref setup test";
const ATTEMPTS = "model agent sandbox concurrency max-steps max-cost dry-run";

/** The flags that most people need, of the commands that have many. `--help-all` shows the others too. */
const USUAL_FLAGS: Record<string, string> = {
  "rsi explore": `broad deep goal tasks environment projects held-out check rules feedback branch repo setup ${ATTEMPTS}`,
  "rsi eval": `frozen tasks trials until-clear against arm no-verifier fail-under fail-on-regression out ${ATTEMPTS}`,
  "rsi run": `tasks only frozen learn no-verifier ${ATTEMPTS}`,
  "rsi doctor": `model base-url sandbox image ${REPOSITORY}`,
  "rsi demo": "model base-url sandbox max-cost",
  "rsi teach": "question episode verdict no-mend logs dry-run yes branch model max-cost",
  "rsi tasks check": "run only limit repo sandbox concurrency reward",
  "rsi tasks generate": "count out goal environment repo model max-cost dry-run",
  "rsi tasks from-git": `out count split no-rewrite image model sandbox dry-run ${REPOSITORY}`,
  "rsi audit bisect": `good bad tasks repeats branch ${ATTEMPTS}`,
  "rsi memory check": `at branch image sandbox ${REPOSITORY}`,
};

/** Gives a command and those below it their examples, and a short help where they have many flags. */
export function addHelp(command: Command, path = command.name()): void {
  const usual = USUAL_FLAGS[path]?.split(" ");
  if (usual) shortenHelp(command, [...usual, "json", "help-all"]);
  const shown = command.parent ? EXAMPLES.filter((line) => `${line} `.startsWith(`${path} `)) : EXAMPLES.slice(0, 3);
  command.addHelpText(
    "after",
    `\nExample${shown.length > 1 ? "s" : ""}:\n${shown.map((line) => `  ${line}`).join("\n")}`,
  );
  for (const child of command.commands) addHelp(child, `${path} ${child.name()}`);
  if (command.commands.length > 0) return;
  const all = new Option("--help-all", "show every flag").hideHelp(!usual);
  command.addOption(all).on("option:help-all", () => command.configureHelp({}).help());
}

function shortenHelp(command: Command, usual: readonly string[]): void {
  const options = (): Option[] => new Help().visibleOptions(command);
  command.configureHelp({
    visibleOptions: () => usual.flatMap((name) => options().filter(({ long }) => long === `--${name}`)),
    // So few flags need no headings.
    groupItems: (_all, visible) => new Map(visible.length > 0 ? [["Options:", visible]] : []),
  });
}
