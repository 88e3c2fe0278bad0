import { quote } from "../channel.ts";
import { DEFAULT_WORKDIR, type Launch, MEMORY, SCRATCH, SHARED_FOLDERS } from "../contract.ts";
import { Reader } from "../reader.ts";
import type { Listing } from "./checkpoints.ts";
import type { Streams } from "./pod-streams.ts";

/** What only a running pod tells of an image. */
export interface Layout {
  workdir: string;
  /** The folders that its user cannot make, and that have to be volumes. */
  volumes: string[];
  pristine?: Listing;
}

/** Asks the bare shell about its image, and for the time. A visitor's volumes may hold an earlier one's files. */
export async function greet(
  { write, output }: Streams,
  { environment, memory }: Launch,
  used?: readonly string[],
): Promise<Layout & { since: string }> {
  const steps = [
    environment.workdir ? `w=${quote(environment.workdir)}` : `w=$PWD; [ "$w" != / ] || w=${DEFAULT_WORKDIR}`,
    ...(used ? [`find ${[SCRATCH, ...used].map(quote).join(" ")} -mindepth 1 -delete`] : []),
    ...(memory ? [`mkdir -p ${MEMORY}`] : []),
    `printf '%s\\0' "$(date +%s.%N)" "$w"`,
    `[ "$(id -u)" = 0 ] || for f in ${SHARED_FOLDERS.join(" ")} "$w"; do mkdir -p "$f" || printf '%s\\0' "$f"; done`,
  ];
  write(`{ ${steps.join("; ")}; } 2>/dev/null; echo\n`);
  const reply = await new Reader(output.iterator({ destroyOnReturn: false })).until("\0\n", 1 << 16);
  const [now = "", workdir = "", ...volumes] = reply.toString().split("\0");
  // Files are stamped by a coarser clock.
  return { since: (Number.parseFloat(now) - 0.05).toFixed(3), workdir, volumes };
}
