import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { importHistory } from "../../bench/history.ts";
import { MemoryStore } from "../../memory-dir/store.ts";
import { working } from "../support/backends.ts";
import { executablePath, open } from "../support/browser.ts";
import { nameIn, numbered } from "../support/lessons.ts";
import { bash, call, done, plan, practise } from "../support/model.ts";
import { resultOf, scripted, urlOf, workspaceWith } from "../support/rsi.ts";

const HOSTILE = '<img src="x" onerror="document.title=1"><script>document.title=1</script>\u202e';
const SHOWN = HOSTILE.replace("\u202e", "\\u202e");

test("the server listens on loopback, answers only to its own names and its token, and only reads", async () => {
  const url = await urlOf(workspaceWith().start("view", "--port", "0", "--json"));
  async function statusOf(path, options = {}) {
    const [response] = await once(request(url + path, options).end(), "response");
    return response.resume().statusCode;
  }
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(await statusOf("data?key=home")).toBe(200);
  expect(await statusOf("data?key=home", { headers: { host: "localhost.example.invalid" } })).toBe(403);
  expect(await statusOf("data?key=home", { method: "POST" })).toBe(405);
  const wrongToken = url.replace(/[0-9a-f]{8}\/$/, "xxxxxxxx/");
  for (const address of [new URL("/", url), new URL("/data?key=home", url), `${wrongToken}data?key=home`])
    expect((await fetch(address)).status).toBe(403);
  for (const path of [
    "data?key=constructor",
    "data?key=image&key=..&key=rsi.toml",
    "data?key=run&key=..",
    "..%2fpackage.json",
  ])
    expect(await statusOf(path)).toBe(404);
});

describe.skipIf(!executablePath)("in a browser", () => {
  test.skipIf(working.length === 0)(
    "it follows a run, and leads from a line to its probes, served or as a copy",
    { timeout: 300_000 },
    async () => {
      const hold = new AbortController();
      const released = once(hold.signal, "abort");
      const hypothesis = (status) => [{ id: "h1", claim: HOSTILE, status, evidence: ["good"] }];
      const script = {
        curriculum: ({ round }) =>
          round === 1
            ? practise({ good: "I am good.", linked: "I am linked." }, hypothesis("open"))
            : plan("stop", [], hypothesis("supported")),
        actor: () => released.then(() => [call("look", { path: "shot.png" }), { ...done(), text: HOSTILE }]),
        verifier: [
          bash("echo probed $((6 * 7))"),
          call("verdict", { verdict: "pass", report: HOSTILE, evidence: [1], questions: [`Which day? ${HOSTILE}`] }),
        ],
        distil: ({ opening }) => [
          bash(
            nameIn(opening) === "linked"
              ? "ln -s x /memory/link"
              : `printf 'Dates are month first.\\n%s\\n' '${HOSTILE}' > '/memory/a b.md'`,
          ),
          done(HOSTILE),
        ],
      };
      const shot = await sharp({ create: { width: 40, height: 30, channels: 3, background: "red" } })
        .png()
        .toBuffer();
      const files = { "env/shot.png": shot, "notes/a b.md": "Dates are day first.\n", ...numbered("tasks", "t", 1) };
      const { start, json, folder } = await scripted(working[0], script, { files, config: 'tasks = "tasks"' });
      await json("memory", "import", "notes");
      await json("freeze", "v1");
      const url = await urlOf(start("view", "--port", "0", "--json"));
      const served = await open(`${url}#/runs`, { colorScheme: "dark" });

      const exploring = resultOf(start("explore", "--broad", "--environment", "env", "--json"));
      await served.link(/broad/).click();
      await served.see("acting, step 1");
      hold.abort();
      await exploring;
      await served.see("finished");
      await json("freeze", "v2");
      await json("eval", "--frozen", "v1", "--frozen", "v2");
      await json("view", "--out", "copy");

      for (const { page, faults, link, see } of [served, await open(`file://${join(folder, "copy/index.html")}`)]) {
        await link("Questions").click();
        await see(`Which day? ${SHOWN}`);
        await see("raised 2 times");
        await link("Timeline").click();
        await see("rests on a person's word");
        await see("Changed lines that a person wrote in a b.md.");
        await see("Refused: link is a link");
        await link("Learn from good").click();
        await see("Probe 1");
        expect(await page.locator("mark").allTextContents()).toEqual(["day", "month"]);

        await page.keyboard.press("2");
        await link("v1").click();
        await see("Dates are day first.");
        await link("v2").click();
        await link("Line 2: good").click();
        await see("probed 42");
        await expect
          .poll(() => page.locator("img").evaluateAll((images) => images.map((one) => one.naturalWidth)), {
            timeout: 20_000,
          })
          .toEqual([40]);
        await page.reload();
        await see(SHOWN);

        await link(/broad/).click();
        await page.getByRole("row", { name: /Plan 2 supported/ }).waitFor();
        await page.keyboard.press("3");
        await link(/eval/).waitFor();
        await page.keyboard.press("j");
        await page.keyboard.press("Enter");
        for (const name of [/^Score for each task/, /^Difference, with/, /^Learning curve/, /^Tokens for/])
          await page.getByRole("figure", { name }).first().waitFor();
        await page.keyboard.press("4");
        await see("never read");

        const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
        const before = await background();
        await page.keyboard.press("t");
        expect([before === "rgb(255, 255, 255)", (await background()) === before]).toEqual([
          page !== served.page,
          false,
        ]);
        expect(faults).toEqual([]);
      }
    },
  );

  test("at 10,000 commits it loads one page of them, and the next by a link that can be shared", async () => {
    const { start, folder } = workspaceWith();
    const memory = join(folder, ".rsi/memory.git");
    await MemoryStore.create(memory, process.env.PATH);
    await importHistory(memory, 10_000);
    const { page, link, see } = await open(await urlOf(start("view", "--port", "0", "--json")));

    await see("Learn from p9999");
    expect(await page.getByRole("listitem").count()).toBe(50);
    await link("Older").click();
    await page.reload();

    await see("Learn from p9949");
  });
});
