import { diffWordsWithSpace } from "diff";
import type { FileChange } from "../../../memory-dir/log.ts";
import { Badge, type Element, Load, plain } from "./parts.tsx";

interface Line {
  sign: string;
  text: string;
  before?: number;
  after?: number;
  /** The line that it replaces, or that replaces it. */
  twin?: string;
}

function linesOf(patch: string): Line[] {
  const lines: Line[] = [];
  let [before, after] = [0, 0];
  let removed: Line[] = [];
  for (const raw of patch.split(/\r?\n/)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    const sign = raw[0] ?? "";
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || sign === "\\" || /^(Binary files|(old|new) mode)/.test(raw)) lines.push({ sign: "@", text: raw });
    else if (before + after > 0 && sign) {
      const line: Line = {
        sign,
        text: raw.slice(1),
        before: sign === "+" ? undefined : before++,
        after: sign === "-" ? undefined : after++,
      };
      const twin = sign === "+" ? removed.shift() : undefined;
      if (twin) [line.twin, twin.twin] = [twin.text, line.text];
      if (sign === "-") removed.push(line);
      if (sign === " ") removed = [];
      lines.push(line);
    }
  }
  return lines;
}

/** Marks the words that changed, if most of the line did not. */
function Words({ text, twin }: Line): Element {
  const parts =
    (twin === undefined ? undefined : diffWordsWithSpace(twin, text, { maxEditLength: 60 }))?.filter(
      ({ removed }) => !removed,
    ) ?? [];
  const kept = parts.reduce((sum, { added, value }) => sum + (added ? 0 : value.length), 0);
  if (kept <= text.length / 2) return <>{plain(text)}</>;
  return (
    <>{parts.map(({ added, value }, index) => (added ? <mark key={index}>{plain(value)}</mark> : plain(value)))}</>
  );
}

function FileDiff({ file, patch }: { file: FileChange; patch: string }): Element {
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
  return (
    <section class="card">
      <header>
        <code>{plain(file.path)}</code> <Badge of={file.change} />
      </header>
      <table class="lines">
        <tbody>
          {linesOf(patch).map((line, index) => (
            <tr key={index} class={kinds[line.sign]}>
              <td class="number">{line.before}</td>
              <td class="number">{line.after}</td>
              <td class="sign">{line.sign === "@" ? "" : line.sign}</td>
              <td>
                <Words {...line} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export function Diff({ commit }: { commit: string }): Element {
  return (
    <Load<"commit"> of={["commit", commit]} isFixed>
      {({ diff, files, isCut }) => {
        // Git gives the patches in the order of the files, and quotes their names in its own way.
        const notes = files.filter(({ path }) => !path.startsWith("bank:"));
        const patches = `\n${diff}`.split("\ndiff --git ").slice(1, notes.length + 1);
        return (
          <>
            {patches.map((patch, index) => (
              <FileDiff key={index} file={notes[index] as FileChange} patch={patch} />
            ))}
            {files.length === 0 && <p class="dim">The notes did not change.</p>}
            {isCut && (
              <p class="notice">
                The diff is cut off at 1 MB. <code>rsi audit show</code> prints all of it.
              </p>
            )}
          </>
        );
      }}
    </Load>
  );
}
