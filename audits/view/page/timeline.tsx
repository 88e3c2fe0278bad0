import type { ComponentChildren } from "preact";
import type { AuditEntry } from "../../memory/audit-log.ts";
import { basisOf, describeSource } from "../../memory/source-text.ts";
import { Diff } from "./diff.tsx";
import { Verdicts } from "./episode.tsx";
import { IS_SERVED } from "./loading.ts";
import { Badge, type Element, Fold, Load, Notices, plain, short, Tabs, Text, when } from "./parts.tsx";
import { to } from "./route.ts";

export function Cause({ entry }: { entry: AuditEntry }): Element {
  const { commit, date, run, episode, person, source, model, snapshots, reverts, undoneBy = [] } = entry;
  return (
    <p class="meta">
      <code>{short(commit)}</code>
      <span>{when(date)}</span>
      {run && episode ? (
        <a href={to("episode", run, episode)}>episode {plain(episode)}</a>
      ) : (
        <span>by {plain(person)}</span>
      )}
      {source && <span>rests on {plain(describeSource(basisOf(entry)))}</span>}
      {model && <span>{plain(model.replace(/^(manual|replay)\/.*/, "$1"))}</span>}
      {reverts.map((undone) => (
        <a key={undone} href={to("commit", undone)}>
          undoes {short(undone)}
        </a>
      ))}
      {undoneBy.map((revert) => (
        <a key={revert} class="badge bad" href={to("commit", revert)}>
          reverted by {short(revert)}
        </a>
      ))}
      {snapshots.map((name) => (
        <a key={name} class="badge live" href={to("files", `tags/${name}`)}>
          {plain(name)}
        </a>
      ))}
    </p>
  );
}

function Remarks({ entry: { refused, dropped, overwrote, exposed } }: { entry: AuditEntry }): Element {
  const lines = [
    ...refused.map((reason) => `Refused: ${reason}`),
    ...exposed
      .filter(({ through }) => through === "leak")
      .map(({ task }) => `Shares words with the held-out task ${task}.`),
    ...overwrote.map((path) => `Changed lines that a person wrote in ${path}.`),
    ...dropped.map((path) => `Dropped: ${path}`),
  ];
  return <Notices of={lines} />;
}

/** `children` stand in place of the folded diff. */
export function Entry({ entry, children }: { entry: AuditEntry; children?: ComponentChildren }): Element {
  const { commit, subject, summary, verdict, refused, files } = entry;
  const names = files
    .slice(0, 3)
    .map(({ path }) => plain(path))
    .join(", ");
  return (
    <li class={refused.length > 0 ? "refused" : (verdict ?? "")}>
      <h2>
        <a href={to("commit", commit)} data-item>
          {plain(subject.replace(/ \((pass|fail)\)$/, ""))}
        </a>{" "}
        <Badge of={refused.length > 0 ? "refused" : verdict} />
      </h2>
      <Cause entry={entry} />
      {summary && <p class="summary">{plain(summary)}</p>}
      <Remarks entry={entry} />
      {children ||
        (files.length > 0 && (
          <Fold title={files.length > 3 ? `${names} and ${files.length - 3} more` : names}>
            <Diff commit={commit} />
          </Fold>
        ))}
    </li>
  );
}

export function FirstSteps(): Element {
  return (
    <>
      <p>Nothing has been learned yet. This page follows along when you run these in the workspace:</p>
      <Text of={"rsi doctor\nrsi explore --broad"} kind="code" />
      <p>
        To start from notes that you already have, run <code>rsi memory import AGENTS.md</code>.
      </p>
    </>
  );
}

export function SearchBox({ branch, text = "" }: { branch: string; text?: string }): Element {
  return (
    <input
      type="search"
      aria-label="Search the history"
      placeholder="Search the history, and press Enter"
      defaultValue={text}
      onKeyDown={({ key, currentTarget: { value } }) => {
        if (key === "Enter") location.hash = value.trim() ? to("search", branch, value.trim()) : to("log", branch);
      }}
    />
  );
}

export function Timeline({ branches, branch, from }: { branches: string[]; branch: string; from: string }): Element {
  return (
    <>
      <h1>What the memory learned</h1>
      {branches.length > 1 && (
        <Tabs label="Branch" links={branches.map((name) => [name, to("log", name)])} current={to("log", branch)} />
      )}
      <SearchBox branch={branch} />
      <Load<"log"> of={["log", branch, from]}>
        {({ entries, next }) => (
          <>
            <ol class="timeline">
              {entries.map((entry) => (
                <Entry key={entry.commit} entry={entry} />
              ))}
            </ol>
            {entries.length === 0 && <FirstSteps />}
            <p class="meta">
              {from && (
                <a href={to("log", branch)} data-item>
                  Newest
                </a>
              )}
              {next && (
                <a href={to("log", branch, next)} data-item>
                  Older
                </a>
              )}
            </p>
          </>
        )}
      </Load>
    </>
  );
}

export function Commit({ revision }: { revision: string }): Element {
  return (
    <Load<"commit"> of={["commit", revision]}>
      {(entry) => (
        <>
          <h1>{plain(entry.subject)}</h1>
          <Cause entry={entry} />
          {IS_SERVED && (
            <p class="meta">
              <a href={to("files", entry.commit)}>All files at this commit</a>
            </p>
          )}
          {entry.summary && <Text of={entry.summary} />}
          <Remarks entry={entry} />
          <Diff commit={entry.commit} />
          {entry.run && entry.episode && (
            <Load<"transcript"> of={["transcript", entry.run, entry.episode]}>
              {(transcript) => <Verdicts {...transcript} />}
            </Load>
          )}
        </>
      )}
    </Load>
  );
}
