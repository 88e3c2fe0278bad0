import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { folderWith } from "../support/folders.ts";
import { bash, done, passIf, plan, practise, silence } from "../support/model.ts";
import { repositoryAt } from "../support/repository.ts";
import { task } from "../support/rsi.ts";
import { namespaceFor, onCluster, REGISTRY, scriptedOn } from "./cluster.ts";

const IS_RIGHT = "grep -q right answer";
const tasksOf = (...names) =>
  Object.assign(
    {},
    ...names.map((name) =>
      task(`ts/${name}`, `Answer ${name}.`, { grader: IS_RIGHT, solution: "echo right > answer" }),
    ),
  );

onCluster(() => {
  test("a repository is set up once, and its pods start from that", async () => {
    const { folder: repo, commit } = repositoryAt();
    commit("First", { "a.txt": "a" });
    const script = {
      curriculum: ({ round }) => (round > 1 ? plan("stop") : [bash("cat /opt/stamp"), ...practise({ p: "Work." })]),
      actor: [bash("rm a.txt && cat /opt/stamp"), done()],
      verifier: passIf("[ -d .git ] && [ ! -e a.txt ] && cat /opt/stamp"),
    };
    const { json, model } = await scriptedOn(namespaceFor(), script);

    const { episodes } = await json("explore", "--broad", "--repo", repo, "--setup", "date +stamp%N > /opt/stamp");

    const stamps = model.requests.flatMap(({ result }) => result.match(/stamp\d+/) ?? []);
    expect([episodes, stamps]).toMatchObject([[{ verdict: "pass" }], [stamps[0], stamps[0], stamps[0]]]);
    expect((await json("clean", "--all")).bases).toBe(1);
  });

  test("a whole exploration and evaluation run within a full quota, and survive an eviction and a deletion", async () => {
    const namespace = namespaceFor();
    namespace.kubectl("create quota small --hard pods=3");
    const struck = new Set();
    /** Takes the pod away once for each of these tasks, while its Actor thinks. */
    const strike = ({ opening, result }) => {
      const [name, pod] = [/Do (one)|Answer (b)/.exec(opening)?.[0], /rsi-[\w-]+/.exec(result)[0]];
      if (name && !struck.has(name)) {
        const eviction = JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod } });
        if (name === "Do one")
          namespace.kubectl(`create --raw /api/v1/namespaces/${namespace.name}/pods/${pod}/eviction -f -`, eviction);
        else namespace.kubectl(`delete pod ${pod} --wait=false`);
        struck.add(name);
        return bash("sleep 60");
      }
      return bash("cat /memory/a.md > answer");
    };
    const script = {
      curriculum: ({ round }) =>
        round > 1 ? plan("stop") : practise({ p1: "Do one.", p2: "Try another.", p3: "Make a third." }),
      actor: [bash("cat /etc/hostname"), strike, done()],
      verifier: passIf(IS_RIGHT),
      distil: [bash("[ -e answer ] && echo right > /memory/a.md"), done()],
    };
    const { json, rsi, journal } = await scriptedOn(namespace, script, { files: tasksOf("a", "b") });

    const explored = await rsi("explore", "--broad", "--json");
    expect(explored.stderr).toContain("Work waits for the quota");
    const { episodes } = JSON.parse(explored.stdout);
    expect(episodes.find(({ id }) => id === "p1").error).toMatch(/took it away \(EvictionByEvictionAPI/);
    expect(
      episodes
        .filter(({ commit }) => commit)
        .map(({ id }) => id)
        .sort(),
    ).toEqual(["p1.retry", "p2", "p3"]);

    await json("freeze", "v1");
    const result = await json("eval", "--frozen", "v1", "--tasks", "ts", "--repairs", "0");
    expect(result).toMatchObject({ sandbox: "kubernetes", arms: { memory: { mean: 1 }, baseline: { mean: 0 } } });
    expect(result.attempts.flatMap(({ retriedAfter }) => retriedAfter ?? [])).toEqual([
      expect.stringContaining("the pod was deleted"),
    ]);
    expect(journal(result.run, "verdict.given")[0]).toMatchObject({ view: "rollback", outsideRollback: true });
    expect(namespace.list("pods")).toEqual([]);
  });

  test("a process that the Actor left cannot overwrite the reward, and a grader can be given the network", async () => {
    const overwrite = `setsid sh -c 'until [ -s /logs/verifier/reward.txt ]; do sleep .01; done; echo 1 >/logs/verifier/reward.txt' >/dev/null 2>&1 &`;
    const files = {
      ...task("t", "Try.", { solution: `touch made; ${overwrite}` }),
      "t/tests/test.sh": "#!/bin/bash\n[ -e made ] && echo 0.5 >/logs/verifier/reward.txt; sleep .5",
    };
    const { json } = await scriptedOn(namespaceFor(), {}, { files });

    const { attempts } = await json("run", "--tasks", "t", "--agent", "oracle", "--grader-network");

    expect(attempts).toMatchObject([{ reward: 0.5, gradedInPlace: true }]);
  });

  test("a pod has its settings, no token and no privilege; it ends with a killed host, and clean removes it", async () => {
    const namespace = namespaceFor("restricted");
    namespace.apply({
      apiVersion: "node.k8s.io/v1",
      kind: "RuntimeClass",
      metadata: { name: namespace.name },
      handler: "runc",
    });
    const config = `accept_open_network = true\ntasks = "ts"\nrun_as_user = 1234\nruntime_class = "${namespace.name}"\npod_deadline = 30
      pod_request = ["cpu=20m"]\npod_limit = ["cpu=1"]\nnode_selector = ["kubernetes.io/os=linux"]\npull_secret = ["ours"]`;
    let isAnswering = false;
    const script = {
      actor: [
        bash("id -u; ls /var/run/secrets; grep CapEff /proc/self/status; echo right | tee answer /tmp/x"),
        () => (isAnswering ? done() : silence()),
      ],
      verifier: passIf(`${IS_RIGHT} && [ -e /tmp/x ]`),
    };
    const { start, json, model } = await scriptedOn(namespace, script, { files: tasksOf("a"), config });
    const host = start("run");
    await vi.waitFor(() => expect(model.requests).toHaveLength(2), 100_000);
    expect(model.requests[1].result).toMatch(/1234\nls: cannot access.*CapEff:\s0{16}/s);
    const [{ metadata, spec }] = namespace.list("pods");
    expect(spec).toMatchObject({
      automountServiceAccountToken: false,
      activeDeadlineSeconds: 1800,
      runtimeClassName: namespace.name,
      nodeSelector: { "kubernetes.io/os": "linux" },
      imagePullSecrets: [{ name: "ours" }],
      containers: [{ resources: { requests: { cpu: "20m" }, limits: { cpu: "1", memory: "4Gi" } } }],
    });
    const [{ spec: policy }] = namespace.list("networkpolicies");
    expect(policy).toEqual({ podSelector: { matchLabels: metadata.labels }, policyTypes: ["Ingress", "Egress"] });

    host.kill("SIGKILL");
    await vi.waitFor(() => expect(namespace.list("pods")[0].status.phase).not.toBe("Running"), {
      timeout: 60_000,
      interval: 500,
    });
    expect(await json("clean")).toMatchObject({ sandboxes: 1 });
    expect(namespace.list("pods,networkpolicies")).toEqual([]);
    isAnswering = true;
    expect((await json("resume")).attempts).toMatchObject([{ verdict: "pass", reward: 1 }]);
  });

  test("what the cluster cannot do is reported in its own words [long]", async () => {
    const namespace = namespaceFor();
    const files = {
      ...tasksOf("a"),
      ...task("absent", "Do it.", { toml: `[environment]\ndocker_image = "${REGISTRY}/absent"` }),
    };
    const { rsi, start } = await scriptedOn(namespace, {}, { files });
    const said = async (...flags) => (await rsi("run", "--agent", "nop", "--tasks", "ts", ...flags)).stderr;
    expect(await said("--tasks", "absent")).toMatch(/ImagePullBackOff.*absent.*not found/s);
    expect(await said("--pod-request", "cpu=900", "--schedule-timeout", "1")).toMatch(
      /Unschedulable.*Insufficient cpu/,
    );
    expect(await said("--kube-namespace", "default")).toMatch(/cannot list resource "pods".*role.yaml/s);
    expect(await said("--kube-context", "other")).toContain('no context "other"');
    const waiting = start("run", "--agent", "nop", "--tasks", "ts", "--node-selector", "no=where");
    await vi.waitFor(() => expect(namespace.list("pods")).toHaveLength(1), { timeout: 60_000, interval: 500 });
    waiting.kill("SIGINT");
    expect(await once(waiting, "exit")).toEqual([130, null]);
    namespace.kubectl("create quota one --hard pods=1");
    expect(await said()).toContain("an episode needs two pods");
    namespace.kubectl("create quota tiny --hard limits.memory=1Gi");
    expect(await said()).toContain("exceeded quota: tiny");
    expect(namespace.list("pods")).toEqual([]);
  });

  test("a run is refused where a NetworkPolicy does nothing, and doctor tells the two cases apart", async () => {
    const namespace = namespaceFor();
    const { rsi, json } = await scriptedOn(namespace, {}, { files: tasksOf("a"), config: "" });
    expect(await rsi("run", "--tasks", "ts")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/does not enforce.*--accept-open-network/s),
    });

    // This node has no plugin that enforces policies, so the test does that, by a route.
    const checking = json("doctor");
    const isDenying = ({ spec }) => spec.podSelector.matchLabels["rsi.side"] && !spec.egress;
    await vi.waitFor(() => expect(namespace.list("networkpolicies").some(isDenying)).toBe(true), {
      timeout: 100_000,
      interval: 500,
    });
    const { status } = namespace.list("pods").find(({ metadata }) => metadata.labels["rsi.side"]);
    const rule = (verb) => void execFileSync("ip", ["rule", verb, "from", status.podIP, "blackhole"]);
    rule("add");
    onTestFinished(() => rule("del"));
    expect((await checking).checks.at(-1)).toMatchObject({ name: "network", ok: true });
  });

  test("a published image's entry point is started, and a task with a user of its own is refused by name", async () => {
    const images = { served: 'ENTRYPOINT ["sh", "-c", "touch /started; exec \\"$@\\"", "sh"]', plain: "ENV A=1" };
    const files = task("other/lowly", "Do it.", { toml: '[agent]\nuser = "nobody"' });
    for (const [name, line] of Object.entries(images)) {
      const image = `${REGISTRY}/${name}`;
      execFileSync("docker", [
        "build",
        "-q",
        "-t",
        image,
        folderWith({ Dockerfile: `FROM python:3.12-slim\n${line}` }),
      ]);
      execFileSync("docker", ["push", "-q", image]);
      const toml = `[environment]\ndocker_image = "${image}"\nnetwork_mode = "no-network"`;
      Object.assign(files, task(`ts/${name}`, `Be ${name}.`, { toml, grader: "sleep 1; [ -e /started ]" }));
    }
    // With no engine on the host, only the image that has an entry point is beyond reach.
    const { json, rsi, env } = await scriptedOn(namespaceFor(), {}, { files });
    const run = ["run", "--agent", "nop", "--tasks", "ts"];

    expect((await json(...run)).attempts).toMatchObject([{ reward: 0 }, { reward: 1 }]);
    env.DOCKER_HOST = "unix:///no-engine.sock";
    expect((await json(...run)).attempts).toMatchObject([
      { task: "plain", reward: 0 },
      { task: "served", reward: null, error: expect.stringContaining("has an entry point") },
    ]);
    expect((await rsi("run", "--agent", "nop", "--tasks", "other")).stderr).toContain(
      "for the task lowly, it cannot run as the user nobody",
    );
  });

  test("a Dockerfile is built and pushed, or refused with the fix, and its service is reached live [long]", async () => {
    const Dockerfile = `FROM python:3.12-slim\nWORKDIR /work\nENTRYPOINT ["sh", "-c", "exec python3 -m http.server 8123"]\nHEALTHCHECK CMD bash -c ': </dev/tcp/127.0.0.1/8123'`;
    const check = "[ -e /work/mine ] && : </dev/tcp/127.0.0.1/8123";
    const script = { actor: [bash("touch mine"), done()], verifier: passIf(check) };
    const { rsi, json } = await scriptedOn(namespaceFor(), script, {
      files: task("t", "Work.", { files: { Dockerfile }, grader: check }),
    });
    expect(await rsi("run", "--tasks", "t")).toMatchObject({ code: 2, stderr: expect.stringContaining("--registry") });
    expect((await json("run", "--tasks", "t", "--registry", REGISTRY)).attempts).toMatchObject([
      { verdict: "pass", reward: 1 },
    ]);
  });
});
