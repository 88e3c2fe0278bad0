import { pathToFileURL } from "node:url";
import { messageOf, UserError } from "../../errors.ts";
import type { TaskFormat } from "./format.ts";
import { checked, ID_SCHEMA, TEXT_SCHEMA } from "./format.ts";
import type { TaskDefinition } from "./task.ts";
import { defineTask } from "./task.ts";

/** An adapter of the user's own: a JavaScript module whose default export resolves to a list of tasks' definitions. */
export const listModule: TaskFormat = async ({ path, isFolder }) => {
  if (isFolder || !/\.[cm]?js$/.test(path)) return [];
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
  return definitions.map((definition, index) => {
    const place = `${path}, task ${index + 1}`;
    const name = `${definition?.name}`;
    return {
      name,
      place,
      load: async () =>
        defineTask({ ...checked<TaskDefinition>(schema, { file: path, place, value: { ...definition } }), name }),
    };
  });
};
