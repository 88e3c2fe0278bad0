import sharp from "sharp";
import { expect, inject, test } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { bash, call, done, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const look = (path, region) => call("look", { path, region });
const block = (width, height, background) => ({ create: { width, height, background, channels: 3 } });
const picture = await sharp(block(4000, 1000, "red"))
  .composite([{ input: block(100, 100, "blue"), left: 3900, top: 900 }])
  .png()
  .toBuffer();
const files = task("t", "Look.", {
  files: { "it's big.png": picture, "cut.png": picture.subarray(0, 200), "a.svg": "<svg/>" },
});

async function imagesIn({ raw }) {
  const images = [...raw.matchAll(/(?:base64,|"data":")([\w+/=]+)/g)].map(([, base64]) =>
    sharp(Buffer.from(base64, "base64")),
  );
  return Promise.all(
    images.map(async (image) => {
      const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
      return `${info.width}x${info.height} ${[...data.subarray(0, 3)]}`;
    }),
  );
}

onOneBackend((sandbox) => {
  test.for(["anthropic", "openai", "compat"])(
    "an image is scaled to the limits, and a region is cropped, through %s",
    async (provider) => {
      const actor = [look("it's big.png"), look("it's big.png", { x: 3900, y: 900, width: 500, height: 50 }), done()];
      const { json, model } = await scripted(sandbox, { actor }, { files, provider });

      await json("run", "--tasks", "t");

      expect(await imagesIn(model.in("actor").at(-1))).toEqual(["1568x392 255,0,0", "100x50 0,0,255"]);
      expect(model.in("actor")[1].result).toContain("has 4000x1000 pixels. It is shown at 1568x392");
    },
  );

  test("what cannot be shown is explained, and the episode goes on", async () => {
    const actor = [
      look("no.png"),
      look("cut.png"),
      look("a.svg"),
      look("it's big.png", { x: 4000, y: 0, width: 1, height: 1 }),
      look("screen"),
      done(),
    ];
    const { json, model } = await scripted(sandbox, { actor }, { files });

    await json("run", "--tasks", "t");

    expect(
      model
        .in("actor")
        .slice(1)
        .map(({ result }) => result),
    ).toEqual(
      [/no such file/, /Cannot show cut.png/, /not a PNG/, /outside its 4000x1000/, /no display/].map((text) =>
        expect.stringMatching(text),
      ),
    );
  });

  test("with --vision-model the Actor gets a description and no image", async () => {
    const script = { actor: [look("it's big.png"), done()], vision: [{ text: "Mostly red." }] };
    const { json, model } = await scripted(sandbox, script, { files });

    await json("run", "--tasks", "t", "--vision-model", "compat/eyes");

    expect(JSON.parse(model.in("vision")[0].raw).model).toBe("eyes");
    expect(await imagesIn(model.in("vision")[0])).toEqual(["1568x392 255,0,0"]);
    expect(model.in("actor")[1].result).toContain("Mostly red.");
    expect(model.seenBy("actor")).not.toContain("base64");
  });
});

test.skipIf(!inject("hasDisplay"))("the Actor sees its screen, and the Verifier sees the candidate's", async () => {
  const display =
    "Xvfb :7 -screen 0 320x200x24 -noreset & until DISPLAY=:7 xsetroot -solid '#00ff00' 2>/dev/null; do sleep .1; done";
  const script = { actor: [bash(display), look("screen"), done()], verifier: [look("screen"), verdict("pass")] };
  const { json, model } = await scripted("bubblewrap", script, { files });

  await json("run", "--tasks", "t", "--step-timeout", "30");

  expect(await imagesIn(model.in("actor").at(-1))).toEqual(["320x200 0,255,0"]);
  expect(await imagesIn(model.in("verifier").at(-1))).toEqual(["320x200 0,255,0"]);
});
