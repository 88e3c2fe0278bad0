/** A problem that the user can fix. It reaches them as the cause and the fix, with no stack. */
export class UserError extends Error {
  override readonly name = "UserError";
  readonly fix: string;

  constructor(problem: string, options: ErrorOptions & { fix: string }) {
    super(problem, options);
    this.fix = options.fix;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Every stored format carries a version, and is read only by a release that knows that version. */
export function requireKnownVersion(what: string, found: unknown, newest: number): void {
  if (typeof found !== "number" || !Number.isInteger(found) || found < 1) {
    throw new UserError(`${what} has no valid format version.`, { fix: "Restore it from a copy that rsi wrote." });
  }
  if (found > newest) {
    throw new UserError(`${what} has format version ${found}, and this rsi reads up to version ${newest}.`, {
      fix: "Upgrade rsi-runtime.",
    });
  }
}
