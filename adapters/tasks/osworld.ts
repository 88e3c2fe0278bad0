import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import type { FromSchema } from "json-schema-to-ts";
import { sha256 } from "../../primitives/files.ts";
import { shell } from "../../sandbox/transfer.ts";
import { checked, entriesOf, ID_SCHEMA, type JsonRecord, readRecords, type TaskFormat, TEXT_SCHEMA } from "./format.ts";
import { GUEST_GUIDE, gradeByHarness } from "./machine-tasks.ts";
import { defineTask, type Task } from "./task.ts";

const HOME = "/home/user";
/** OSWorld has tasks that cannot be done, and its agents say so by the action FAIL. */
const GIVING_UP = `${HOME}/infeasible.txt`;
const EXAMPLES = "evaluation_examples";

const SCHEMA = {
  type: "object",
  properties: {
    id: ID_SCHEMA,
    instruction: TEXT_SCHEMA,
    config: { type: "array", items: { type: "object", required: ["type"] } },
    evaluator: { type: "object", required: ["func"] },
  },
  required: ["id", "instruction", "evaluator"],
} as const;

export const listOsWorld: TaskFormat = (source) => {
  const { records, isFolder } = source;
  const index = !isFolder && records.length === 1 ? Object.entries(records[0]?.value ?? {}) : [];
  const examples = join(dirname(source.path), "examples");
  // An index, such as test_all.json, has the ids of each domain.
  if (index.length > 0 && index.every(([, ids]) => Array.isArray(ids)) && existsSync(examples)) {
    return index.flatMap(([domain, ids]) =>
      (ids as unknown[]).map((id) => {
        const file = join(examples, domain, `${id}.json`);
        return {
          name: `${domain}-${id}`,
          place: file,
          load: async () => loadExample(readRecords(file)[0] ?? { file, place: file, value: {} }),
        };
      }),
    );
  }
  if (records.length > 1 && !isFolder) return [];
  return entriesOf(source, records, (value) => "instruction" in value && "evaluator" in value, nameOf, loadExample);
};

function nameOf({ file, value }: JsonRecord): string {
  return basename(dirname(dirname(file))) === "examples" ? `${basename(dirname(file))}-${value.id}` : `${value.id}`;
}

function loadExample(record: JsonRecord): Promise<Task> {
  const { id, instruction } = checked<FromSchema<typeof SCHEMA>>(SCHEMA, record);
  // The paths in a task start at the root of OSWorld's checkout.
  const root = record.file.includes(`/${EXAMPLES}/`)
    ? record.file.slice(0, record.file.lastIndexOf(`/${EXAMPLES}/`))
    : dirname(record.file);
  return defineTask({
    name: nameOf(record),
    instruction,
    identity: `${id}`,
    environment: {
      guest: { protocol: "osworld", root, path: relative(root, record.file) },
      workdir: HOME,
      network: true,
      setup: `rm -f ${GIVING_UP}`,
      guide: `${GUEST_GUIDE}\n\nIf a task cannot be done as it is asked, the Actor says why in ${GIVING_UP}.`,
    },
    gradingHash: sha256(JSON.stringify(record.value)),
    grader: { isOfficial: true, staysOutside: true },
    async grade(sandbox, signal, grading) {
      const gaveUp = (await shell(sandbox, `[ -e ${GIVING_UP} ]`)).exitCode === 0;
      return gradeByHarness(sandbox, { gave_up: gaveUp }, signal, grading);
    },
  });
}
