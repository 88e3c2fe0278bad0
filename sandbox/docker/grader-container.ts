import type Docker from "dockerode";
import { borrow, type Connection, holding, moveIntoSandbox, openSandbox, quote } from "../channel.ts";
import { type GraderAccess, isRoot, type Launch, type Sandbox, SandboxError } from "../contract.ts";
import { borrowHostNetwork } from "../host-network.ts";
import { shell } from "../transfer.ts";
import { execIn, startContainer } from "./container.ts";
import { streamsOf } from "./engine.ts";

/** A group that no user has. Linux hides a process's open files from those of another group. */
const GRADER_GROUP = 65_533;

export interface RunningContainer {
  docker: Docker;
  container: Docker.Container;
  sandbox: Sandbox;
  launch: Launch;
  /** Those of the container, with the image that it came from before any role changed it. */
  settings: Docker.ContainerCreateOptions;
  /** The image's own user. */
  imageUser: string;
  /** The engine's network for sandboxes that may have one. */
  network: string;
  own: Pick<Connection, "id" | "workdir" | "checkpoint">;
}

/** A bridge network is connected to the running container. The host's cannot be, so there the grader gets a container of its own. */
export async function admitGrader(running: RunningContainer, access: GraderAccess): Promise<Sandbox> {
  const { sandbox, network } = running;
  const isInHostNetwork = access.opensNetwork && network === "host";
  const enter = async (): Promise<Sandbox> =>
    isInHostNetwork || access.wantsPrivateFolder
      ? openSandbox(
          await startHelper(running, { ...access, isInHostNetwork }, running.launch.environment.user),
          running.launch,
        )
      : borrow(sandbox);
  if (!access.opensNetwork) return enter();
  return holding(await (isInHostNetwork ? relayPorts(running, access.ports) : connectNetwork(running)), enter);
}

async function connectNetwork({ docker, container, network }: RunningContainer): Promise<() => Promise<void>> {
  const member = { Container: container.id };
  const { NetworkSettings } = await container.inspect();
  if ("none" in NetworkSettings.Networks) await docker.getNetwork("none").disconnect(member);
  await docker.getNetwork(network).connect(member);
  return () => docker.getNetwork(network).disconnect(member);
}

function relayPorts({ docker, container }: RunningContainer, ports: readonly number[]): Promise<() => Promise<void>> {
  const isOnThisHost = process.platform === "linux" && "socketPath" in docker.modem && docker.modem.socketPath;
  if (ports.length > 0 && !isOnThisHost) {
    throw new SandboxError(
      "In the host network of an engine on another machine, the grader cannot reach the candidate's services. Use a bridge network, or pass --no-grader-network.",
    );
  }
  return borrowHostNetwork(ports, async (command) => {
    const stream = await execIn(container, command);
    return { input: stream, output: streamsOf(stream).output };
  });
}

/**
 * A container that shares the candidate's processes and works in its files. It needs SYS_PTRACE to get there. As the
 * candidate's processes lack that capability, they cannot open the helper's private folder.
 */
async function startHelper(
  running: RunningContainer,
  access: GraderAccess & { isInHostNetwork: boolean },
  asked: string | undefined,
): Promise<Connection> {
  const { docker, container, sandbox, settings, imageUser, own } = running;
  const user = asked ?? imageUser;
  const candidate = `container:${container.id}`;
  const { isInHostNetwork } = access;
  const identity = isRoot(user) ? undefined : await identityOf(sandbox, user);
  const { container: _helper, ...streams } = await startContainer(docker, {
    ...settings,
    User: "0",
    NetworkDisabled: false,
    // The engine refuses a host name for a container that joins another's network, and gives it that one's name.
    Hostname: isInHostNetwork ? settings.Hostname : undefined,
    WorkingDir: "/",
    HostConfig: {
      ...settings.HostConfig,
      Init: false,
      PidMode: candidate,
      IpcMode: candidate,
      NetworkMode: isInHostNetwork ? "host" : candidate,
      CapAdd: ["SYS_PTRACE"],
      ...(isInHostNetwork && { CapDrop: ["NET_RAW"] }),
      Mounts: [],
      Tmpfs: {},
    },
  });
  if (isInHostNetwork)
    streams.write("cat /etc/resolv.conf >/proc/1/root/etc/resolv.conf; cat /etc/hosts >>/proc/1/root/etc/hosts\n");
  if (identity) streams.write(`HOME=${quote(identity.home)}\n`);
  streams.write(moveIntoSandbox(identity && `--userspec=${identity.uid}:${GRADER_GROUP} --groups=${identity.groups}`));
  return {
    ...own,
    ...streams,
    isShared: true,
    hasPrivateFolder: access.wantsPrivateFolder,
    join: async (other) => (isSameUser(other ?? imageUser, user) ? undefined : startHelper(running, access, other)),
  };
}

async function identityOf(sandbox: Sandbox, user: string): Promise<{ uid: string; groups: string; home: string }> {
  await using asUser = await sandbox.as(user);
  const { output } = await shell(asUser, 'id -u; id -G; echo "$HOME"');
  const [, uid, groups, home = "/"] = /^(\d+)\n([\d ]+)\n(.*)\n$/.exec(`${output}`) ?? [];
  if (!uid || !groups) throw new SandboxError(`The sandbox does not say who the user ${user} is.`);
  return { uid, groups: groups.replaceAll(" ", ","), home };
}

export function isSameUser(one: string, other: string): boolean {
  return one === other || (isRoot(one) && isRoot(other));
}
