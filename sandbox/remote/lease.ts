import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import pLimit from "p-limit";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import { borrow, openSandbox, preparing, quote } from "../channel.ts";
import type { Checkpoint, GuestProtocol, Launch, Sandbox, View } from "../contract.ts";
import { checkpointOf, DEFAULT_WORKDIR, MEMORY, SandboxError, SHARED_FOLDERS } from "../contract.ts";
import { shell } from "../transfer.ts";
import { connectGuest, type Guest } from "./guest.ts";
import {
  asRoot,
  EMPTY_PRIVATE,
  HIDE_PRIVATE,
  keep,
  MARK,
  makeFolders,
  readonly,
  STATE,
  UNHIDE_PRIVATE,
  vacate,
} from "./guest-shell.ts";
import type { Address, Machine } from "./machine.ts";
import { openPipe } from "./pipe.ts";

const HEARTBEAT_MS = 20_000;

/** One candidate's use of a machine, from its reset until its last sandbox and checkpoint are disposed. */
export class Lease {
  readonly id = randomUUID();
  readonly #protocol: GuestProtocol;
  readonly #machine: Machine;
  readonly #address: Address;
  readonly #onEnd: () => void;
  #heartbeat?: NodeJS.Timeout;
  #holders = 0;
  #channel?: Sandbox;
  /** Set while the candidate is not as it was left. */
  #fault?: string;

  constructor(protocol: GuestProtocol, machine: Machine, address: Address, onEnd: () => void) {
    this.#protocol = protocol;
    this.#machine = machine;
    this.#address = address;
    this.#onEnd = onEnd;
  }

  get #guest(): Guest {
    return connectGuest(this.#protocol, this.#address.url);
  }

