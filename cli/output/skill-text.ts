import type { Skill } from "../../adapters/exports/skill-layout.ts";
import { count } from "../../primitives/text.ts";

const MAX_FLAGS_SHOWN = 20;

export function describeFlagged({ rewritten, flagged }: Skill): string[] {
  const more = flagged.length - MAX_FLAGS_SHOWN;
  return [
    ...(rewritten.length > 0
      ? [`Rewrote the sandbox's paths for the new place in ${count(rewritten.length, "file")}.`]
      : []),
    ...flagged
      .slice(0, MAX_FLAGS_SHOWN)
      .map(({ file, line, path }) => `Check ${file}, line ${line}: ${path} exists only in the sandbox.`),
    ...(more > 0 ? [`provenance.json lists ${more} more such paths.`] : []),
  ];
}
