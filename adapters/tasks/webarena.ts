import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { FromSchema } from "json-schema-to-ts";
import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { packagePath } from "../../primitives/installation.ts";
import { quote } from "../../sandbox/channel.ts";
import { DEFAULT_WORKDIR, type Folder, type Sandbox } from "../../sandbox/contract.ts";
import { shell } from "../../sandbox/transfer.ts";
import type { FormatOptions, JsonRecord, TaskFormat } from "./format.ts";
import { checked, entriesOf, ID_SCHEMA, TEXT_SCHEMA, unsupportedError } from "./format.ts";
import { defineTask, type Grading, MAX_GRADER_OUTPUT_BYTES, type Task } from "./task.ts";

const SITES = ["SHOPPING", "SHOPPING_ADMIN", "GITLAB", "REDDIT", "MAP", "WIKIPEDIA", "HOMEPAGE"];
const PLACEHOLDER = new RegExp(`__(${SITES.join("|")})__`, "g");
const ANSWER = `${DEFAULT_WORKDIR}/answer.txt`;
/** Where `browser.py` notes the browser's port and its current tab. */
const BROWSER_STATE = "/tmp/browser.json";
const GRADING_TIMEOUT_MS = 600_000;

const GUIDE = `A web browser is open, and stays open between your programs. In Python, \`from browser import page, context, focus\` gives you its current tab as a Playwright page (sync API), with \`context.pages\` for all tabs. \`page.locator("body").aria_snapshot()\` reads a page, and you can look at the screen. After \`focus(other)\`, that tab is the current one. The work is judged by the sites and by the current tab, so leave that on the page which shows the result.

If the task asks for information, the answer goes in ${ANSWER}, as briefly as it can be put. If the task cannot be done, that file says N/A.

In the Actor's checks and the Verifier's probes, \`page\` is a new tab at the same address. The sites are the real ones there too, and nothing undoes a change to them.`;

/** For `fuzzy_match`, whose judge is a model. */
const JUDGE = Object.fromEntries(
  ["OPENAI_API_KEY", "OPENAI_BASE_URL:-", "WEBARENA_JUDGE_MODEL:-"].map((name) => [
    name.replace(":-", ""),
    `\${${name}}`,
  ]),
);

const REFERENCES = { string_match: "reference_answers", url_match: "reference_url", program_html: "program_html" };

const SCHEMA = {
  type: "object",
  properties: {
    task_id: ID_SCHEMA,
    intent: TEXT_SCHEMA,
    sites: { type: "array", items: { type: "string" } },
    start_url: { type: ["string", "null"] },
    storage_state: { type: ["string", "null"] },
    eval: {
      type: "object",
      properties: {
        eval_types: { type: "array", minItems: 1, items: { enum: ["string_match", "url_match", "program_html"] } },
        reference_answers: { type: ["object", "null"] },
      },
      required: ["eval_types"],
    },
  },
  required: ["task_id", "intent", "eval"],
} as const;

type Config = FromSchema<typeof SCHEMA>;

export const listWebArena: TaskFormat = (source, options) =>
  entriesOf(
    source,
    source.records,
    (value) => "intent" in value && "task_id" in value,
    ({ value }) => `webarena-${value.task_id}`,
    (record) => loadConfig(record, options),
  );

