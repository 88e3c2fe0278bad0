import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { working } from "../support/backends.ts";
import { executablePath, open } from "../support/browser.ts";
import { IS_RIGHT, nameIn, obedient } from "../support/lessons.ts";
import { bash, done, failure, lessons, plan, practise, silence } from "../support/model.ts";
import { scripted, task, urlOf, workspaceWith } from "../support/rsi.ts";

const PHONE = { viewport: { width: 390, height: 800 } };
const serve = ({ start }) => urlOf(start("view", "--port", "0", "--json"));
const fitsWindow = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
const texts = (page, selector) => page.locator(selector).allTextContents();

/** The addresses of the served page and of a static copy. */
async function bothOf(workspace) {
  await workspace.json("view", "--out", "copy");
  return [await serve(workspace), `file://${join(workspace.folder, "copy/index.html")}`];
}

describe.skipIf(!executablePath)("reviewing notes that a person imported", () => {
  test("an empty workspace names the next command, and a read that failed is tried again", async () => {
    const workspace = workspaceWith({ "notes/a.md": "One.\n" });
    const { page, see, link } = await open(await serve(workspace));
    await see("rsi explore --broad");

    await workspace.json("memory", "import", "notes");
    await page.route(/key=commit/, (route) => route.abort(), { times: 1 });
    await page.locator("summary").click();
    await page.getByRole("alert").waitFor();
    await see("One.");
    await link(/Import/).click();
    await page.locator(".card").waitFor();
    await page.keyboard.press("j");
    expect(await page.locator(":focus").textContent()).toContain("a.md");
  });

  test("search, the history of a file and of a line, reverts and short hashes, served or as a copy", async () => {
    const workspace = workspaceWith({ "notes/other.md": "Unrelated.\n" });
    const { json, rsi, folder } = workspace;
    const commits = [];
    for (const text of [
      "Dates in the ÉTÉ export are day first.\nLast.\n",
      "First.\nSecond.\nDates in the ÉTÉ export are day first.\nLast.\n",
      "Second.\nDates in the ÉTÉ export are month first.\nLast.\n",
      "Second.\nDates in the ÉTÉ export are month first.\nLast.\nA mistake (a+b).\n",
    ]) {
      writeFileSync(join(folder, "notes/dates.md"), text);
      commits.push((await json("memory", "import", "notes")).commit);
    }
    const { commit: revert } = await json("audit", "revert", commits[3]);
    const found = async (text) => (await json("audit", "log", "--grep", text)).commits.map(({ commit }) => commit);
    expect(await found("été export")).toEqual([commits[2], commits[0]]);
    expect(await found("(A+B)")).toEqual([revert, commits[3]]);
    expect(await found("revert")).toEqual([revert]);
    expect(await found("d.tes")).toEqual([]);
    expect((await rsi("audit", "show", commits[3])).stdout).toContain(`reverted by ${revert.slice(0, 8)}`);
    const shown = (indexes) => indexes.map((index) => [...commits, revert][index].slice(0, 8));

    for (const url of await bothOf(workspace)) {
      const { page, see, link, faults } = await open(url);
      await page.getByRole("searchbox").pressSequentially("été export\n");
      await see("Found in 2 commits");
      expect(await texts(page, ".meta code")).toEqual(shown([2, 0]));
      expect((await texts(page, ".match")).at(-1)).toBe("+Dates in the ÉTÉ export are day first.");

      await link("Files").click();
      await link("History of this file").click();
      await see("First.");
      expect(await texts(page, ".meta code")).toEqual(shown([4, 3, 2, 1, 0]));
      expect(await page.getByText("Unrelated.").count()).toBe(0);

      await page.goBack();
      await link(/^2$/).click();
      await link("History of this line").click();
      await page.locator("ins").waitFor();
      expect(await texts(page, ".meta code")).toEqual(shown([2, 0]));
      expect(await texts(page, "del, ins")).toEqual(["day", "month"]);

      await page.goto(`${url}#/commit/${commits[3].slice(0, 7)}`);
      await link(`reverted by ${revert.slice(0, 8)}`).click();
      await link(`undoes ${commits[3].slice(0, 8)}`).waitFor();
      expect(faults).toEqual([]);
    }
    await json("audit", "revert", revert);
    expect((await json("audit", "show", commits[3])).undoneBy).toBeUndefined();
  });
});

