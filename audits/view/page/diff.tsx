import { diffWordsWithSpace } from "diff";
import type { FileChange } from "../../../memory-dir/log.ts";
import { type PatchLine, patchesOf } from "../../memory/patches.ts";
import { Badge, type Element, Load, plain } from "./parts.tsx";

/** `twin` is the line that it replaces, or that replaces it. */
type Line = PatchLine & { twin?: string };

function withTwins(patch: readonly PatchLine[]): Line[] {
  const lines: Line[] = patch.map((line) => ({ ...line }));
  let removed: Line[] = [];
  for (const line of lines) {
    const twin = line.sign === "+" ? removed.shift() : undefined;
    if (twin) [line.twin, twin.twin] = [twin.text, line.text];
    if (line.sign === "-") removed.push(line);
    if (line.sign === " ") removed = [];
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

function FileDiff({ file, patch }: { file: FileChange; patch: PatchLine[] }): Element {
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
  return (
    <section class="card" tabIndex={-1} data-item>
      <header>
        <code>{plain(file.path)}</code> <Badge of={file.change} />
      </header>
      <table class="lines">
        <tbody>
          {withTwins(patch).map((line, index) => (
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

/** The changes of a commit, or of `only` that file in it. */
export function Diff({ commit, only }: { commit: string; only?: string }): Element {
  return (
    <Load<"commit"> of={["commit", commit]} isFixed>
      {({ diff, files, isCut }) => {
        // Git gives the patches in the order of the files, and quotes their names in its own way.
        const changes = patchesOf(diff).map((patch, index) => ({ patch, file: files[index] as FileChange }));
        return (
          <>
            {changes
              .filter(({ file }) => !only || file.path === only)
              .map((change) => (
                <FileDiff key={change.file.path} {...change} />
              ))}
            {files.length === 0 && <p class="dim">The memory did not change.</p>}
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
