import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { promisify } from "node:util";
import { onTestFinished, vi } from "vitest";
import { DEFAULT_IMAGE } from "../../sandbox/contract.ts";
import { folderWith } from "./folders.ts";

const sh = (script) => promisify(execFile)("sh", ["-c", script]);

/** A Docker engine on a loopback port for one test, which may stop it. It gets its image from the tests' engine. */
export async function ownEngine() {
  const state = folderWith({ "daemon.json": "{}" });
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const host = `tcp://127.0.0.1:${probe.address().port}`;
  await once(probe.close(), "close");

  let daemon = null;
  async function start() {
    const places = { "config-file": "daemon.json", pidfile: "pid", "data-root": "data", "exec-root": "exec" };
    const off = ["tls", "iptables", "ip6tables", "ip-forward", "ip-masq"];
    const args = [
      ...["--host", host, "--bridge=none", ...off.map((name) => `--${name}=false`)],
      ...Object.entries(places).map(([flag, name]) => `--${flag}=${state}/${name}`),
    ];
    daemon = spawn("dockerd", args, { stdio: "ignore" });
    await vi.waitFor(() => sh(`docker --host ${host} info`), { timeout: 60_000, interval: 200 });
  }
  async function stop() {
    if (daemon.kill()) await once(daemon, "close");
  }
  onTestFinished(() => stop().then(() => sh(`umount ${state}/exec/netns/default || true`)));
  await start();
  await sh(`docker save ${DEFAULT_IMAGE} | docker --host ${host} load`);
  return { host, start, stop };
}