function loadConfig(record: JsonRecord, options: FormatOptions): Promise<Task> {
  const raw = checked<Config>(SCHEMA, record);
  if (raw.geolocation) throw unsupportedError(record.place, "geolocation");
  const lacking = raw.eval.eval_types.find((type) => Object.keys(raw.eval[REFERENCES[type]] ?? "").length === 0);
  if (lacking)
    throw new UserError(`In ${record.place}, ${lacking} has no ${REFERENCES[lacking]}.`, {
      fix: "Add that to its eval.",
    });
  const sites = sitesOf(options);
  const urlOf = (name: string): string => {
    if (sites[name]) return sites[name];
    throw new UserError(`${record.place} needs the site ${name}, whose address is not given.`, {
      fix: `Pass --site ${name}=URL, or add it to site in rsi.toml.`,
    });
  };
  const config: Config = JSON.parse(JSON.stringify(raw), (_, value) =>
    typeof value === "string" ? value.replace(PLACEHOLDER, (_, name) => urlOf(name)) : value,
  );
  const named = (raw.sites ?? []).map((name) => name.toUpperCase()).filter((name) => sites[name]);
  const login = raw.storage_state ? loginOf(raw.storage_state, record, options) : undefined;
  const start = {
    tabs: config.start_url?.split("|AND|").map((url) => url.trim()) ?? [],
    login: login?.name,
  };
  const where =
    named.length > 0
      ? `\n\nThe sites: ${named.map((name) => `${name.toLowerCase()} at ${sites[name]}`).join(", ")}.`
      : "";
  const build = (folder: string): Folder => ({ path: packagePath("python/webarena", folder) });
  return defineTask({
    name: `webarena-${raw.task_id}`,
    instruction: config.intent,
    identity: `${raw.start_url}`,
    environment: {
      build: build("browser"),
      files: login ? [login.folder] : [],
      network: true,
      guide: GUIDE + where,
      setup: `python3 -m browser ${quote(JSON.stringify(start))}`,
    },
    changesSharedState: true,
    gradingHash: sha256(JSON.stringify(raw)),
    grader: {
      isOfficial: true,
      staysOutside: true,
      environment: { build: build("grader"), files: [], variables: {}, network: true },
      variables: config.eval.reference_answers?.fuzzy_match ? JUDGE : {},
    },
    grade: (sandbox, signal, grading) => evaluateApart(sandbox, { config, sites, needed: named }, grading, signal),
    sealedTexts: async () => [JSON.stringify(raw.eval.reference_answers ?? "")],
  });
}

function sitesOf({ sites = {} }: FormatOptions): Record<string, string> {
  return Object.fromEntries(
    Object.entries(sites).map(([given, url]) => {
      const name = given.toUpperCase();
      if (SITES.includes(name) && /^https?:\/\/\S+$/.test(url)) return [name, url.replace(/\/+$/, "")];
      throw new UserError(`${given}=${url} is not a site of WebArena with its address.`, {
        fix: `Write it as NAME=http://HOST:PORT, with one of ${SITES.join(", ")}.`,
      });
    }),
  );
}

/** The one file of the logins that this task gets. It is read afresh for each attempt, so a reset may renew it. */
function loginOf(
  state: string,
  { file, place }: JsonRecord,
  { logins }: FormatOptions,
): { name: string; folder: Folder } {
  const name = basename(state);
  // WebArena keeps its configs in a folder beside that of the logins.
  const folders = logins ? [logins] : [".", ".."].map((root) => resolve(dirname(file), root, dirname(state)));
  const path = folders.find((folder) => name.endsWith("_state.json") && existsSync(join(folder, name)));
  if (path)
    return {
      name,
      folder: { path, without: readdirSync(path).flatMap((other) => (other === name ? [] : join(path, other))) },
    };
  throw new UserError(`${place} needs the login state ${name}, and ${folders[0]} has no such *_state.json.`, {
    fix: "Make it with WebArena's auto_login, and name its folder with --logins.",
  });
}

/** The evaluators run in a sandbox of their own, since their package holds every answer, and reach the browser through the candidate's network. */
async function evaluateApart(sandbox: Sandbox, task: object, grading: Grading, signal: AbortSignal): Promise<number> {
  const read = async (path: string): Promise<string> =>
    `${(await shell(sandbox, `head -c 60000 ${path} 2>/dev/null`)).output}`;
  const request = {
    ...task,
    answer: (await read(ANSWER)).trim(),
    browser: await read(BROWSER_STATE),
    variables: grading.variables,
  };
  const own = await grading.startOwn(sandbox);
  const input = Buffer.from(JSON.stringify(request));
  const result = await own.run({
    language: "sh",
    code: "python3 /grade.py",
    input,
    timeoutMs: GRADING_TIMEOUT_MS,
    maxOutputBytes: MAX_GRADER_OUTPUT_BYTES,
    signal,
  });
  grading.keepOutput(result);
  const score = /^score (\S+)\n$/m.exec(`${result.overflow?.tail ?? result.output}`)?.[1];
  if (result.exitCode !== 0 || !score)
    throw new Error(
      `The grader ${result.timedOut ? "timed out" : `exited with ${result.exitCode}`}, and gave no score.`,
    );
  return Number(score);
}
