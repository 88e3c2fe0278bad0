import { UserError } from "../primitives/errors.ts";

export function requireFreeName(name: string, what: "snapshot" | "branch"): void {
  if (/^[A-Za-z0-9][\w.-]{0,63}$/.test(name) && !/\.\.|\.$|\.lock$|^(main|HEAD|empty)$/.test(name)) return;
  throw new UserError(`"${name}" cannot name a new ${what}.`, {
    fix: "Use up to 64 letters, digits, dots, hyphens and underscores, such as v1. main, HEAD and empty are taken.",
  });
}
