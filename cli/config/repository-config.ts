import { basename } from "node:path";
import { stringify } from "smol-toml";
import { proposeFor } from "../../adapters/history/proposal.ts";
import { DEFAULT_IMAGE } from "../../sandbox/contract.ts";

/** The text of a first rsi.toml for a checkout. With no Docker engine, an image other than the default could not run, so it is only suggested. */
export function configForRepository(folder: string, hasDocker: boolean): string {
  const { language, image, setup, test } = proposeFor(folder);
  const line = (key: string, value: string | undefined, example = ""): string =>
    `${value ? "" : "# "}${stringify({ [key]: value ?? example }).trim()}`;
  const canRun = hasDocker || image === DEFAULT_IMAGE;
  return `version = 1

# anthropic/ID, openai/ID, openrouter/ID, ollama/ID, or compat/ID with base_url.
# Keys come from the environment or from a file .env here, such as ANTHROPIC_API_KEY.
# model = "anthropic/claude-opus-5-5"

${line("goal", `Change the code of ${basename(folder)} correctly, and in the way that its maintainers would.`)}

# Sandboxes get the files that git tracks, with no history. \`setup\` has the network, and its result is cached.
# ${language ? `These are a guess for a ${language} project.` : "Fill these in."} \`rsi doctor\` proves that the tests run.
repo = "."
${canRun || !image ? "" : "# No Docker engine answered, so this machine's own programs are used. With one, name the image.\n"}${line("image", canRun ? image : undefined, image ?? DEFAULT_IMAGE)}
${line("setup", setup, "make install")}
${line("test", test, "make test")}
# In place of \`image\`, the repository's own:
# dockerfile = "Dockerfile"

# After \`rsi tasks from-git --split 0.5 --out rsi-tasks\`:
# practice_tasks = "rsi-tasks/practice"
# tasks = "rsi-tasks/held-out"
# held_out = "rsi-tasks/held-out"

# Every other flag can stand here too, with _ for -.
# max_cost = 25
`;
}
