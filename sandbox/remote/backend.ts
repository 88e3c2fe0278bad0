import type { LimitFunction } from "p-limit";
import pLimit from "p-limit";
import { UserError } from "../../primitives/errors.ts";
import type { Backend, Capabilities, Environment, GuestProtocol, Launch, Sandbox } from "../contract.ts";
import { refuseGuest, requirePlainFiles } from "../contract.ts";
import { connectGuest, type Guest } from "./guest.ts";
import { evict, Lease } from "./lease.ts";
import { Machine, type MachineOptions } from "./machine.ts";
export interface RemoteOptions extends MachineOptions {
  /** The servers of guests that are running already. */
  guests?: readonly string[];
  /** How many the provider is to run at once. */
  machines?: number;
}

export async function openRemote(protocol: GuestProtocol, options: RemoteOptions): Promise<Backend> {
  const { guests = [], provider } = options;
  if (guests.length > 0 === Boolean(provider)) {
    throw new UserError(`it has ${provider ? "both running guests and a provider" : "no machine"}.`, {
      fix: "Give either --provider, to have the benchmark's harness make machines, or --guest URL for each one that runs.",
    });
  }
  const odd = guests.find((url) => !/^https?:\/\/[^/]/.test(url) || !URL.canParse(url));
  if (odd) throw new UserError(`"${odd}" is not the address of a guest.`, { fix: "Write it as http://HOST:5000." });
  return new RemoteBackend(protocol, { ...options, guests: [...new Set(guests)] });
}

/** Whole machines behind a guest server. None can be forked, so each candidate holds one until its episode ends. */
class RemoteBackend implements Backend {
  readonly name: GuestProtocol;
  readonly capabilities: Capabilities;
  readonly caution?: string;
  readonly #guests: Guest[];
  readonly #password?: string;
  readonly #free: { machine: Machine; guest?: Guest }[];
  readonly #turns: LimitFunction;
  readonly #leases = new Map<string, Lease>();

  constructor(protocol: GuestProtocol, { guests = [], machines = 1, ...options }: RemoteOptions) {
    this.name = protocol;
    this.#guests = guests.map((url) => connectGuest(protocol, url));
    this.#password = options.variables?.RSI_GUEST_PASSWORD;
    this.#free = (options.provider ? Array<undefined>(machines).fill(undefined) : this.#guests).map((guest) => ({
      guest,
      machine: new Machine(protocol, options, guest?.url),
    }));
    this.#turns = pLimit(this.#free.length);
    // The first machine tells which views there are.
    this.capabilities = {
      views: [],
      images: false,
      canFork: false,
      limits: { memory: false, processes: false },
      machines: this.#free.length,
      hasOpenNetwork: true,
      keepsState: !options.provider,
    };
    if (!options.provider)
      this.caution =
        "No provider puts these guests back, so unless --reset does, each attempt meets what earlier ones changed.";
  }

  async prepare(environment: Environment): Promise<void> {
    if (environment.guest?.protocol !== this.name) refuseGuest(environment);
    requirePlainFiles(environment);
  }

  async start(launch: Launch): Promise<Sandbox> {
    if (launch.from) return (this.#leases.get(launch.from.id) as Lease).reenter(launch);
    const endTurn = await new Promise<() => void>((resolve) => this.#turns(() => new Promise<void>(resolve)));
    const slot = this.#free.shift() as { machine: Machine; guest?: Guest };
    let lease: Lease | undefined;
    const end = (): void => {
      this.#leases.delete(lease?.id ?? "");
      this.#free.push(slot);
      endTurn();
    };
    try {
      if (slot.guest) await evict(slot.guest, this.#password);
      lease = new Lease(this.name, slot.machine, await slot.machine.reset(launch.environment.guest), end);
    } catch (error) {
      await slot.machine.release().catch(() => {});
      end();
      throw error;
    }
    this.#leases.set(lease.id, lease);
    const sandbox = await lease.begin(launch);
    if (this.capabilities.views.length === 0) this.capabilities.views = await lease.views();
    return sandbox;
  }

  async adopt(): Promise<undefined> {}

  async check(): Promise<void> {
    await Promise.all(this.#guests.map((guest) => guest.execute(":")));
  }

  async sweep(): Promise<{ sandboxes: number; checkpoints: number }> {
    const evicted = await Promise.all(this.#guests.map((guest) => evict(guest, this.#password)));
    return { sandboxes: evicted.filter(Boolean).length, checkpoints: 0 };
  }
}
