import { readFileSync } from "node:fs";
import sharp from "sharp";
import { expect, test } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { bash, call, done, verdict } from "../support/model.ts";
import { scripted } from "../support/rsi.ts";
import { upstream } from "./upstream.ts";

upstream("on the example's desktop", [], () => {
  test("the Actor sees the screen and drives the program, and the Verifier sees the result", async () => {
    const look = call("look", { path: "screen" });
    const solution = readFileSync(packagePath("examples/desktop/solution/solve.sh"), "utf8");
    const script = {
      actor: [bash("sleep 1"), look, bash(`${solution}\nsleep 1`), done()],
      verifier: [look, verdict("pass")],
    };
    const { json, journal, folder } = await scripted("docker", script);
    const { run, attempts } = await json("run", "--tasks", packagePath("examples/desktop"), "--docker-network", "host");
    expect(attempts).toMatchObject([{ verdict: "pass", reward: 1 }]);

    const screens = journal(run, "tool.answered").filter(({ image }) => image);
    const pixel = async ({ image }, left, top) => [
      ...(await sharp(`${folder}/.rsi/runs/${run}/${image}`)
        .extract({ left, top, width: 1, height: 1 })
        .removeAlpha()
        .raw()
        .toBuffer()),
    ];
    expect(screens.map(({ role }) => role)).toEqual(["actor", "verifier"]);
    // The slip is yellow, and the banner that follows a print is green.
    expect([
      await pixel(screens[0], 620, 110),
      await pixel(screens[0], 20, 600),
      await pixel(screens[1], 20, 600),
    ]).toEqual([
      [253, 230, 138],
      [255, 255, 255],
      [22, 163, 74],
    ]);
  });
});
