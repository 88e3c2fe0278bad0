import { readRecording } from "../adapters/models/replay.ts";
import { differences, record } from "../audits/recording.ts";
import type { RunOptions, RunResult } from "../runtime/run.ts";
import { count, oneLine } from "../text.ts";
import { Progress } from "./progress.ts";
import { type OutputFlags, present, remark } from "./terminal.ts";

const INTERRUPTED = 130;
const MAX_DIFFERENCES_SHOWN = 10;

export interface Replayed {
  /** Present if a recording supplied replies. */
  replay?: { differences: string[] };
}

/** Performs a run with live progress. A first Ctrl-C ends it in good order, and a second at once. */
export async function supervise<
  Options extends Pick<RunOptions, "workspace"> & Partial<RunOptions>,
  Result extends RunResult,
>(perform: (options: Options) => Promise<Result>, options: Options): Promise<Result & Replayed> {
  const names = [...new Set(Object.values(options.models ?? {}).map((model) => model.name))];
  const folder = names.find((name) => name.startsWith("manual/"))?.slice("manual/".length);
  if (folder) remark(`Requests appear under ${folder} as NNN.request.json, and each waits for its NNN.reply.json.`);

  const interruption = new AbortController();
  const interrupt = (): void => {
    if (interruption.signal.aborted) process.exit(INTERRUPTED);
    interruption.abort();
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  let result: Result;
  try {
    using progress = new Progress();
    result = await perform({ ...options, signal: interruption.signal, onEvent: progress.show.bind(progress) });
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }

  const file = names.find((name) => name.startsWith("replay/"))?.slice("replay/".length);
  if (!file) return result;
  return {
    ...result,
    replay: { differences: differences(readRecording(file), await record(options.workspace, [result.run])) },
  };
}

export function describeReplay(found: readonly string[]): string {
  if (found.length === 0) return "This was a replay. Every program and grader ended as it did in the recording.";
  return [
    `This was a replay, and it differs from the recording in ${count(found.length, "place")}. Later replies did not take that into account.`,
    ...found.slice(0, MAX_DIFFERENCES_SHOWN).map((difference) => `  ${oneLine(difference)}`),
  ].join("\n");
}

/** A run that finished exits with 0, whatever its scores. */
export function exitCodeOf({ status, error }: RunResult): number {
  if (error) remark(`error: ${error}`);
  return { finished: 0, error: 1, interrupted: INTERRUPTED }[status];
}

export function conclude<Result extends RunResult & Replayed>(
  flags: OutputFlags,
  result: Result,
  describe: (result: Result) => string,
): void {
  present(flags, result, () =>
    [describe(result), ...(result.replay ? [describeReplay(result.replay.differences)] : [])].join("\n"),
  );
  process.exitCode = exitCodeOf(result);
}