  /** Takes the guest over, and resolves to the candidate's sandbox. */
  async begin(launch: Launch): Promise<Sandbox> {
    const { password } = this.#address;
    const folders = [MEMORY, ...SHARED_FOLDERS, launch.environment.workdir ?? DEFAULT_WORKDIR];
    return preparing(this.#sandbox(launch), async () => {
      await this.#guest.execute(
        `mkdir -p -m 700 ${STATE} && echo ${quote(ownName())} >${STATE}/owner && ${keep(password)}`,
      );
      this.#heartbeat = setInterval(
        () => this.#guest.execute(`: >${STATE}/beat`).catch(() => {}),
        HEARTBEAT_MS,
      ).unref();
      await this.#asRoot(`${makeFolders(folders)}\n${EMPTY_PRIVATE}`).catch((cause) => {
        throw new UserError(
          `The guest's user cannot make ${MEMORY} and the other folders that rsi needs. ${messageOf(cause)}`,
          {
            fix: "Let that user run sudo, and put its password in RSI_GUEST_PASSWORD.",
            cause,
          },
        );
      });
    });
  }

  /** The views that this machine can give. */
  async views(): Promise<View[]> {
    const canUnshare = await this.#asRoot(readonly("true")).then(
      () => true,
      () => false,
    );
    return [
      ...(this.#address.hasSnapshots ? ["rollback" as const] : []),
      ...(canUnshare ? ["readonly" as const] : []),
      "unprotected",
    ];
  }

  /** A view, or else the machine itself with its memory and scratch emptied. */
  async reenter(launch: Launch): Promise<Sandbox> {
    if (this.#fault) throw new SandboxError(this.#fault);
    // A channel would not survive a revert, and its files hold all that the Actor has seen.
    await this.#hangUp();
    const steps = this.#stepsOf(launch.view);
    await steps.enter();
    if (launch.view) this.#fault = "The machine was not put back after a view.";
    const sandbox = this.#sandbox(launch, async () => {
      await steps.leave();
      this.#fault = undefined;
    });
    return preparing(sandbox, async () => {
      await steps.hide?.();
      await shell(sandbox, ":");
    });
  }

  #stepsOf(view: View | undefined): Record<"enter" | "leave", () => Promise<unknown>> & { hide?(): Promise<unknown> } {
    const nothing = async (): Promise<void> => {};
    const empty = (): Promise<string> => this.#asRoot(EMPTY_PRIVATE);
    if (view === "readonly") return { enter: nothing, leave: nothing };
    if (view === "unprotected")
      return { enter: () => this.#asRoot(HIDE_PRIVATE), leave: () => this.#asRoot(UNHIDE_PRIVATE) };
    if (!view) return { enter: empty, leave: nothing };
    const name = `rsi-${randomUUID()}`;
    return {
      enter: () => this.#machine.ask("save", { name }),
      hide: empty,
      leave: async () => {
        this.#address.url = (await this.#machine.ask<Address>("revert", { name })).url;
        await this.#guest.execute(keep(this.#address.password));
      },
    };
  }

  /** Its channel is opened when it is needed, and again after each view. */
  #sandbox(launch: Launch, leave?: () => Promise<void>): Sandbox {
    const workdir = launch.environment.workdir ?? DEFAULT_WORKDIR;
    const oneAtATime = pLimit(1);
    let channel: Sandbox | undefined;
    const hold = this.#hold(async () => {
      if (channel === this.#channel) await this.#hangUp();
      await leave?.();
    });
    const sandbox: Sandbox = {
      id: this.id,
      workdir,
      run: (program) =>
        oneAtATime(async () => {
          if (hold.isReleased) throw new SandboxError("The sandbox is gone.");
          if (this.#fault && !launch.view) throw new SandboxError(this.#fault);
          if (!channel || channel !== this.#channel) this.#channel = channel = await this.#connect(launch, workdir);
          return channel.run(program);
        }),
      checkpoint: async () => checkpointOf(this.id, this.#hold().release),
      as: async () => borrow(sandbox),
      forGrader: async () => borrow(sandbox),
      screenshot: () => this.#guest.screenshot(),
      askHarness: (request, parameters, call) => this.#machine.ask(request, parameters, call),
      [Symbol.asyncDispose]: hold.release,
    };
    return sandbox;
  }

  async #connect(launch: Launch, workdir: string): Promise<Sandbox> {
    const { password } = this.#address;
    const folder = `${STATE}/${randomUUID()}`;
    const streams = await openPipe(
      this.#guest,
      folder,
      (command) =>
        // The password takes the place of sudo's standard input, so the pipe is opened again.
        `export ${MARK}; ${launch.view === "readonly" ? asRoot(`exec 0<>${folder}/in; ${readonly(command)}`, password) : command}`,
    );
    const variables = {
      ...launch.environment.variables,
      ...(password && launch.view !== "readonly" && { SUDO_PASSWORD: password }),
    };
    const checkpoint = (): Promise<Checkpoint> => Promise.reject(new Error("A channel has no checkpoint."));
    return openSandbox(
      { id: this.id, workdir, isShared: true, checkpoint, ...streams },
      { ...launch, environment: { ...launch.environment, variables } },
    );
  }

  async #hangUp(): Promise<void> {
    const channel = this.#channel;
    this.#channel = undefined;
    await channel?.[Symbol.asyncDispose]();
  }

  #hold(first?: () => Promise<void>): { isReleased: boolean; release(): Promise<void> } {
    let releasing: Promise<void> | undefined;
    this.#holders++;
    const hold = {
      isReleased: false,
      release: (): Promise<void> => {
        hold.isReleased = true;
        releasing ??= Promise.resolve(first?.()).finally(() => (--this.#holders === 0 ? this.#end() : undefined));
        return releasing;
      },
    };
    return hold;
  }

  async #end(): Promise<void> {
    clearInterval(this.#heartbeat);
    try {
      await this.#guest.execute(vacate(this.#address.password)).finally(() => this.#machine.release());
    } finally {
      this.#onEnd();
    }
  }

  #asRoot(script: string): Promise<string> {
    return this.#guest.execute(asRoot(script, this.#address.password));
  }
}

function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

function ownName(): string {
  return `${hostname()} ${process.pid}`;
}

/** Clears away what a killed run has left in a guest, and resolves to whether there was any. Rejects if the guest is in use. */
export async function evict(guest: Guest, password: string | undefined): Promise<boolean> {
  const [host, pid] = (await guest.execute(`cat ${STATE}/owner 2>/dev/null || true`)).trim().split(" ");
  if (!host) return false;
  if (host !== hostname() || (Number(pid) !== process.pid && isAlive(Number(pid)))) {
    throw new UserError(`The guest at ${guest.url} is in use by the process ${oneLine(`${pid} on ${host}`, 100)}.`, {
      fix: "Wait for that run. If it was killed, the guest frees itself within three minutes.",
    });
  }
  await guest.execute(vacate(password));
  return true;
}
