import { diffWords } from "diff";
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { printable } from "../../../primitives/text.ts";
import { useDocument } from "./data.ts";
import type { Document, Documents, Key } from "./loading.ts";

export type Element = JSX.Element;

/** Everything that a model or a task wrote goes through this, which shows control and direction characters. */
export function plain(text: string | null | undefined): string {
  return printable((text ?? "").replaceAll("\r\n", "\n"));
}

export const short = (commit: string): string => commit.slice(0, 8);
export const when = (date: string | null): string =>
  date ? new Date(date).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "";

export function Load<Name extends keyof Documents>(props: {
  of: Key<Name>;
  isFixed?: boolean;
  children(value: Document<Name>): ComponentChildren;
}): ComponentChildren {
  const { value, error } = useDocument<Name>(props.of, props.isFixed);
  if (error)
    return (
      <p role="alert" class="notice">
        {plain(error)}
      </p>
    );
  return value === undefined ? (
    <p class="dim" aria-busy="true">
      Loading…
    </p>
  ) : (
    props.children(value)
  );
}

const TONES: Record<string, string> = {
  pass: "good",
  helps: "good",
  supported: "good",
  finished: "good",
  added: "good",
  fail: "bad",
  hurts: "bad",
  refuted: "bad",
  refused: "bad",
  error: "bad",
  killed: "bad",
  deleted: "bad",
  undone: "bad",
  reverted: "bad",
  suspended: "warn",
  unverified: "warn",
  inconclusive: "warn",
  budget: "warn",
  interrupted: "warn",
  running: "live",
};

export function Badge({ of }: { of: string | null | undefined }): Element | null {
  return of ? <span class={`badge ${Object.hasOwn(TONES, of) ? TONES[of] : ""}`}>{plain(of)}</span> : null;
}

export function Text({
  of,
  kind = "prose",
}: {
  of: string | null | undefined;
  kind?: "prose" | "code" | "output";
}): Element {
  return <pre class={kind}>{plain(of)}</pre>;
}

/** What it holds is made, and loaded, only once it is opened. */
export function Fold({ title, children }: { title: string; children: ComponentChildren }): Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && children}
    </details>
  );
}

export function Table({ heads, rows }: { heads: string[]; rows: ComponentChildren[][] }): Element {
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {heads.map((head, column) => (
              <th key={column} scope="col">
                {plain(head)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, column) => (
                <td key={column}>{typeof cell === "string" ? plain(cell) : cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Links of which one is the present place. */
export function Tabs({
  label,
  links,
  current,
}: {
  label: string;
  links: [text: string, href: string][];
  current: string;
}): Element {
  return (
    <nav class="tabs" aria-label={label}>
      {links.map(([text, href]) => (
        <a key={href} href={href} aria-current={href === current ? "page" : undefined}>
          {plain(text)}
        </a>
      ))}
    </nav>
  );
}

export function Notices({ of }: { of: readonly (string | null | undefined)[] }): Element {
  return (
    <>
      {of.filter(Boolean).map((line) => (
        <p key={line} class="notice">
          {plain(line)}
        </p>
      ))}
    </>
  );
}

/** A text with the words that it gained marked, and those that it lost struck out. */
export function Reworded({ text, earlier = text }: { text: string; earlier?: string }): Element {
  return (
    <>
      {diffWords(earlier, text).map(({ added, removed, value }, index) => {
        if (removed) return <del key={index}>{plain(value)}</del>;
        return added ? <ins key={index}>{plain(value)}</ins> : plain(value);
      })}
    </>
  );
}
