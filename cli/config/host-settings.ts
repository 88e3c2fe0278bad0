import { CONSOLIDATION_DEFAULTS } from "../../runtime/bank/defaults.ts";
import {
  ATTEMPTING,
  choice,
  DISTILLING,
  group,
  integer,
  MEASURING,
  names,
  number,
  pairs,
  path,
  RETRIEVING,
  share,
  text,
  toggle,
  WITH_MODELS,
  WITH_SANDBOXES,
} from "../../runtime/run/setting-types.ts";
import { KUBERNETES_DEFAULTS } from "../../sandbox/kubernetes/options.ts";
/** The parts of `rsi` that act on settings. A command asks for trust only in the settings of the parts that it uses. */
export type Subsystem = "tasks" | "models" | "bank" | "sandboxes";

/** What a setting can do to someone who took rsi.toml from a clone, and the parts that act on it. It then needs trust. */
export interface Risk {
  effect: string;
  parts: Subsystem[];
}

const runsCode = (...parts: Subsystem[]): Risk => ({ effect: "runs code on this machine", parts });
const forSandboxes = (effect: string): Risk => ({ effect, parts: ["sandboxes"] });
const HANDS_OUT = forSandboxes("hands this variable to sandboxes");
export const REDIRECTS: Risk = { effect: "receives the model's key and requests", parts: ["models"] };
const taskPath = { ...path("PATH"), risk: runsCode("tasks") };
const WITH_BANK_MODEL = [...WITH_MODELS, "record", "mcp"] as const;
const IN_ENVIRONMENT = ["explore", "generate", "teach"] as const;
const IN_REPOSITORY = [...IN_ENVIRONMENT, "from-git", "doctor", "stale"] as const;
const EMBEDDING = [...RETRIEVING, "teach", "consolidate"] as const;

/** Keyed as `KubernetesOptions` is. */
export const KUBERNETES_SETTINGS = group("Kubernetes:", WITH_SANDBOXES, {
  context: { ...text("NAME"), flag: "kubeContext", help: "the kubeconfig's context, if not its current one" },
  namespace: { ...text("NAME"), flag: "kubeNamespace", help: "the namespace, if not the context's" },
  requests: {
    ...pairs("NAME=AMOUNT"),
    flag: "podRequest",
    help: "what a pod requests; may be repeated (default: cpu=100m, memory=256Mi)",
  },
  limits: {
    ...pairs("NAME=AMOUNT"),
    flag: "podLimit",
    help: "a pod's limit, unless its task has one; may be repeated (default: memory=4096Mi)",
  },
  nodeSelector: { ...pairs("LABEL=VALUE"), help: "only nodes with this label; may be repeated" },
  pullSecrets: { ...names("NAME"), flag: "pullSecret", help: "a secret for pulling images; may be repeated" },
  runtimeClass: { ...text("NAME"), help: "the pods' runtime class, such as gvisor" },
  runAsUser: { ...integer(1, 2 ** 31 - 1), help: "run pods as this user id, for a namespace that allows no root" },
  registry: {
    ...text("HOST/PATH"),
    risk: forSandboxes("receives the images of environments"),
    help: "where images that are built from Dockerfiles are pushed",
  },
  defaultImage: { ...text("NAME"), help: "a copy of python:3.12-slim that the cluster can pull" },
  deadlineMinutes: {
    ...number("MINUTES", 0.01, 1e6),
    flag: "podDeadline",
    default: KUBERNETES_DEFAULTS.deadlineMinutes,
    isResumable: true,
    help: "the longest that a pod lives",
  },
  scheduleTimeoutSeconds: {
    ...number("SECONDS", 0, 1e6),
    flag: "scheduleTimeout",
    default: KUBERNETES_DEFAULTS.scheduleTimeoutSeconds,
    isResumable: true,
    help: "how long a pod may wait for a node",
  },
});

