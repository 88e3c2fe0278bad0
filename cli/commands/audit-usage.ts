import { describeOutcomes } from "../../audits/evaluation/wording.ts";
import { auditUsage } from "../../audits/memory/note-usage.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { type OutputFlags, present, table } from "../output/terminal.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

export async function usage(flags: OutputFlags & BranchFlag & { at?: string }): Promise<void> {
  const result = await auditUsage(workspaceFor(flags), flags.at);
  const { files, neverRead, observed, unknown } = result;
  const untried = files.filter(({ offered, retrievals }) => offered === 0 && !retrievals).map(({ path }) => path);
  const rows = files
    .filter(({ reads, retrievals }) => reads > 0 || retrievals)
    .sort((one, other) => other.reads - one.reads)
    .map(({ path, reads, offered, retrievals, practice, evaluation }) => [
      path,
      `${reads} of ${offered}${retrievals ? `; retrieved ${count(retrievals, "time")} outside evaluation` : ""}`,
      describeOutcomes(practice),
      describeOutcomes(evaluation),
    ]);
  const listed = (title: string, paths: readonly string[]): string =>
    paths.length > 0 ? [title, ...paths.map((path) => `  ${oneLine(path)}`)].join("\n") : "";
  const unobserved = unknown > 0 ? ` For ${count(unknown, "attempt")} they are unknown.` : "";
  present(
    flags,
    result,
    () =>
      [
        rows.length > 0
          ? table([["file", "opened by or given to", "then in practice", "then in evaluation"], ...rows])
          : "",
        listed("Never read:", neverRead),
        listed("Unknown, since no observed attempt has had them:", untried),
        files.length > 0
          ? `Reads were observed in ${count(observed, "attempt")}.${unobserved}`
          : "The memory is empty.",
      ]
        .filter(Boolean)
        .join("\n\n"),
    { paged: true },
  );
}
