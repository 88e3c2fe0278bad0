/** A whole value of `${NAME}` or `${NAME:-default}` asks for a variable of the host. */
const TEMPLATE = /^\$\{([^}:]+)(?::-(.*))?\}$/s;

export type Variables = Readonly<Record<string, string>>;

/** The names that are asked for without a default. */
export function hostNamesIn(variables: Variables = {}): string[] {
  return Object.values(variables).flatMap((value) => {
    const [, name, fallback] = TEMPLATE.exec(value) ?? [];
    return name && fallback === undefined ? name : [];
  });
}

/** `host` holds only what the user has agreed to pass on. */
export function fillVariables(variables: Variables = {}, host: Variables = {}): Record<string, string> {
  const fill = (_: string, name: string, fallback = ""): string =>
    Object.hasOwn(host, name) ? (host[name] as string) : fallback;
  return Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, value.replace(TEMPLATE, fill)]));
}
