import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { type Document, type Documents, IS_SERVED, type Key, load } from "./loading.ts";

const POLL_MS = 1000;

/** Changes when the workspace does. Null while the server does not answer. */
export const Pulse = createContext<string | null>("");

export function usePulse(): string | null {
  const [pulse, setPulse] = useState<string | null>("");
  useEffect(() => {
    async function poll(): Promise<void> {
      if (!document.hidden) setPulse(await load("pulse").catch(() => null));
      setTimeout(poll, POLL_MS);
    }
    if (IS_SERVED) void poll();
  }, []);
  return pulse;
}

/** A document stays on the screen while it is read afresh, and one read at a time is under way. A failed one is tried again. */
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
    void load<Name>(...(JSON.parse(id) as Key<Name>))
      .then(
        (value) => ({ value }),
        (error: Error) => ({ error: error.message }),
      )
      .then((found) => {
        setState({ id, pulse: wanted, ...found });
        setLoading((current) => (current === id ? undefined : current));
      });
  }, [id, wanted, loading, state]);
  useEffect(() => {
    if (!state.error || !IS_SERVED) return undefined;
    const retry = setTimeout(() => setState({ ...state, pulse: undefined }), POLL_MS);
    return () => clearTimeout(retry);
  }, [state]);
  return state.id === id ? state : {};
}