describe.skipIf(!executablePath || working.length === 0)("reviewing runs", { timeout: 120_000 }, () => {
  test("lessons and notes have their own diffs, a line leads to its step and back, and hypotheses keep each wording", async () => {
    const claims = ["It misreads dates.", "It misreads foreign dates.", "It misreads foreign dates and times."];
    const standing = () => [{ id: "h1", claim: claims.shift(), status: "open", evidence: [] }];
    const calls = ["echo one-$((1 + 1))", "echo two-$((2 + 2))"].flatMap((code) => bash(code).calls);
    const script = {
      curriculum: ({ round }) => {
        const isFirst = round === 1 && claims.length > 1;
        return isFirst
          ? [practise({ p: "I am p." })[0], () => practise({ p: "I am p." }, standing())[1]]
          : [() => plan("stop", [], standing())];
      },
      actor: [{ calls }, bash("seq 300"), bash("seq 300"), bash("seq 300"), done()],
      distil: [
        bash("seq -f 'Filler %g' 150 > /memory/long.md"),
        bash("echo 'Foreign dates have the day first, so parse them with care.' >> /memory/long.md"),
        done(),
      ],
      lessons: lessons("A lesson of the bank."),
    };
    const workspace = await scripted(working[0], script, { files: { "env/a": "a" } });
    const explore = () => workspace.json("explore", "--broad", "--environment", "env", "--memory", "both");
    const [first, second] = [await explore(), await explore()];
    const url = await serve(workspace);

    const { page, see, link } = await open(`${url}#/commit/${first.episodes[0].commit}`);
    await see("Filler 150");
    const card = (name) => page.locator(".card", { has: page.locator("header", { hasText: name }) });
    expect(await card("bank:").textContent()).toContain("A lesson of the bank.");
    expect(await card("long.md").textContent()).toContain("Filler 1");

    await page.goto(`${url}#/files/heads%2Fmain/long.md`);
    await link("Line 151: p").scrollIntoViewIfNeeded();
    const position = await page.evaluate(() => scrollY);
    await link("Line 151: p").click();
    const step = page.locator("#marked-step");
    expect(await step.textContent()).toContain("echo 'Foreign dates");
    await expect.poll(async () => (await step.boundingBox()).y).toBeLessThan(720);
    expect((await texts(page, ".call")).slice(0, 2)).toEqual([
      expect.stringMatching(/1 \+ 1.*one-2/s),
      expect.stringMatching(/2 \+ 2.*two-4/s),
    ]);
    await page.goBack();
    expect(position).toBeGreaterThan(1000);
    await expect.poll(() => page.evaluate(() => scrollY)).toBe(position);

    await page.setViewportSize(PHONE.viewport);
    expect((await page.locator("#line-151 td").last().boundingBox()).width).toBeGreaterThan(300);
    expect(await fitsWindow(page)).toBe(true);

    await page.goto(`${url}#/run/${first.run}`);
    await page.getByRole("row", { name: "Plan 1 open It misreads dates." }).waitFor();
    expect((await texts(page, "ins")).join().trim()).toBe("foreign");
    await page.goto(`${url}#/run/${second.run}`);
    await page.getByRole("row", { name: "The run before open It misreads foreign dates." }).waitFor();
    expect((await texts(page, "ins")).join().trim()).toBe("and times");
  });

  test("an evaluation shows all of its report, and a task leads to both arms side by side", async () => {
    const long = "a-task-whose-name-is-long-and-differs-only-at-its-end";
    const files = {
      "notes/a.md": "Always answer wrong.\n",
      ...task(`tasks/${long}-1`, "I am one.", { grader: IS_RIGHT }),
      ...task(`tasks/${long}-2`, "I am two.", { grader: IS_RIGHT }),
    };
    const workspace = await scripted(working[0], obedient(), { files });
    await workspace.json("memory", "import", "notes");
    await workspace.json("freeze", "v1");
    const { run } = await workspace.json("eval", "--frozen", "v1", "--tasks", "tasks", "--no-verifier", "--out", "out");
    const { page, link, see } = await open(`${await serve(workspace)}#/run/${run}`, PHONE);

    await see("Conclusion:");
    const compact = (text) => text.replace(/[\s|\\#]/g, "");
    const onPage = compact(await page.locator("main").textContent());
    const report = (await readFile(join(workspace.folder, "out/report.md"), "utf8")).split("\n").slice(1);
    const lines = report.filter((line) => !/^(\| -|Run )/.test(line));
    expect(lines.length).toBeGreaterThan(30);
    expect(lines.filter((line) => !onPage.includes(compact(line)))).toEqual([]);
    expect(onPage).not.toMatch(/\.(memory|baseline)\.1/);
    const plot = page.getByRole("figure", { name: /^Score for each task/ });
    expect(await plot.getByRole("link").allTextContents()).toEqual([`${long}-1`, `${long}-2`]);
    expect((await plot.locator("svg").first().boundingBox()).width).toBeGreaterThan(200);
    expect(await fitsWindow(page)).toBe(true);

    await page.setViewportSize({ width: 1280, height: 800 });
    await link(`${long}-2`).click();
    const [left, right] = ["Left", "Right"].map((side) => page.getByRole("region", { name: `${side} attempt` }));
    await left.getByText("echo wrong > answer").waitFor();
    await right.getByText("echo right > answer").waitFor();
    expect(await texts(page, "main [aria-current]")).toEqual(["v1, trial 1: 0", "empty, trial 1: 1"]);
    expect((await left.boundingBox()).y).toBe((await right.boundingBox()).y);
  });

  test("a run that was killed, or whose key was refused, says so", async () => {
    const script = { actor: ({ opening }) => (nameIn(opening) === "slow" ? silence() : failure(401, "Bad key.")) };
    const files = { ...task("slow/t", "I am slow."), ...task("refused/t", "I am refused.") };
    const workspace = await scripted(working[0], script, { files });
    const { page, link, see } = await open(`${await serve(workspace)}#/runs`);

    const child = workspace.start("run", "--tasks", "slow");
    await link(/-run-/).click();
    await see("acting, step 1");
    child.kill("SIGKILL");
    await once(child, "close");
    await see("Its process ended before the run did. Go on with: rsi resume");
    await page.getByRole("row", { name: /killed/ }).waitFor();

    const { run } = await workspace.json("run", "--tasks", "refused");
    await link("Runs").click();
    await link(run).click();
    await see(/Bad key.*go on with: rsi resume/);
    await page.getByRole("row", { name: /suspended/ }).waitFor();
    await workspace.rsi("clean");
  });
});
