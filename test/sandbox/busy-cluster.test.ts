import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { openKubernetes } from "../../sandbox/kubernetes/backend.ts";
import { folderWith } from "../support/folders.ts";

// A real cluster cannot be made to misbehave on cue, so a small server shows the faults. It refuses every attach for good,
// so a start that ends with this has outlasted all else.
const OUTLASTED = /Could not attach.*400/;
const LAUNCH = { environment: { files: [], variables: {}, network: false }, network: false };
const waiting = (reason, message) => [
  200,
  { status: { containerStatuses: [{ name: "sandbox", state: { waiting: { reason, message } } }] } },
];
const RUNNING = {
  metadata: {},
  items: [],
  status: { containerStatuses: [{ name: "sandbox", state: { running: {} } }] },
};

/** `faults` has the first answers to each kind of request. Null is silence. */
async function clusterWith(faults) {
  const times = { attach: [], policy: [], create: [], read: [], other: [] };
  const server = createServer(({ method, url }, response) => {
    const ofPod = method === "POST" ? "create" : method === "GET" && url.includes("/pods/") ? "read" : "other";
    const kind = url.includes("/attach") ? "attach" : url.includes("networkpolicies") ? "policy" : ofPod;
    times[kind].push(Date.now());
    const fault = faults[kind]?.shift();
    if (fault === null) return;
    const [status, body = { message: "Not now." }, headers] = fault ?? [kind === "attach" ? 400 : 200, RUNNING];
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true };
  const config = JSON.stringify({
    clusters: [{ name: "c", cluster }],
    users: [{ name: "u", user: {} }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
    "current-context": "x",
  });
  const workspace = folderWith({ config });
  const backend = await openKubernetes({ workspace, variables: { KUBECONFIG: `${workspace}/config` } });
  return { start: () => backend.start(LAUNCH), times };
}

test("a start outlasts a 429, a failing and a silent API server, throttled pulls and a failed attach", async () => {
  const { start, times } = await clusterWith({
    policy: [[500], [503], [500], [500]],
    create: [[429, undefined, { "retry-after": "2" }], null],
    read: [waiting("ErrImagePull", "pull QPS exceeded"), waiting("ImagePullBackOff", 'Back-off pulling image "x"')],
    attach: [[502], [429]],
  });

  await expect(start()).rejects.toThrow(OUTLASTED);

  expect(times.create[1] - times.create[0]).toBeGreaterThanOrEqual(2000);
  expect(times.attach).toHaveLength(3);
});

test("a policy that could not be made once is made for the next start, and an image that does not exist is not waited for", async () => {
  const absent = waiting("ImagePullBackOff", 'Back-off pulling image "x": ErrImagePull: not found');
  const { start } = await clusterWith({ policy: [[403]], read: [absent] });

  await expect(start()).rejects.toThrow("Not now.");
  await expect(start()).rejects.toThrow(/ImagePullBackOff.*not found/);
});
