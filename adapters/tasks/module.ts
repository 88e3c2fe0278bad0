import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { checked, ID_SCHEMA, type Source, type TaskFormat, TEXT_SCHEMA } from "./format.ts";
import { defineTask, type TaskDefinition } from "./task.ts";

export function isModule({ path, isFolder }: Source): boolean {
  return !isFolder && /\.[cm]?js$/.test(path);
}

/** An adapter of the user's own: a JavaScript module whose default export resolves to a list of tasks' definitions. */
export const listModule: TaskFormat = async (source) => {
  if (!isModule(source)) return [];
  const { path } = source;
  const fix = "Its default export has to be a function that returns [{name, instruction, environment, grade}].";
  let definitions: TaskDefinition[];
  try {
    definitions = [...(await (await import(pathToFileURL(path).href)).default())];
  } catch (cause) {
    throw new UserError(`${path} gave no tasks: ${messageOf(cause)}`, { fix, cause });
  }
  const schema = {
    type: "object",
    properties: { name: ID_SCHEMA, instruction: TEXT_SCHEMA },
    required: ["name", "instruction"],
  };
  const gradingHash = sha256(readFileSync(path));
  return definitions.map((definition, index) => {
    const place = `${path}, task ${index + 1}`;
    const name = `${definition?.name}`;
    return {
      name,
      place,
      load: async () =>
        defineTask({
          gradingHash,
          ...checked<TaskDefinition>(schema, { file: path, place, value: { ...definition } }),
          name,
        }),
    };
  });
};
