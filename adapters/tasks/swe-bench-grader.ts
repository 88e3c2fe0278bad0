import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf, UserError } from "../../primitives/errors.ts";
import type { PythonOptions } from "../../sandbox/harness.ts";

/** A row of the data set. The official harness reads its other fields. */
type Instance = { instance_id: string | number } & Record<string, unknown>;

const MODEL = "rsi";

interface Report {
  resolved: boolean;
}

/** A line of JSON Lines. The official package also ends lines at characters that JSON leaves as they are. */
function jsonLine(value: unknown): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${JSON.stringify(value).replace(/[\x85\u2028\u2029]/g, escaped)}\n`;
}

export function predictionOf(instance: string, model: string, patch: string): string {
  return jsonLine({ instance_id: instance, model_name_or_path: model, model_patch: patch });
}

/** The package `swebench` on the host, which tests a patch in a container of its own. */
export class OfficialGrader {
  readonly #python: string;
  readonly #variables: PythonOptions["variables"];
  #version?: Promise<string>;

  constructor({ python = "python3", variables = {} }: PythonOptions) {
    this.#python = python;
    this.#variables = variables;
  }

  async check({ instance_id, eval_script }: Instance): Promise<void> {
    const code =
      "import importlib.metadata as m; print(m.version('swebench')); import docker; docker.from_env().ping()";
    this.#version ??= this.#run(["-c", code], tmpdir()).catch((cause) => {
      if (cause.stdout)
        throw new UserError("swebench grades in Docker, and finds no engine.", {
          fix: "Start Docker, or set DOCKER_HOST.",
          cause,
        });
      throw new UserError(`${this.#python} has no package swebench, which grades these tasks.`, {
        fix: "Run `pip install swebench`, or name a Python that has it with --python.",
        cause,
      });
    });
    const version = (await this.#version).trim();
    if (eval_script || Number.parseInt(version, 10) < 5) return;
    throw new UserError(`The instance ${instance_id} has no eval_script, which swebench ${version} needs.`, {
      fix: "Use a current copy of the data set, or `pip install 'swebench<5'`.",
    });
  }

  /**
   * Counts as the official harness does. Its report decides, even where that suspects the infrastructure, since a patch can cause the same
   * signs. A patch that does not apply, or whose tests do not end, is a zero. What else leaves no report is an error.
   */
  async grade(
    instance: Instance,
    patch: string,
    { signal, keepOutput }: { signal: AbortSignal; keepOutput(output: string): void },
  ): Promise<number> {
    const id = `${instance.instance_id}`;
    const folder = await mkdtemp(join(tmpdir(), "rsi-swebench-"));
    // Containers are named by the run, and a report that exists is used again.
    const run = `rsi-${randomUUID()}`;
    const read = (name: string): Promise<string> =>
      readFile(join(folder, "logs/run_evaluation", run, MODEL, id, name), "utf8").catch(() => "");
    try {
      await writeFile(join(folder, "instances.jsonl"), jsonLine(instance));
      await writeFile(join(folder, "predictions.jsonl"), predictionOf(id, MODEL, patch));
      const flags = [
        "--dataset_name",
        "instances.jsonl",
        "--predictions_path",
        "predictions.jsonl",
        "--run_id",
        run,
        "--max_workers",
        "1",
      ];
      const said = await this.#run(["-m", "swebench.harness.run_evaluation", ...flags], folder, signal).catch(
        messageOf,
      );
      signal.throwIfAborted();
      const [log, tests] = [await read("run_instance.log"), await read("test_output.txt")];
      keepOutput(`${log || said}\n${tests}`);
      const report: Report | undefined = JSON.parse((await read("report.json")) || "{}")[id];
      if (report) return Number(report.resolved);
      if (/Patch Apply Failed|Test timed out after/.test(log)) return 0;
      throw new Error("The grader made no report.");
    } catch (error) {
      // The package leaves its container running when it is interrupted.
      await promisify(execFile)("docker", ["rm", "--force", `sweb.eval.${id.toLowerCase()}.${run}`], {
        env: this.#variables,
      }).catch(() => {});
      throw error;
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  async #run(args: string[], cwd: string, signal?: AbortSignal): Promise<string> {
    return (
      await promisify(execFile)(this.#python, args, {
        cwd,
        env: this.#variables,
        signal,
        killSignal: "SIGINT",
        maxBuffer: 1 << 28,
      })
    ).stdout;
  }
}
