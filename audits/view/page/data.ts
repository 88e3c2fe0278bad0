import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { Documents } from "../documents.ts";
import { scriptFor } from "../keys.ts";

const POLL_MS = 1000;

export const IS_SERVED = document.documentElement.dataset.source === "server";

export type Document<Name extends keyof Documents> = Awaited<ReturnType<Documents[Name]>>;
export type Key<Name extends keyof Documents> = [Name, ...Parameters<Documents[Name]>];

/** Changes when the workspace does. Null while the server does not answer. */
export const Pulse = createContext<string | null>("");

async function load(key: readonly string[]): Promise<unknown> {
  if (IS_SERVED) {
    const response = await fetch(`data?${new URLSearchParams(key.map((part) => ["key", part]))}`);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  const script = Object.assign(document.createElement("script"), { src: scriptFor(key) });
  await new Promise((resolve, reject) => {
    script.onload = resolve;
    script.onerror = () => reject(new Error("This static copy does not hold that."));
    document.head.append(script);
  }).finally(() => script.remove());
  return JSON.parse(script.dataset.json ?? "null");
}

export function usePulse(): string | null {
  const [pulse, setPulse] = useState<string | null>("");
  useEffect(() => {
    async function poll(): Promise<void> {
      if (!document.hidden) setPulse((await load(["pulse"]).catch(() => null)) as string | null);
      setTimeout(poll, POLL_MS);
    }
    if (IS_SERVED) void poll();
  }, []);
  return pulse;
}

/** A document stays on the screen while it is read afresh, and one read at a time is under way. */
export function useDocument<Name extends keyof Documents>(
  key: Key<Name>,
  isFixed = false,
): { value?: Document<Name>; error?: string } {
  const pulse = useContext(Pulse);
  const id = JSON.stringify(key);
  const wanted = isFixed ? "" : pulse;
  const [state, setState] = useState<{ id?: string; pulse?: string; value?: Document<Name>; error?: string }>({});
  const [loading, setLoading] = useState<string>();
  useEffect(() => {
    if (loading === id || wanted === null || (state.id === id && state.pulse === wanted)) return;
    setLoading(id);
    void load(JSON.parse(id))
      .then(
        (value) => ({ value: value as Document<Name> }),
        (error: Error) => ({ error: error.message }),
      )
      .then((found) => {
        setState({ id, pulse: wanted, ...found });
        setLoading((current) => (current === id ? undefined : current));
      });
  }, [id, wanted, loading, state]);
  return state.id === id ? state : {};
}
