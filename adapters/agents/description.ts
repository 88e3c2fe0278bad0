import type { ProgramFiles } from "../../sandbox/contract.ts";
import type { Row } from "../logs/log-events.ts";
import type { Protocol } from "../models/model.ts";

export interface Platform {
  cpu: "x64" | "arm64";
  isMusl: boolean;
}

/** An agent's files on the host. */
export interface Build extends ProgramFiles {
  /** The executable's path in the folder. */
  entry: string;
}

/** What one start of an agent is given. */
export interface Session {
  /** The gateway's address in the sandbox, and the placeholder key that it takes. */
  url: string;
  token: string;
  /** The provider's id of the model. */
  model: string;
  /** The executable's path in the sandbox. */
  program: string;
  /** Where the notes are, if there are any. */
  skillFolder?: string;
}

/** All that `rsi` knows of an outside agent. Paths are from its home. */
export interface AgentDescription {
  /** As the user names it, without a version. */
  name: string;
  /** The one in which it calls its model. Absent if that is not known. */
  protocol?: Protocol;
  /** For an agent that its maker publishes on npm. */
  maker?: {
    /** The version that `rsi` is tested with. */
    version: string;
    /** The package that people install. */
    package: string;
    /** The package that holds a Linux build: its name in `node_modules`, and what to ask npm for. */
    buildPackage(platform: Platform, version: string): { name: string; spec: string };
    /** The executable's path in that package. */
    executable(platform: Platform): string;
    /** The files that an executable needs. */
    buildAround(executable: string): Build;
  };
  /** Where it looks for skills, and the files that it reads before any task. */
  skillFolders: readonly string[];
  instructionFiles: readonly string[];
  /** Its own settings. */
  files?(session: Session): Record<string, string>;
  /** Undefined takes a variable of the image away. */
  variables(session: Session): Record<string, string | undefined>;
  /** Shell that runs it, with the instruction on standard input. */
  command(session: Session): string;
  /** Whether its output shows that its program is not there. Absent for an agent whose first act is to call its model. */
  isMissing?(output: string): boolean;
  /** Whether the events that it printed say that it has finished. Absent if its exit code is all that there is. */
  hasFinished?(events: readonly Row[]): boolean;
}
