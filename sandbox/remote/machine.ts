import { type GuestProtocol, type GuestTask, type HarnessCall, SandboxError } from "../contract.ts";
import { Harness, type PythonOptions } from "../harness.ts";

/** That of its published images. */
const OSWORLD_PASSWORD = "password";

export interface MachineOptions extends PythonOptions {
  /** OSWorld's provider by its name, or the environment file of Agents' Last Exam. */
  provider?: string;
  providerOptions?: Record<string, string>;
}

/** Where a machine answers now. A reset or a revert may move it. */
export interface Address {
  url: string;
  /** For sudo. */
  password?: string;
  /** Its provider can save it as it runs, and put it back. */
  hasSnapshots?: boolean;
}

/** A place for one candidate: a running guest at `url`, or one that the harness's provider makes. */
export class Machine {
  readonly #protocol: GuestProtocol;
  readonly #options: MachineOptions;
  readonly #url?: string;
  #harness?: { root: string; process: Harness };

  constructor(protocol: GuestProtocol, options: MachineOptions, url?: string) {
    this.#protocol = protocol;
    this.#options = options;
    this.#url = url;
  }

  /** Brings it to the start of the task. A running guest without a task needs no harness. */
  async reset(task: GuestTask | undefined): Promise<Address> {
    const { provider, providerOptions: options = {}, variables } = this.#options;
    const password = variables?.RSI_GUEST_PASSWORD;
    if (this.#url && !task)
      return { url: this.#url, password: password ?? (this.#protocol === "osworld" ? OSWORLD_PASSWORD : undefined) };
    const root = task?.root ?? this.#harness?.root ?? ".";
    if (this.#harness?.root !== root || !this.#harness.process.isAlive) {
      this.#harness?.process[Symbol.dispose]();
      this.#harness = { root, process: new Harness(`${this.#protocol}_harness`, root, this.#options) };
    }
    const place = this.#url ? { url: this.#url } : { provider };
    const address = await this.ask<Address>("reset", { ...place, options, password, task: task?.path });
    return { ...address, password: address.password ?? password };
  }

  ask<Result>(request: string, parameters?: object, call?: HarnessCall): Promise<Result> {
    return (
      this.#harness?.process.ask(request, parameters, call) ??
      Promise.reject(new SandboxError("No harness has set this machine up."))
    );
  }

  async release(): Promise<void> {
    if (this.#harness?.process.isAlive) await this.ask("release");
  }
}
