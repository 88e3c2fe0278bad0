import { type BuildOptions, buildOf } from "../../adapters/agents/builds.ts";
import type { OutsideAgent } from "../../adapters/agents/choice.ts";
import type { Build, Platform } from "../../adapters/agents/description.ts";
import type { AgentVersion } from "../../audits/journal/events.ts";
import { UserError } from "../../primitives/errors.ts";
import { short } from "../../primitives/text.ts";
import { quote } from "../../sandbox/channel.ts";
import { AGENT_PROGRAM, type Backend, type Environment, SCRATCH } from "../../sandbox/contract.ts";
import { hashFolder } from "../../sandbox/files/folder.ts";
import { folderOfProgram } from "../../sandbox/files/listing.ts";
import { describeFailure, shell } from "../../sandbox/transfer.ts";

/** An agent that is ready to run in some image. */
export interface InstalledAgent {
  build?: Build;
  version: string | null;
}

/** Finds the build of each outside agent that fits each image, and proves once that it starts there. */
export class AgentPrograms {
  readonly #backend: Backend;
  readonly #options: BuildOptions;
  readonly #installed = new Map<string, Promise<InstalledAgent>>();
  /** A resumed run keeps the versions that it began with, whichever this release would fetch. */
  readonly #earlier: readonly AgentVersion[];

  constructor(backend: Backend, options: BuildOptions, earlier: readonly AgentVersion[] = []) {
    this.#backend = backend;
    this.#options = options;
    this.#earlier = earlier;
  }

  /** Rejects with `UserError` if the agent cannot run there. */
  of(agent: OutsideAgent, { image, build, dockerfile, buildArguments }: Environment): Promise<InstalledAgent> {
    const key = JSON.stringify([agent.name, agent.version, agent.program, image, build, dockerfile]);
    const system = { image, build, dockerfile, buildArguments, files: [], variables: {}, network: false };
    const installed = this.#installed.get(key) ?? this.#install(agent, system);
    this.#installed.set(key, installed);
    // A fault of the sandbox or the network must not be remembered for the retry.
    installed.catch(() => this.#installed.delete(key));
    return installed;
  }

  async #install(agent: OutsideAgent, environment: Environment): Promise<InstalledAgent> {
    const { name, maker } = agent;
    const platform: Platform = maker ? await this.#platformOf(environment) : { cpu: "x64", isMusl: false };
    const pinned = agent.version ?? this.#earlier.find((one) => one.name === name)?.version ?? undefined;
    const build = await buildOf({ ...agent, version: pinned }, platform, this.#options);
    if (!build) return { version: null };
    // A command tells no version, so the hash of its files stands for one.
    if (!maker) return { build, version: short(await hashFolder(folderOfProgram(build))) };

    await using sandbox = await this.#backend.start({ environment, network: false, program: build, isBrief: true });
    const result = await shell(sandbox, `HOME=${SCRATCH} ${quote(`${AGENT_PROGRAM}/${build.entry}`)} --version`, 1200);
    const version =
      result.exitCode === 0 && /\b\d+\.\d+\.\d+[\w.-]*/.exec(`${result.output}`.trim().split("\n").at(-1) ?? "")?.[0];
    if (version) return { build, version };
    throw new UserError(
      `The program of ${name} does not start in the sandbox. With --version it ${describeFailure(result)}`,
      {
        fix: `Use an image that has the libraries which it needs, or give --agent-program a build for Linux on ${platform.cpu}.`,
      },
    );
  }

  async #platformOf(environment: Environment): Promise<Platform> {
    await using sandbox = await this.#backend.start({ environment, network: false, isBrief: true });
    const said = `${(await shell(sandbox, "uname -m; ls -L /lib*/ld-linux-* 2>/dev/null")).output}`;
    return { cpu: /^(aarch|arm)64/.test(said) ? "arm64" : "x64", isMusl: !said.includes("ld-linux-") };
  }
}
