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
