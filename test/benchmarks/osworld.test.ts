import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openRemote } from "../../sandbox/remote/backend.ts";
import { conformance } from "../support/conformance.ts";
import { write } from "../support/folders.ts";
import { bash, call, done, passIf, plan, practise, verdict } from "../support/model.ts";
import { scripted } from "../support/rsi.ts";
import { describeGuest, GUEST_FOLDER, OSWORLD_SERVER, startGuest } from "./guest.ts";
import { pythonOf, upstream } from "./upstream.ts";

const FILES = {
  "evaluation_examples/test_all.json": '{"os": ["greet", "impossible"]}',
  "evaluation_examples/examples/os/greet.json": JSON.stringify({
    id: "greet",
    instruction: "Add a greeting to the letter.",
    config: [{ type: "execute", parameters: { command: "echo Dear >> ~/letter", shell: true } }],
    evaluator: {
      func: "exact_match",
      result: { type: "vm_command_line", command: "cat ~/letter", shell: true },
      expected: { type: "rule", rules: { expected: "Dear\nhello\n" } },
    },
  }),
  "evaluation_examples/examples/os/impossible.json": JSON.stringify({
    id: "impossible",
    instruction: "Install Python 9.",
    evaluator: { func: "infeasible" },
  }),
};
const CONFIG = `python = "${pythonOf("osworld")}"\ntasks = "evaluation_examples/test_all.json"`;
const variablesFor = (guest) => ({
  PYTHONPATH: GUEST_FOLDER,
  GUEST: JSON.stringify(guest),
  DOCKER_HOST: process.env.DOCKER_HOST,
});

upstream("with OSWorld's real guest server and DesktopEnv", [OSWORLD_SERVER], () => {
  describe("conformance", () => {
    let guest = null;
    let backend = null;
    beforeAll(async () => {
      guest = await describeGuest("osworld");
      const variables = { PATH: process.env.PATH, ...variablesFor(guest) };
      backend = await openRemote("osworld", {
        provider: "containers:Containers",
        python: pythonOf("osworld"),
        variables,
      });
    }, 900_000);
    afterAll(() => guest.stop());
    conformance(() => backend);
  });

  test("with a provider, it explores and measures, and what the Verifier breaks is put back", async () => {
    const guest = await describeGuest("osworld");
    onTestFinished(() => guest.stop().catch(() => {}));
    const script = {
      actor: ({ opening }) => [
        call("look", { path: "screen" }),
        bash(opening.includes("Python 9") ? "touch infeasible.txt" : "cat /memory/a.md >> letter"),
        done(),
      ],
      verifier: [
        bash("ls /memory/* /scratch/.rsi*/*.out; rm -f letter infeasible.txt"),
        call("look", { path: "screen" }),
        verdict("pass"),
      ],
      curriculum: ({ round }) => (round > 1 ? plan("stop") : practise({ p1: "Write one.", p2: "Read another." })),
      distil: [bash("[ -s letter ] && echo hello > /memory/a.md"), done()],
    };
    const { json, journal, model } = await scripted("auto", script, {
      files: FILES,
      config: `${CONFIG}\nprovider = "containers:Containers"`,
      variables: variablesFor(guest),
    });
    const explored = await json("explore", "--broad", "--tasks", "evaluation_examples", "--limit", "1");
    expect(explored).toMatchObject({
      sandbox: "osworld",
      episodes: [{ commit: expect.any(String) }, { commit: expect.any(String) }],
    });
    await json("freeze", "v1");
    const { run, attempts } = await json("eval", "--frozen", "v1");
    expect(attempts.map(({ reward, error }) => reward ?? error)).toEqual([1, 0, 1, 1]);
    expect(journal(run, "verdict.given")).toMatchObject(Array(4).fill({ view: "rollback", outsideRollback: true }));
    expect(journal(run, "tool.answered").filter(({ image }) => image)).toHaveLength(8);
    expect(model.seenBy("verifier")).not.toContain("a.md");
  });

  test("a guest with no snapshots and no namespaces is refused, until the user accepts that", async () => {
    const guest = await startGuest("osworld", { canUnshare: false });
    onTestFinished(guest.stop);
    const script = {
      actor: [bash("echo hello >> letter; touch /memory/mine"), done()],
      verifier: passIf("grep hello letter && ! ls /memory/*"),
    };
    const { json, rsi, journal, model, folder } = await scripted("auto", script, {
      files: FILES,
      config: `${CONFIG}\nguest = ["${guest.url}"]\nlimit = 1`,
      variables: variablesFor(guest),
    });
    expect(await rsi("run")).toMatchObject({ code: 2, stderr: expect.stringContaining("--verifier-view unprotected") });
    expect(model.requests).toEqual([]);
    const { run, attempts } = await json(
      "run",
      "--verifier-view",
      "unprotected",
      "--reset",
      `docker exec ${guest.name} rm -f letter`,
    );
    expect(attempts).toMatchObject([{ verdict: "pass", reward: 1 }]);
    expect(journal(run, "verdict.given")).toMatchObject([{ view: "unprotected" }]);

    write(folder, {
      "broken.json": JSON.stringify({
        id: "b",
        instruction: "Do.",
        config: [{ type: "execute", parameters: { command: ["absent"] } }],
        evaluator: { func: "infeasible" },
      }),
    });
    expect((await rsi("run", "--agent", "nop", "--tasks", "broken.json")).stderr).toContain(
      "Failed to launch application",
    );
  });
});
