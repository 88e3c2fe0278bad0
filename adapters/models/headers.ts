import { UserError } from "../../primitives/errors.ts";
import type { Variables } from "./providers.ts";

const VARIABLE = /\$\{?([A-Za-z_]\w*)\}?/g;
const FORM = "Write it as 'NAME: VALUE', and a secret in it as $VARIABLE, all in single quotes.";

/** The variables that some headers take their secrets from. */
export function variablesInHeaders(headers: readonly string[] = []): string[] {
  return headers.flatMap((header) => [...header.matchAll(VARIABLE)].map(([, name]) => `${name}`));
}

/** Reads the values of `--header`. The journal keeps them as they are written, so a credential has to come from a variable. */
export function readHeaders(headers: readonly string[], variables: Variables): Record<string, string> {
  return Object.fromEntries(
    headers.map((header) => {
      const [, name, written] = /^\s*([\w-]+)\s*[:=]\s*([ -~]+)$/.exec(header) ?? [];
      if (!name || !written) throw new UserError("A header is not a name and a value in ASCII.", { fix: FORM });
      if (/auth|key|token|secret|cookie/i.test(name) && variablesInHeaders([written]).length === 0)
        throw new UserError(`The header ${name} seems to hold a secret, which the journal would keep.`, { fix: FORM });
      const value = written.replace(VARIABLE, (_, variable: string) => {
        const set = variables[variable]?.trim();
        if (set && /^[ -~]+$/.test(set)) return set;
        throw new UserError(`The header ${name} needs ${variable}, which is not set to a line of ASCII.`, {
          fix: `Run \`export ${variable}=...\`, or put that line in a file .env in the workspace.`,
        });
      });
      return [name.toLowerCase(), value];
    }),
  );
}
