import type { ModelSettings, Price } from "../adapters/models/model.ts";
import type { RoleName } from "../audits/events.ts";

export type Spec = { help: string } & (
  | { type: "text" | "path" | "names"; value: string }
  | { type: "integer" | "number"; value: string; min: number; max: number }
  | { type: "choice"; choices: readonly string[] }
  /** One that `isOn` is turned off by `--no-NAME`. One with a `negation` has both flags, and that is the help of `--no-NAME`. */
  | { type: "switch"; isOn?: true; negation?: string }
);

const integer = (min: number, max: number, help: string) => ({ type: "integer", value: "N", min, max, help }) as const;

const share = (help: string) => ({ type: "number", value: "0..1", min: 0, max: 1, help }) as const;

/** Every setting, once. `maxSteps` is the flag `--max-steps` and the key `max_steps` of rsi.toml. */
export const SETTINGS = {
  model: { type: "text", value: "MODEL", help: "the Actor's model, such as anthropic/claude-opus-5-5" },
  verifierModel: { type: "text", value: "MODEL", help: "the Verifier's model, if not the Actor's" },
  curriculumModel: { type: "text", value: "MODEL", help: "the Curriculum's model, if not the Actor's" },
  visionModel: { type: "text", value: "MODEL", help: "a model that describes images to the others" },
  bankModel: {
    type: "text",
    value: "MODEL",
    help: "the model that judges, distils and chooses among tries, if not the Actor's",
  },
  baseUrl: { type: "text", value: "URL", help: "the server of compat/ models, or else of the Actor's provider" },
  contextTokens: integer(4000, 100_000_000, "the models' context window"),
  maxOutputTokens: integer(256, 1_000_000, "the most tokens of one reply (default: 16384, or a quarter of the window)"),
  prompts: { type: "path", value: "DIR", help: "a folder of prompts that replace the built-in ones" },
  sandbox: {
    type: "choice",
    choices: ["auto", "docker", "bubblewrap", "kubernetes", "osworld", "ale"],
    help: "the back end",
  },
  dockerNetwork: {
    type: "text",
    value: "NAME",
    help: "the engine's network for builds and for sandboxes that may have one, such as host",
  },
  kubeContext: { type: "text", value: "NAME", help: "the kubeconfig's context, if not its current one" },
  kubeNamespace: { type: "text", value: "NAME", help: "the namespace, if not the context's" },
  podRequest: {
    type: "names",
    value: "NAME=AMOUNT",
    help: "what a pod requests; may be repeated (default: cpu=100m, memory=256Mi)",
  },
  podLimit: {
    type: "names",
    value: "NAME=AMOUNT",
    help: "a pod's limit, unless its task has one; may be repeated (default: memory=4096Mi)",
  },
  nodeSelector: { type: "names", value: "LABEL=VALUE", help: "only nodes with this label; may be repeated" },
  pullSecret: { type: "names", value: "NAME", help: "a secret for pulling images; may be repeated" },
  runtimeClass: { type: "text", value: "NAME", help: "the pods' runtime class, such as gvisor" },
  runAsUser: integer(1, 2 ** 31 - 1, "run pods as this user id, for a namespace that allows no root"),
  registry: { type: "text", value: "HOST/PATH", help: "where images that are built from Dockerfiles are pushed" },
  defaultImage: { type: "text", value: "NAME", help: "a copy of python:3.12-slim that the cluster can pull" },
  podDeadline: { type: "number", value: "MINUTES", min: 0.01, max: 1e6, help: "the longest that a pod lives" },
  scheduleTimeout: { type: "number", value: "SECONDS", min: 0, max: 1e6, help: "how long a pod may wait for a node" },
  acceptOpenNetwork: { type: "switch", help: "run on a cluster that does not enforce a NetworkPolicy" },
  passEnv: {
    type: "names",
    value: "NAME",
    help: "let tasks that ask for this variable of the host have it; may be repeated",
  },
  python: { type: "text", value: "PROGRAM", help: "the Python that has the benchmark's package (default: python3)" },
  site: {
    type: "names",
    value: "NAME=URL",
    help: "a site of WebArena, such as GITLAB=http://host:8023; may be repeated",
  },
  logins: { type: "path", value: "DIR", help: "WebArena's login states, if not in .auth beside its configs" },
  guest: { type: "names", value: "URL", help: "the server of a guest that runs already; may be repeated" },
  provider: {
    type: "text",
    value: "NAME",
    help: "what makes machines: OSWorld's provider, or an environment file of Agents' Last Exam",
  },
  providerOption: {
    type: "names",
    value: "KEY=VALUE",
    help: "an argument of OSWorld's DesktopEnv, such as region=us-east-1; may be repeated",
  },
  machines: integer(1, 1000, "how many machines the provider runs at once (default: 1)"),
  network: { type: "switch", help: "give sandboxes the network" },
  secret: {
    type: "names",
    value: "NAME",
    help: "pass this variable to sandboxes, and mask its value; may be repeated",
  },
  reset: { type: "text", value: "COMMAND", help: "run this on the host before each attempt, and make one at a time" },
  verifierView: {
    type: "choice",
    choices: ["rollback", "readonly", "live", "unprotected"],
    help: "the Verifier's view",
  },
  concurrency: integer(1, 10_000, "episodes at once"),
  maxSteps: integer(1, 100_000, "replies of the Actor in one attempt"),
  stepTimeout: { type: "number", value: "SECONDS", min: 0.1, max: 604_800, help: "the time that one program may take" },
  evidenceRounds: integer(
    0,
    100,
    "how often `unverified` may ask the Actor for evidence (default: 0 in eval and bisect, else 1)",
  ),
  maxCost: { type: "number", value: "USD", min: 0.000001, max: 1e7, help: "the most that the whole run may cost" },
  maxTokens: integer(1, 1e15, "the most tokens of the whole run"),
  maxCalls: integer(1, 1e12, "the most model calls of the whole run"),
  maxMinutes: {
    type: "number",
    value: "N",
    min: 0.001,
    max: 1e7,
    help: "the time after which the run makes no more calls",
  },
  goal: { type: "text", value: "TEXT", help: "what to get good at, in plain language" },
  goalFile: { type: "path", value: "FILE", help: "a file that holds the goal" },
  environment: { type: "path", value: "DIR", help: "where to practise: plain files, or a folder with a Dockerfile" },
  include: {
    type: "names",
    value: "GLOB",
    help: "bring files that git ignores, such as a build, into the environment; may be repeated",
  },
  image: { type: "text", value: "NAME", help: "the Docker image to practise in" },
  projects: integer(1, 100_000, "the most projects that a broad exploration runs"),
  practiceTasks: { type: "path", value: "PATH", help: "tasks that show a broad exploration what is wanted" },
  targets: { type: "path", value: "PATH", help: "the targets of a deep exploration" },
  cycles: integer(0, 10_000, "the most decisions of the Curriculum for each target"),
  afterPass: { type: "choice", choices: ["review", "stop"], help: "what follows a pass of the target" },
  projectsFrom: { type: "path", value: "DIR", help: "fixed projects, as task folders, in place of the Curriculum" },
  curriculumMemory: {
    type: "choice",
    choices: ["copy", "none"],
    help: "what the Curriculum sees of the notes (default: copy)",
  },
  reconcile: { type: "switch", isOn: true, help: "learn without the step that rereads and mends the notes" },
  gate: { type: "switch", help: "after each wave or cycle, undo a lesson that makes an earlier project fail" },
  gateSample: integer(1, 10_000, "the projects that the gate attempts each time"),
  repeats: integer(1, 100, "by how many attempts passes or fails must lead for a commit to be judged"),
  memoryBudgetKb: integer(1, 65_536, "the size that all notes together may have"),
  heldOut: { type: "path", value: "PATH", help: "tasks whose words are looked for in notes and projects" },
  onLeak: { type: "choice", choices: ["report", "refuse"], help: "what to do with a write that has such words" },
  tasks: { type: "path", value: "PATH", help: "a task folder, a folder of them, or a benchmark's own file" },
  only: {
    type: "names",
    value: "GLOB",
    help: "only the tasks with such a name, or with ! first all but those; may be repeated",
  },
  limit: integer(1, 1e9, "only the first N tasks"),
  split: share("hold out this share of the tasks: what learns takes the rest, and what measures takes these"),
  splitSeed: integer(0, 2 ** 53 - 1, "decides which tasks are held out (default: 1)"),
  part: {
    type: "choice",
    choices: ["practice", "held-out"],
    help: "the part of the split to take, if not the command's own",
  },
  reward: {
    type: "text",
    value: "NAME",
    help: "which of a grader's named rewards counts (default: reward, or the only one)",
  },
  rewardRange: { type: "text", value: "MIN:MAX", help: "the graders' lowest and highest reward (default: 0:1)" },
  graderNetwork: {
    type: "switch",
    negation: "keep every grader offline",
    help: "give every grader the network (default: as its task says; a task with an image that is silent has it)",
  },
  untilClear: { type: "switch", help: "add trials until the effect is decided, or a budget ends" },
  acceptSharedNotes: { type: "switch", help: "measure even where a task's environment holds the text of a note" },
  trials: integer(1, 1000, "attempts at each task in each arm"),
  repairs: integer(0, 100, "how often `fail` goes back to the Actor (default: 0)"),
  seed: integer(0, 2 ** 53 - 1, "decides the order of an evaluation, and the gate's samples"),
  failUnder: {
    type: "number",
    value: "MEAN",
    min: 0,
    max: 1,
    help: "exit with 4 if the memory's mean score, from 0 to 1, is below this",
  },
  failOnRegression: { type: "switch", help: "exit with 4 if the memory hurts, or if errors may hide that it does" },
  memory: {
    type: "choice",
    choices: ["notes", "bank", "both"],
    help: "the parts of the memory to use (default: notes in explore, bank with --learn, else both)",
  },
  namespace: { type: "text", value: "NAME", help: "the part of the bank to use" },
  embedder: {
    type: "text",
    value: "NAME",
    help: "lexical, local, local/MODEL, openai/ID, ollama/ID or compat/ID (default: local if installed, else lexical)",
  },
  embedderUrl: { type: "text", value: "URL", help: "the embedder's server" },
  retrievalK: integer(1, 1000, "the most lessons for one task"),
  mmrLambda: share("1 ranks by relevance alone, and 0 by diversity alone"),
  minRelevance: share("the relevance that a lesson needs (default: 0.12 by words, 0.3 by an embedder)"),
  sameTask: { type: "switch", help: "give a task the lessons that came from itself too" },
  judge: {
    type: "text",
    value: "NAME",
    help: "model, rules, or a module of your own (default: the verdict, if there is one)",
  },
  distiller: {
    type: "text",
    value: "NAME",
    help: "model, rules, or a module of your own (default: the model, if there is one)",
  },
  distillationThreshold: share("how clear a success or a failure must be to teach"),
  scale: {
    type: "text",
    value: "MODE:K",
    help: "parallel:K picks the best of K tries, and sequential:K re-checks K times",
  },
  dedupThreshold: share("the similarity from which a lesson is a duplicate"),
  mergeThreshold: share("the similarity from which two lessons are merged"),
  maxAgeDays: {
    type: "number",
    value: "N",
    min: 0,
    max: 1e6,
    help: "prune a lesson that is older, and as long unused",
  },
  contradictions: { type: "switch", isOn: true, help: "do not look for contradictions" },
} as const satisfies Record<string, Spec>;

export type SettingName = keyof typeof SETTINGS;

type ValueOf<One> = One extends { choices: readonly (infer Choice)[] }
  ? Choice
  : One extends { min: number }
    ? number
    : One extends { type: "switch" }
      ? boolean
      : One extends { type: "names" }
        ? string[]
        : string;

/** The settings, and the tables that only rsi.toml can hold. */
export type Config = { -readonly [Name in SettingName]?: ValueOf<(typeof SETTINGS)[Name]> } & {
  roles?: Partial<Record<RoleName, ModelSettings>>;
  prices?: Record<string, Price>;
};

export const BUDGETS = ["maxCost", "maxTokens", "maxCalls", "maxMinutes"] as const;
/** What a resume may change. */
export const RESUMABLE = [
  ...BUDGETS,
  "concurrency",
  "reward",
  "rewardRange",
  "contextTokens",
  "baseUrl",
  "reset",
  "guest",
  "machines",
  "podDeadline",
  "scheduleTimeout",
] as const;

export function spelled(name: string, separator: "-" | "_"): string {
  return name.replace(/[A-Z]/g, (letter) => separator + letter.toLowerCase());
}
