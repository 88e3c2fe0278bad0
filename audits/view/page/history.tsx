import { count } from "../../../primitives/text.ts";
import { Diff } from "./diff.tsx";
import { type Element, Fold, Load, plain, Reworded } from "./parts.tsx";
import { to } from "./route.ts";
import { Entry, SearchBox } from "./timeline.tsx";

const MAX_MATCHES_SHOWN = 5;
/** A file's older changes are folded, so that a long history does not load all at once. */
const OPEN_CHANGES = 20;

export function Search({ branch, text }: { branch: string; text: string }): Element {
  return (
    <>
      <h1>Search the history</h1>
      <SearchBox key={text} branch={branch} text={text} />
      <Load<"search"> of={["search", `heads/${branch}`, text, ""]}>
        {(entries) => (
          <>
            <p class="dim">
              Found in {count(entries.length, "commit")} of {plain(branch)}. The newest is first.
            </p>
            <ol class="timeline">
              {entries.map((entry) => (
                <Entry key={entry.commit} entry={entry}>
                  {entry.matches?.slice(0, MAX_MATCHES_SHOWN).map((line, index) => (
                    <pre key={index} class={`match ${line.startsWith("+") ? "added" : "removed"}`}>
                      {plain(line)}
                    </pre>
                  ))}
                </Entry>
              ))}
            </ol>
          </>
        )}
      </Load>
    </>
  );
}

export function FileHistory({ at, path }: { at: string; path: string }): Element {
  return (
    <>
      <h1>
        History of <a href={to("files", at, path)}>{plain(path)}</a>
      </h1>
      <Load<"search"> of={["search", at, "", path]}>
        {(entries) => (
          <ol class="timeline">
            {entries.map((entry, index) => {
              const diff = <Diff commit={entry.commit} only={path} />;
              return (
                <Entry key={entry.commit} entry={entry}>
                  {index < OPEN_CHANGES ? diff : <Fold title="The change">{diff}</Fold>}
                </Entry>
              );
            })}
          </ol>
        )}
      </Load>
    </>
  );
}

export function LineHistory({ at, path, line }: { at: string; path: string; line: string }): Element {
  return (
    <>
      <h1>
        History of line {plain(line)} of <a href={to("files", at, path, line)}>{plain(path)}</a>
      </h1>
      <p class="dim">A line is followed back through each rewording that kept at least half of its words.</p>
      <Load<"wordings"> of={["wordings", at, path, line]}>
        {(wordings) => (
          <ol class="timeline">
            {wordings.map(({ entry, text, earlier }) => (
              <Entry key={entry.commit} entry={entry}>
                <pre class="code">
                  <Reworded text={text} earlier={earlier} />
                </pre>
              </Entry>
            ))}
          </ol>
        )}
      </Load>
    </>
  );
}
