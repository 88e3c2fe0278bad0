import { UserError } from "../../primitives/errors.ts";
import { suggestion } from "../input-files.ts";
import { protocolsOf } from "../models/registry.ts";
import { CLAUDE_CODE } from "./claude-code.ts";
import { CODEX } from "./codex.ts";
import { commandAgent } from "./command.ts";
import type { AgentDescription } from "./description.ts";

/** `oracle` runs the task's reference solution, and `nop` does nothing. Neither needs a model. */
const BUILT_IN = ["actor", "oracle", "nop"] as const;
const PUBLISHED = [CLAUDE_CODE, CODEX];
const PREFIXES = { messages: "anthropic", responses: "openai", chat: "compat" };

/** An agent that `rsi` runs unchanged, in the sandbox. */
export interface OutsideAgent extends AgentDescription {
  /** The version to take from npm, or else where the program is on the host. */
  version?: string;
  program?: string;
}

export type Agent = (typeof BUILT_IN)[number] | OutsideAgent;

export function isOutside(agent: Agent): agent is OutsideAgent {
  return typeof agent !== "string";
}

export function usesModel(agent: Agent): boolean {
  return agent !== "oracle" && agent !== "nop";
}

/** A command may do without one. */
export function needsModel(agent: Agent): boolean {
  return isOutside(agent) ? Boolean(agent.protocol) : agent === "actor";
}

export function nameOfAgent(agent: Agent): string {
  return isOutside(agent) ? agent.name : agent;
}

/** Reads the values of `--agent` and `--agent-program`. */
export function parseAgent(text = "actor", program?: string): Agent {
  const builtIn = BUILT_IN.find((name) => name === text);
  if (builtIn) return builtIn;
  const command = /^command:(.*\S.*)$/s.exec(text)?.[1];
  if (command) return { ...commandAgent(command), program };
  const [, name, version] = /^([^@]*)(?:@(\d+\.\d+\.\d+[\w.-]*))?$/.exec(text) ?? [];
  const published = PUBLISHED.find((one) => one.name === name);
  if (published) return { ...published, version, program };
  const names = [...BUILT_IN, ...PUBLISHED.map((one) => one.name)];
  throw new UserError(`There is no agent "${text}"${suggestion(text, names)}.`, {
    fix: `Name one of ${names.join(", ")} or command:COMMAND. A version is written as in codex@${CODEX.maker?.version}.`,
  });
}

/** Refuses a model that the agent could not call. */
export function requireSpokenBy(agent: Agent, model: string): void {
  if (!isOutside(agent) || !agent.protocol || protocolsOf(model).includes(agent.protocol)) return;
  const prefix = PREFIXES[agent.protocol];
  throw new UserError(`The agent ${agent.name} does not speak the protocol of the model ${model}.`, {
    fix: `Give it a model ${prefix}/ID. For another server that speaks that protocol, add --base-url.`,
  });
}
