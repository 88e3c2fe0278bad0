import { useEffect, useState } from "preact/hooks";

/** A link that says all of where one is, so that it can be shared. */
export function to(...parts: (string | number)[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

function current(): string[] {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return ["unknown"];
  }
}

export function useRoute(): string[] {
  const [route, setRoute] = useState(current);
  useEffect(() => addEventListener("hashchange", () => setRoute(current())), []);
  return route;
}

/** How far each entry of the browser's history was scrolled when it was left. */
const positions = new Map<number, number>();
let entry = identify();

function identify(): number {
  if (history.state === null) history.replaceState(Math.random(), "");
  return history.state;
}

/** Whether Back or Forward led here. */
export function isRevisit(): boolean {
  return positions.has(entry);
}

/** The browser cannot restore a position by itself, since the content loads after it has tried. */
export function rememberPositions(): void {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    positions.set(entry, scrollY);
    entry = identify();
  });
}

/** Scrolls to where this place was left, again and again until all of it has loaded. Returns what stops that. */
export function restorePosition(): () => void {
  const observer = new MutationObserver(scroll);
  function scroll(): void {
    scrollTo(0, positions.get(entry) ?? 0);
    if (!document.querySelector("[aria-busy]")) observer.disconnect();
  }
  observer.observe(document.body, { childList: true, subtree: true });
  scroll();
  return () => observer.disconnect();
}
