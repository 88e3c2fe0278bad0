import { once } from "node:events";
import { createServer } from "node:net";
import { vi } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { execute } from "./upstream.ts";

export const OSWORLD_SERVER = process.env.RSI_TEST_OSWORLD_SERVER;
export const ALE = process.env.RSI_TEST_ALE;
export const GUEST_FOLDER = packagePath("test/benchmarks/guest");

/** How to run a real guest server in a container, on a port of the loopback. */
export async function describeGuest(protocol, { canUnshare = true } = {}) {
  const image = "rsi-test-guest";
  await execute("docker", ["build", "--network", "host", "--tag", image, GUEST_FOLDER]);
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const name = `rsi-test-guest-${port}`;
  const flags = [
    ...["--detach", "--init", "--network", "host", "--name", name, "--env", `OSWORLD_SERVER_PORT=${port}`],
    ...(canUnshare ? ["--cap-add", "SYS_ADMIN", "--security-opt", "apparmor=unconfined"] : []),
    ...(protocol === "osworld" ? ["--volume", `${OSWORLD_SERVER}:/server:ro`] : []),
  ];
  const command =
    protocol === "osworld"
      ? ["python3", "/server/main.py"]
      : ["python3", "-m", "computer_server", "--host", "127.0.0.1", "--port", `${port}`];
  return {
    image,
    name,
    port,
    flags,
    command,
    url: `http://127.0.0.1:${port}`,
    stop: () => execute("docker", ["rm", "--force", name]),
  };
}

export async function startGuest(protocol, options) {
  const guest = await describeGuest(protocol, options);
  await execute("docker", ["run", ...guest.flags, guest.image, ...guest.command]);
  await vi.waitFor(() => fetch(guest.url), { timeout: 60_000, interval: 200 });
  return { ...guest, sh: (script) => execute("docker", ["exec", guest.name, "sh", "-c", script]) };
}
