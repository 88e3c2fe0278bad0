import { join } from "node:path";
import { expect, test } from "vitest";
import { readFolder } from "../../sandbox/files/folder.ts";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { bash, done, plan, practise } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const TOKEN = `ghp_${"x7".repeat(18)}`;
const oneWave =
  (projects) =>
  ({ round }) =>
    round === 1 ? practise(projects) : plan("stop");
const by =
  (programs) =>
  ({ opening }) => [bash(programs[/I am (\w+)/.exec(opening)[1]] ?? "true"), done(`I saw ${TOKEN}.`)];

onBothBackends((sandbox) => {
  test("a finding can be mended; one that stands refuses that write alone, and no secret is stored", async () => {
    const script = {
      curriculum: oneWave({ stubborn: "I am stubborn.", sorry: "I am sorry." }),
      distil: by({
        stubborn: `echo fine > /memory/fine.md; echo ${TOKEN} > /memory/token.md; mkfifo /memory/pipe`,
        sorry: "cd /memory; echo 'x = 1' > m.py; python3 -c 'import m'; ln -s /etc/passwd link",
      }),
      mend: by({ sorry: "rm /memory/link" }),
    };
    const { json, rsi, git, model, folder } = await scripted(sandbox, script);

    const { code, episodes } = await json("explore", "--broad");

    expect(model.in("mend")[0].request).toMatch(/token.md, line 1, holds a GitHub token/);
    expect([code, episodes]).toMatchObject([
      0,
      [{ verdict: "pass", commit: null }, { commit: git("rev-parse", "main") }],
    ]);
    expect(git("ls-tree", "-r", "--name-only", "main")).toBe("notes/m.py");
    const { commits, refusals } = await json("audit", "log");
    expect(commits).toMatchObject([{ episode: "sorry", dropped: ["__pycache__/"] }]);
    expect(refusals.map(({ episode, refused }) => [episode, refused.length])).toEqual([["stubborn", 2]]);
    expect((await rsi("audit")).stdout).toMatch(/refused +pipe is a special file/);
    expect(git("cat-file", "--batch-all-objects", "--batch")).not.toContain(TOKEN);
    expect((await readFolder({ path: join(folder, ".rsi") })).filter(({ content }) => content.includes(TOKEN))).toEqual(
      [],
    );
    expect(await json("audit", "verify")).toMatchObject({ ok: true, attested: 1 });
  });

  test("awkward files go from the sandbox to history and back unchanged", async () => {
    const write = `cd /memory; printf 'a\\r\\nb' > 'é 日本.txt'; printf '\\0\\377' > ./-x; chmod 700 ./-x; echo '*' > .gitignore; echo '* text' > .gitattributes`;
    const read = "cd /memory; test -x ./-x && cat 'é 日本.txt' ./-x | od -An -tx1";
    const script = {
      curriculum: oneWave({ writer: "I am writer.", reader: "I am reader." }),
      distil: by({ writer: write, reader: read }),
    };
    const { json, model } = await scripted(sandbox, script);

    await json("explore", "--broad");

    expect(model.in("distil").at(-1).result).toBe("Exit code 0.\n 61 0d 0a 62 00 ff\n");
    expect((await json("audit", "log")).commits.map(({ files }) => files.length)).toEqual([0, 4]);
  });
});

onOneBackend((sandbox) => {
  test("the Actor is told the size budget when it reconciles, and is held to it", async () => {
    const script = { curriculum: oneWave({ big: "I am big." }), distil: by({ big: "seq 1000 > /memory/all.md" }) };
    const { json, model } = await scripted(sandbox, script);

    const { episodes } = await json("explore", "--broad", "--memory-budget-kb", "2");

    expect(model.in("reconcile")[0].request).toMatch(
      /all.md \(3,893 bytes\)[\s\S]*budget for all of them is 2,048 bytes/,
    );
    expect(episodes[0].refused).toEqual([expect.stringContaining("over the budget")]);
  });

  const [asked, solved, manual] = ["apples", "pears", "plums"].map(
    (fruit) => `count every crate of ${fruit} that came in during the month of May and report it`,
  );
  const files = {
    "env/manual.txt": manual,
    ...task("held/zeta-asked", `Please ${asked}.`),
    ...task("held/zeta-solved", "Another.", { solution: `# ${solved}` }),
    ...task("held/zeta-manual", manual),
  };
  const leaky = {
    curriculum: oneWave({
      project: `I am project: ${asked.toUpperCase()}!`,
      note: "I am note.",
      innocent: "I am innocent.",
    }),
    distil: by({ note: `echo '${solved}' > /memory/leak.md`, innocent: `echo '${manual}' > /memory/manual.md` }),
  };
  const config = 'environment = "env"';

  test("a leak is told to the person and to no role, and marks the task as exposed", async () => {
    const { json, rsi, model } = await scripted(sandbox, leaky, { files, config });

    const { stdout } = await rsi("explore", "--broad", "--held-out", "held");

    expect(stdout.match(/^Leak: .*? task \S+/gm)).toEqual([
      "Leak: the project project shares with the held-out task zeta-asked",
      "Leak: leak.md shares with the held-out task zeta-solved",
    ]);
    expect(model.requests.filter(({ raw }) => /zeta|held-out/.test(raw))).toEqual([]);
    const { exposed } = await json("freeze", "v1");
    expect(exposed.filter(({ through }) => through === "leak").map(({ task }) => task)).toEqual([
      "zeta-asked",
      "zeta-solved",
    ]);
  });

  test("--on-leak refuse also refuses the write, still without a word to any role", async () => {
    const { json, git, model } = await scripted(sandbox, leaky, { files, config });

    const { episodes } = await json("explore", "--broad", "--held-out", "held", "--on-leak", "refuse");

    expect(episodes.map(({ refused }) => Boolean(refused))).toEqual([true, true, false]);
    expect(git("ls-tree", "-r", "--name-only", "main")).toBe("notes/manual.md");
    expect(model.in("mend")).toEqual([]);
    expect(model.requests.filter(({ raw }) => /zeta|held-out/.test(raw))).toEqual([]);
  });
});
