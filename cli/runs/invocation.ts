import type { RunKind } from "../../audits/journal/events.ts";
import type { ArmChoice } from "../../runtime/evaluate/arms.ts";
import type { Config } from "../config/config.ts";

/** A run as it was asked for. The journal keeps this, so that `rsi resume` can ask for it again. */
export interface Invocation {
  kind: RunKind;
  config: Config;
  /** The part of `config` that came from flags. */
  flags?: Config;
  /** Where the workspace was, so that the paths can follow if it is moved. */
  workspace?: string;
  branch?: string;
  from?: string;
  arms?: ArmChoice;
  /** Where generated tasks go, or a copy of an evaluation's report. */
  out?: string;
  count?: number;
  /** For tasks from history: a model words their requests. */
  rewrites?: boolean;
  range?: { good: string; bad: string };
  snapshot?: string;
  /** Only the tasks of just these names. */
  names?: string[];
  /** The ids of the statements to which the memory is to be mended. */
  statements?: string[];
  verifier?: boolean;
  learn?: boolean;
}
