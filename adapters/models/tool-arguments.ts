import { parseJson } from "../../primitives/json.ts";
import { schemaProblem } from "../input-files.ts";
import { parseArguments, type ToolCall, type ToolSpec } from "./model.ts";

interface Schema {
  type?: unknown;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: readonly string[];
}

/** A call's arguments in the shape that its tool declares, or what is wrong with them. */
export function readArguments({ parameters }: ToolSpec, call: ToolCall): { args: unknown; problem?: string } {
  const given = parseArguments(call);
  if (given === undefined) return { args: given, problem: "they are not valid JSON" };
  const args = asDeclared(parameters, given);
  return { args, problem: schemaProblem(parameters, args) };
}

/** Some servers' parsers hand over every value as text, and some models send null for an optional field. */
function asDeclared({ type, items, properties, required = [] }: Schema, given: unknown): unknown {
  const parsed = typeof given === "string" && type && type !== "string" ? parseJson(given) : undefined;
  const value = parsed === undefined ? given : parsed;
  if (Array.isArray(value)) return items ? value.map((item) => asDeclared(items, item)) : value;
  if (!properties || typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .map(([key, field]) => [key, asDeclared(properties[key] ?? {}, field)] as const)
      .filter(([key, field]) => field !== null || required.includes(key)),
  );
}