/** Keyed as `BankOptions` is. */
export const CONSOLIDATION_SETTINGS = group(undefined, ["consolidate"], {
  dedupThreshold: {
    ...share,
    default: CONSOLIDATION_DEFAULTS.dedupThreshold,
    help: "the similarity from which a lesson is a duplicate",
  },
  mergeThreshold: {
    ...share,
    default: CONSOLIDATION_DEFAULTS.mergeThreshold,
    help: "the similarity from which two lessons are merged",
  },
  maxPatternAgeDays: {
    ...number("N", 0, 1e6),
    flag: "maxAgeDays",
    default: CONSOLIDATION_DEFAULTS.maxPatternAgeDays,
    help: "prune a lesson that is older, and as long unused",
  },
  enableContradictionDetection: {
    ...toggle,
    flag: "contradictions",
    default: true,
    help: "do not look for contradictions",
  },
});

/** What the command needs to find tasks, models and sandboxes. The settings of a run itself are in `runtime/run/settings.ts`. */
export const HOST_SETTINGS = {
  ...group(undefined, ["explore", "generate"], {
    goal: { ...text("TEXT"), help: "what to get good at, in plain language" },
    goalFile: { ...path("FILE"), help: "a file that holds the goal" },
    environment: {
      ...path("DIR"),
      on: IN_ENVIRONMENT,
      help: "where to practise: plain files, or a folder with a Dockerfile",
    },
    include: {
      ...names("GLOB"),
      help: "bring files that git ignores, such as a build, into the environment; may be repeated",
    },
    image: { ...text("NAME"), on: IN_REPOSITORY, help: "the Docker image to practise in" },
    practiceTasks: { ...taskPath, on: [], help: "tasks that show a broad exploration what is wanted" },
    targets: { ...taskPath, on: [], help: "the targets of a deep exploration" },
    projectsFrom: {
      ...taskPath,
      value: "DIR",
      on: ["explore"],
      help: "fixed projects, as task folders, in place of the Curriculum",
    },
    heldOut: {
      ...taskPath,
      on: ["explore", "run", "freeze"],
      help: "tasks whose words are looked for in notes and projects",
    },
    tasks: { ...taskPath, on: MEASURING, help: "a task folder, a folder of them, or a benchmark's own file" },
  }),
  ...group("A repository:", IN_REPOSITORY, {
    repo: {
      ...path("PATH"),
      on: [...IN_REPOSITORY, ...MEASURING, "check"],
      help: "a git repository: where to practise, and where tasks from its history find their commits",
    },
    ref: {
      ...text("REF"),
      help: "its branch, tag or commit (default: HEAD, or for practice the code before the held-out tasks)",
    },
    setup: {
      ...text("COMMAND"),
      help: "installs what the code needs. It runs once for each commit, in a sandbox with the network",
    },
    test: { ...text("COMMAND"), help: "runs the tests; {files} stands for the test files of a change" },
    dockerfile: { ...text("PATH"), help: "build the image from this Dockerfile of the repository" },
  }),
  ...group(undefined, [...ATTEMPTING, "check"], {
    only: { ...names("GLOB"), help: "only the tasks with such a name, or with ! first all but those; may be repeated" },
    limit: { ...integer(1, 1e9), help: "only the first N tasks" },
    split: {
      ...share,
      help: "hold out this share of the tasks: what learns takes the rest, and what measures takes these",
    },
    splitSeed: { ...integer(0, 2 ** 53 - 1), help: "decides which tasks are held out (default: 1)" },
    part: { ...choice("practice", "held-out"), help: "the part of the split to take, if not the command's own" },
  }),
  ...group("Agents:", ATTEMPTING, {
    agentProgram: {
      ...path("PATH"),
      risk: forSandboxes("is shown to sandboxes"),
      help: "a Linux build of the agent in place of npm's, or a file or folder for a command's PATH",
    },
  }),
  ...group("Models:", WITH_MODELS, {
    model: { ...text("MODEL"), on: WITH_BANK_MODEL, help: "the Actor's model, such as anthropic/claude-opus-5-5" },
    verifierModel: { ...text("MODEL"), help: "the Verifier's model, if not the Actor's" },
    curriculumModel: { ...text("MODEL"), help: "the Curriculum's model, if not the Actor's" },
    visionModel: { ...text("MODEL"), help: "a model that describes images to the others" },
    bankModel: {
      ...text("MODEL"),
      on: WITH_BANK_MODEL,
      help: "the model that judges, distils and chooses among tries, if not the Actor's",
    },
    baseUrl: {
      ...text("URL"),
      on: WITH_BANK_MODEL,
      isResumable: true,
      risk: REDIRECTS,
      help: "the server of compat/ models, or else of the Actor's provider",
    },
    header: {
      ...names("'NAME: VALUE'"),
      on: WITH_BANK_MODEL,
      isResumable: true,
      risk: { effect: "sends any variable that it names to the model's server", parts: ["models"] },
      help: "a header for that same server, as a gateway may need; may be repeated",
    },
    maxOutputTokens: {
      ...integer(256, 1_000_000),
      help: "the most tokens of one reply (default: a quarter of the window, up to 16384, or 64000 for a model that thinks)",
    },
    prompts: { ...path("DIR"), help: "a folder of prompts that replace the built-in ones" },
  }),
  ...group("Episodes:", WITH_SANDBOXES, {
    sandbox: { ...choice("auto", "docker", "bubblewrap", "kubernetes", "osworld", "ale"), help: "the back end" },
    secret: {
      ...names("NAME"),
      risk: HANDS_OUT,
      help: "pass this variable to sandboxes, and mask its value; may be repeated",
    },
    passEnv: {
      ...names("NAME"),
      risk: HANDS_OUT,
      help: "let tasks that ask for this variable of the host have it; may be repeated",
    },
    dockerNetwork: {
      ...text("NAME"),
      help: "the engine's network for sandboxes that may have one; builds use it too if it is host",
    },
    reset: {
      ...text("COMMAND"),
      isResumable: true,
      risk: runsCode("sandboxes"),
      help: "run this on the host before each attempt, and make one at a time",
    },
  }),
  ...group("The reasoning bank:", DISTILLING, {
    embedder: {
      ...text("NAME"),
      on: EMBEDDING,
      help: "lexical, local, local/MODEL, openai/ID, ollama/ID or compat/ID (default: local if installed, else lexical)",
    },
    embedderUrl: {
      ...text("URL"),
      on: EMBEDDING,
      risk: { effect: "receives the embedder's key and requests", parts: ["bank"] },
      help: "the embedder's server",
    },
    judge: {
      ...text("NAME"),
      risk: runsCode("bank"),
      help: "model, rules, or a module of your own (default: the verdict, if there is one)",
    },
    distiller: {
      ...text("NAME"),
      risk: runsCode("bank"),
      help: "model, rules, or a module of your own (default: the model, if there is one)",
    },
  }),
  ...group("Benchmarks:", WITH_SANDBOXES, {
    python: {
      ...text("PROGRAM"),
      risk: runsCode("tasks", "sandboxes"),
      help: "the Python that has the benchmark's package (default: python3)",
    },
    site: { ...pairs("NAME=URL"), help: "a site of WebArena, such as GITLAB=http://host:8023; may be repeated" },
    logins: { ...path("DIR"), help: "WebArena's login states, if not in .auth beside its configs" },
    guest: {
      ...names("URL"),
      isResumable: true,
      risk: forSandboxes("receives the guest's password, the secrets and the notes"),
      help: "the server of a guest that runs already; may be repeated",
    },
    provider: {
      ...text("NAME"),
      risk: runsCode("sandboxes"),
      help: "what makes machines: OSWorld's provider, or an environment file of Agents' Last Exam",
    },
    providerOption: {
      ...pairs("KEY=VALUE"),
      risk: forSandboxes("goes to the provider's code on this machine"),
      help: "an argument of OSWorld's DesktopEnv, such as region=us-east-1; may be repeated",
    },
    machines: {
      ...integer(1, 1000),
      isResumable: true,
      help: "how many machines the provider runs at once (default: 1)",
    },
  }),
  ...group("Kubernetes:", WITH_SANDBOXES, {
    acceptOpenNetwork: { ...toggle, help: "run on a cluster that does not enforce a NetworkPolicy" },
  }),
};
