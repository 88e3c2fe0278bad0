import { useEffect } from "preact/hooks";
import { count } from "../../../primitives/text.ts";
import { describeOutcomes } from "../../evaluation/wording.ts";
import type { BlamedLine } from "../../memory/blame.ts";
import { basisOf } from "../../memory/source-text.ts";
import type { Document } from "./loading.ts";
import { Badge, type Element, Load, plain, short, Table, Tabs } from "./parts.tsx";
import { isRevisit, to } from "./route.ts";

/** How much of a line its link carries, by which the transcript finds the step that wrote it. */
const MAX_QUOTED = 200;

interface Place {
  at: string;
  path?: string;
  line?: number;
}

function Blame({ lines, at, path = "", line: marked }: Place & { lines: BlamedLine[] }): Element {
  useEffect(() => {
    if (!isRevisit()) document.getElementById(`line-${marked}`)?.scrollIntoView({ block: "nearest" });
  }, [marked]);
  return (
    <table class="lines blame">
      <tbody>
        {lines.map(({ line, text, commit, run, episode, verdict, source, isReworded, person }, index) => {
          const isFirst = lines[index - 1]?.commit !== commit;
          const cause = plain(episode ?? `by ${person}`);
          return (
            <tr key={line} id={`line-${line}`} class={`${isFirst ? "first" : ""} ${line === marked ? "marked" : ""}`}>
              <td class="cause">
                <a
                  href={
                    run && episode
                      ? to("episode", run, episode, [...text].slice(0, MAX_QUOTED).join(""))
                      : to("commit", commit)
                  }
                  aria-label={`Line ${line}: ${cause}`}
                  tabIndex={isFirst ? 0 : -1}
                  data-item={isFirst || undefined}
                >
                  {isFirst ? (
                    <>
                      {cause} <Badge of={verdict} /> <Badge of={basisOf({ source, isReworded })} />
                    </>
                  ) : (
                    "\u00a0"
                  )}
                </a>
              </td>
              <td class="number">
                <a href={to("files", at, path, line)} tabIndex={-1}>
                  {line}
                </a>
              </td>
              <td>
                {plain(text.replace(/\r$/, ""))}
                {line === marked && (
                  <a class="aside" href={to("history", at, path, line)}>
                    History of this line
                  </a>
                )}
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

export function Files({ home, ...place }: Place & { home: Document<"home"> }): Element {
  const { at, path } = place;
  const refs = [
    ...home.branches.map((name) => [`latest on ${name}`, `heads/${name}`] as const),
    ...home.snapshots.map((name) => [name, `tags/${name}`] as const),
  ];
  const linkTo = (ref: string): string => to("files", ref, ...(path ? [path] : []));
  return (
    <>
      <h1>Files</h1>
      <Tabs label="Snapshot" links={refs.map(([text, ref]) => [text, linkTo(ref)])} current={linkTo(at)} />
      <Load<"files"> of={["files", at]}>
        {({ commit, files }) => {
          const shown = path ?? files[0]?.path;
          return (
            <div class="split">
              <nav aria-label="Files">
                <p class="dim">
                  {count(files.length, "file")} at {short(commit)}
                </p>
                {files.map((file) => (
                  <a
                    key={file.path}
                    href={to("files", at, file.path)}
                    aria-current={file.path === shown ? "page" : undefined}
                    title={count(file.bytes, "byte")}
                    data-item
                  >
                    {plain(file.path)}
                  </a>
                ))}
              </nav>
              {shown && (
                <section class="card">
                  <header>
                    <code>{plain(shown)}</code> <a href={to("history", at, shown)}>History of this file</a>{" "}
                    <span class="dim">A line's number leads to its history.</span>
                  </header>
                  <Load<"file"> of={["file", at, shown]}>
                    {({ lines }) =>
                      lines ? (
                        <Blame {...place} path={shown} lines={lines} />
                      ) : (
                        <p class="dim">This file is not text.</p>
                      )
                    }
                  </Load>
                </section>
              )}
            </div>
          );
        }}
      </Load>
    </>
  );
}

export function Reads({ branches, branch }: { branches: string[]; branch: string }): Element {
  return (
    <>
      <h1>Which files are read</h1>
      {branches.length > 1 && (
        <Tabs label="Branch" links={branches.map((name) => [name, to("reads", name)])} current={to("reads", branch)} />
      )}
      <Load<"usage"> of={["usage", branch]}>
        {({ files, observed, unknown }) => (
          <>
            <p class="dim">
              Observed in the sandbox in {count(observed, "attempt")}
              {unknown > 0 && `, and unknown for ${unknown}`}. A read is no proof of influence.
            </p>
            <Table
              heads={["File", "Opened by", "", "Then in practice", "Then in evaluation"]}
              rows={files
                .toSorted((one, other) => other.reads - one.reads)
                .map(({ path, reads, offered, practice, evaluation }) => [
                  <a key="file" href={to("files", `heads/${branch}`, path)} data-item>
                    {plain(path)}
                  </a>,
                  offered === 0 ? "unknown" : reads === 0 ? `never read, in ${offered}` : `${reads} of ${offered}`,
                  <progress key="share" max={offered || 1} value={reads} aria-hidden="true" />,
                  describeOutcomes(practice),
                  describeOutcomes(evaluation),
                ])}
            />
          </>
        )}
      </Load>
    </>
  );
}
