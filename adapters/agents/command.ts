import { quote } from "../../sandbox/channel.ts";
import { AGENT_HOME, AGENT_PROGRAM } from "../../sandbox/contract.ts";
import type { AgentDescription } from "./description.ts";

/**
 * The new home gets links to what is installed in the image's own, such as `.cargo`. The folders in which programs keep
 * their sessions are left out, so that those stay out of the result.
 */
const ENTER_HOME = `for entry in "$HOME"/* "$HOME"/.[!.]*; do
  case \${entry##*/} in .cache | .config | .local | .claude* | .codex | .agents) continue ;; esac
  [ ! -e "$entry" ] || ln -s "$entry" ${AGENT_HOME}/ 2>/dev/null
done
export PYTHONUSERBASE="\${PYTHONUSERBASE:-$HOME/.local}" PATH="${AGENT_PROGRAM}:$PATH" HOME=${AGENT_HOME}`;

const NOT_FOUND = "The sandbox has no program";

/** Any program. It finds the notes wherever the common agents look. */
export function commandAgent(command: string): AgentDescription {
  // A shell's 127 may also come from a later program, such as a script of the notes, and is then the agent's own failure.
  const program = /^[\w./-]+(?=\s|$)/.exec(command)?.[0];
  const guard = program ? `command -v ${program} >/dev/null || { echo "${NOT_FOUND} ${program}."; exit 127; }; ` : "";
  return {
    name: `command:${command}`,
    skillFolders: [".agents/skills", ".claude/skills"],
    instructionFiles: ["AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"],
    variables: ({ url, token, model, skillFolder }) => ({
      OPENAI_BASE_URL: `${url}/v1`,
      OPENAI_API_KEY: token,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: token,
      RSI_MODEL: model,
      RSI_SKILL: skillFolder,
    }),
    command: () => `${ENTER_HOME}\nexec "$(command -v bash || echo sh)" -c ${quote(guard + command)}`,
    isMissing: (output) => output.startsWith(NOT_FOUND),
  };
}
