import { isUtf8 } from "node:buffer";
import type { FromSchema } from "json-schema-to-ts";
import { sha256 } from "../../primitives/files.ts";
import { type ProgramResult, type Sandbox, SandboxError, SCRATCH } from "../../sandbox/contract.ts";
import { describeFailure, shell } from "../../sandbox/transfer.ts";
import { checked, entriesOf, ID_SCHEMA, type TaskFormat, TEXT_SCHEMA } from "./format.ts";
import { OfficialGrader } from "./swe-bench-grader.ts";
import { defineTask, type Task } from "./task.ts";

const WORKDIR = "/testbed";
const MAX_PATCH_MB = 16;
const START = "refs/rsi/start";

/** Puts the whole working tree, new files too, into an index of its own. */
const STAGE = `export GIT_INDEX_FILE=${SCRATCH}/index; cp .git/index $GIT_INDEX_FILE 2>/dev/null
git() { command git -c safe.directory='*' "$@"; }
git add --all --ignore-errors >/dev/null 2>&1`;

/** An image may hold the repository's later commits, and the fix among them. All that HEAD does not lead to is deleted. */
const FORGET_FUTURE = `git() { command git -c safe.directory='*' "$@"; }
has_future() { [ "$(git cat-file --batch-all-objects --batch-check='%(objecttype)' | grep -c commit)" != "$(git rev-list --count HEAD)" ]; }
if git rev-parse --verify --quiet HEAD >/dev/null && has_future; then
  git for-each-ref --format='%(refname)' | grep -vxFf <(git for-each-ref --merged HEAD --format='%(refname)') |
    sed 's/^/option no-deref\\ndelete /' | git update-ref --stdin
  rm -rf .git/{logs,ORIG_HEAD,FETCH_HEAD,worktrees,objects/info/commit-graph*,objects/pack/*.keep}
  git repack -adq --window=0 && rm -f .git/objects/info/alternates && git prune --expire=now
  if has_future; then echo "Later commits could not be removed from the repository."; exit 1; fi
fi`;

/** Shell that prints the paths of what may be build products, likeliest first: binary files, large new ones, and new folders. */
const BUILD_PRODUCTS = [
  `git diff-index --cached --numstat -z ${START} | sed -zn 's/^-\\t-\\t//p'`,
  `git diff-index --cached --name-only --diff-filter=A -z ${START} | xargs -0r sh -c 'find "$@" -maxdepth 0 -size +256k -print0' sh`,
  `GIT_INDEX_FILE=.git/index git ls-files -z --others --directory --exclude-standard | grep -z '/$'`,
];

const SCHEMA = {
  type: "object",
  properties: {
    instance_id: ID_SCHEMA,
    problem_statement: TEXT_SCHEMA,
    image: { type: ["string", "null"] },
    image_name: { type: ["string", "null"] },
    patch: { type: ["string", "null"] },
    test_patch: { type: ["string", "null"] },
  },
  required: ["instance_id", "problem_statement"],
} as const;

type Instance = FromSchema<typeof SCHEMA>;

export const listSweBench: TaskFormat = (source, options) => {
  const isInstance = (value: unknown): boolean => typeof value === "object" && value !== null && "instance_id" in value;
  // One document may also hold the instances by their ids.
  const records = source.records.flatMap((record) =>
    source.records.length === 1 && Object.values(record.value).some(isInstance)
      ? Object.entries(record.value).map(([id, value]) => ({
          ...record,
          place: `${record.place}, ${id}`,
          value: { ...(value as object) },
        }))
      : [record],
  );
  const grader = new OfficialGrader(options);
  return entriesOf(
    source,
    records,
    isInstance,
    ({ value }) => `${value.instance_id}`,
    (record) => loadInstance(checked(SCHEMA, record), grader),
  );
};

function imageOf({ instance_id, image, image_name }: Instance): string {
  return (
    image ||
    image_name ||
    `swebench/sweb.eval.x86_64.${`${instance_id}`.toLowerCase().replaceAll("__", "_1776_")}:latest`
  );
}

function loadInstance(instance: Instance, grader: OfficialGrader): Promise<Task> {
  const { instance_id, problem_statement, patch, test_patch } = instance;
  const row = { ...instance, image: imageOf(instance) };
  // An image may differ from its last commit, so the patch is taken against the tree as it was found.
  const setup = `${FORGET_FUTURE}\n${STAGE}; tree=$(git write-tree) && git update-ref ${START} $tree`;
  return defineTask({
    name: `${instance_id}`,
    instruction: `Resolve this issue in the repository.\n\n${problem_statement.replace(/\r\n?/g, "\n").trim()}`,
    environment: { image: row.image, workdir: WORKDIR, isLogin: true, setup },
    identity: `${instance_id}`,
    gradingHash: sha256(JSON.stringify(row)),
    grader: { isOfficial: true, staysOutside: true, check: () => grader.check(row) },
    async grade(sandbox, signal, { keepOutput }) {
      const submission = await patchOf(sandbox);
      if (!submission) keepOutput("The patch is empty, so no test was run.");
      const reward = submission ? await grader.grade(row, submission, { signal, keepOutput }) : 0;
      return { rewards: { reward }, submission };
    },
    solve: patch
      ? async (sandbox) => {
          const result = await shell(sandbox, "git apply -", 1000, Buffer.from(patch));
          return result.exitCode === 0 ? undefined : describeFailure(result);
        }
      : undefined,
    sealedTexts: async () => [patch ?? "", test_patch ?? ""],
  });
}

/** Empty if the Actor changed nothing, or destroyed the repository. One that is too large loses build products until it fits. */
export async function patchOf(sandbox: Sandbox): Promise<string> {
  const diff = (steps: readonly string[]): Promise<ProgramResult> =>
    shell(
      sandbox,
      `${STAGE}
      git cat-file -e ${START} 2>/dev/null || exit 0
      ${steps.join("\n")}
      git diff-index --cached --patch --binary --no-ext-diff --no-textconv ${START} 2>${SCRATCH}/said || { cat ${SCRATCH}/said; exit 1; }`,
      MAX_PATCH_MB << 20,
    );
  const steps: string[] = [];
  let result = await diff(steps);
  for (const paths of BUILD_PRODUCTS) {
    if (!result.overflow) break;
    steps.push(
      `${paths} >${SCRATCH}/paths; xargs -0r git -c safe.directory='*' --literal-pathspecs reset -q ${START} -- <${SCRATCH}/paths`,
    );
    result = await diff(steps);
  }
  // JSON cannot carry text in another encoding, but it can the binary form.
  if (!isUtf8(result.output))
    result = await diff([...steps, "mkdir -p .git/info; echo '* binary' >.git/info/attributes"]);
  if (result.overflow) throw new Error(`The patch is larger than ${MAX_PATCH_MB} MB, even without build products.`);
  if (result.exitCode !== 0) throw new SandboxError(`Taking the patch ${describeFailure(result)}`);
  return result.output.toString();
}
