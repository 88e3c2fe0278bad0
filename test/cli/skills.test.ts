import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { relocateNote, restoreNote } from "../../adapters/exports/note-paths.ts";
import { agentHome } from "../support/agents.ts";
import { folderWith, write } from "../support/folders.ts";
import { workspaceWith } from "../support/rsi.ts";

const NOTES = {
  "notes/imports.md":
    "Run `/memory/scripts/fix.sh` in /app.\nNot /var/memory/x, /memory-bank or https://x.invalid/app.\n",
  "notes/scripts/fix.sh": "#!/bin/sh\ncat '/memory/word' \"/memory/word\"\n/memory/scripts/more.py\n",
  "notes/scripts/more.py": '#!/usr/bin/env python3\nprint(open("/memory/word").read(), end="")\n',
  "notes/word": "plum\n",
  "rsi.toml": `goal = "Book: \\"deliveries\\" --- if 1 < 2. ${"More. ".repeat(300)}"`,
};
const LESSON = { input: "Rebuild the index", actions: ["make reindex"], outcome: "success" };
const SKILLS = [".agents/skills/project-notes", ".claude/skills/project-notes"];

async function withMemory(files = NOTES) {
  const workspace = workspaceWith({ ...files, "lesson.json": JSON.stringify(LESSON) });
  await workspace.json("memory", "import", "notes");
  return { ...workspace, read: (path) => readFileSync(join(workspace.folder, path), "utf8") };
}

describe("an exported skill", () => {
  test("has scripts that run from their new place, the lessons, what was taught, and the provenance", async () => {
    const { json, rsi, folder, read } = await withMemory();
    await json("bank", "record", "lesson.json");
    await json("teach", "Weeks start on Sunday.");
    await json("freeze", "v1");

    const result = await json("memory", "export", "skills/our-tool", "--format", "skills", "--at", "v1");

    const skill = join(folder, "skills/our-tool");
    expect(read("skills/our-tool/notes/imports.md")).toBe(
      NOTES["notes/imports.md"].replace("/memory/scripts", "skills/our-tool/notes/scripts"),
    );
    expect(`${execFileSync(join(skill, "notes/scripts/fix.sh"), { cwd: "/" })}`).toBe("plum\nplum\nplum\n");
    expect(result).toMatchObject({ lessons: 1, flagged: [{ file: "notes/imports.md", line: 1, path: "/app" }] });
    expect(read("skills/our-tool/SKILL.md")).toMatch(
      /^---\nname: "our-tool"\ndescription: ".*Book.*— if 1 ＜ 2.*Weeks start on Sunday.*fix.sh.*lessons\/.*Rebuild the index/s,
    );
    expect(JSON.parse(read("skills/our-tool/provenance.json"))).toMatchObject({ version: 1, snapshot: "v1" });
    expect(await rsi("memory", "export", "Our Tool", "--format", "skills")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("lowercase"),
    });
    write(folder, { "rsi.toml": 'secret = "LATE"', ".env": "LATE=memory-bank" });
    expect(await rsi("memory", "export", "late", "--format", "skills")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("imports.md, line 2"),
    });
  });

  test.skipIf(!inject("programs").skillsRef)("is accepted by skills-ref", async () => {
    const { json, folder } = await withMemory();
    await json("memory", "export", "our-tool", "--format", "skills");

    expect(`${execFileSync(inject("programs").skillsRef, ["validate", join(folder, "our-tool")])}`).toContain(
      "Valid skill",
    );
  });

  test("gives the same notes and description when it is imported elsewhere and exported again", async () => {
    const first = await withMemory();
    await first.json("memory", "export", "our-tool", "--format", "skills", "--description", "For the depot.");
    const second = workspaceWith();

    await second.json("memory", "import", join(first.folder, "our-tool"));
    await second.json("memory", "export", "our-tool", "--format", "skills");

    expect(second.git("rev-parse", "main:notes")).toBe(first.git("rev-parse", "main:notes"));
    expect(readFileSync(join(second.folder, "our-tool/SKILL.md"), "utf8")).toContain('description: "For the depot."');
  });

  test("of a person comes out as it went in", async () => {
    const own =
      "---\nname: ledgers\ndescription: Use when: closing <the> ledger.\n---\n\nRun scripts/close.sh first.\n";
    const { json, folder, read } = await withMemory({ "notes/SKILL.md": own, "notes/scripts/close.sh": "#!/bin/sh\n" });

    await json("memory", "export", "ledgers", "--format", "skills");

    expect(read("ledgers/SKILL.md")).toBe(own);
    expect(readdirSync(join(folder, "ledgers")).sort()).toEqual(["SKILL.md", "provenance.json", "scripts"]);
  });

  test.for(["dir", "skills"])("as %s can be written again to the same folder, but not over an edit", async (format) => {
    const { json, rsi, folder, read } = await withMemory({ "notes/a.md": "One.", "notes/b.md": "Two." });
    const note = (name) => `${format === "dir" ? "out" : "out/notes"}/${name}`;
    await json("memory", "export", "out", "--format", format);
    await json("memory", "import", "--replace", folderWith({ "a.md": "Three." }));

    await json("memory", "export", "out", "--format", format);

    expect([read(note("a.md")), existsSync(join(folder, note("b.md")))]).toEqual(["Three.", false]);
    write(folder, { [note("a.md")]: "Mine." });
    expect((await rsi("memory", "export", "out", "--format", format)).code).toBe(2);
    expect(read(note("a.md"))).toBe("Mine.");
  });
});

test.for([
  ["a.sh", "rm -rf /scratch/*; ls /app/src", /rm -rf "\S+RSI_NOTES}"\/.scratch\/\*; ls "\S+RSI_PROJECT}"\/src/],
  ["a.sh", "rm -rf /app/*; ls /app/src", /^rm -rf \/app\/\*; ls \/app\/src$/],
  ["a.py", 'shutil.rmtree("/app")', /^shutil.rmtree\("\/app"\)$/],
  ["a.py", '"/memory/a b".split()', /^\(__file__.*a b"\).split/],
  ["a.py", 'run("cat " "/memory/a")', /^run\("cat " "skill\/notes\/a"\)$/],
])("in a project, the learned %s with %s is safe to run, and comes back as it was", ([path, text, expected]) => {
  const place = { folder: "skill/notes", isInProject: true };

  const moved = relocateNote(path, text, place);

  expect([moved, restoreNote(path, moved, place)]).toEqual([expect.stringMatching(expected), text]);
});

describe("a sync", () => {
  test("gives back only its edits to an import, and none over what the memory has changed", async () => {
    const { json, rsi, folder, git } = await withMemory({
      "notes/a.md": "A",
      "notes/b.md": "B",
      "notes/bad.md": "X",
      "app/keep": "",
    });
    const skill = join(folder, "app", SKILLS[0]);
    await json("memory", "sync", "app");
    await json("memory", "import", "--replace", folderWith({ "a.md": "Newer", "b.md": "B" }));

    write(skill, { "notes/b.md": "Edited" });
    await json("memory", "import", skill);
    write(skill, { "notes/a.md": "Edited" });
    const refused = await rsi("memory", "import", skill);

    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("a.md has changed both") });
    expect(git("grep", "", "main:notes")).toBe("main:notes:a.md:Newer\nmain:notes:b.md:Edited");
  });

  test("writes its own files and block, updates only those, and --check follows it", async () => {
    const own = "\ufeff# Ours\r\n\r\nBe brief.\r\n";
    const { json, folder, read } = await withMemory({ ...NOTES, "app/AGENTS.md": own, "app/CLAUDE.md": "Be kind." });
    const sync = (...flags) => json("memory", "sync", "app", ...flags);
    expect((await sync("--check")).code).toBe(4);

    await sync();

    expect(read("app/AGENTS.md")).toMatch(
      /^\ufeff# Ours\r\n\r\nBe brief.\r\n\r\n<!-- rsi:begin.*\.agents\/skills.*end -->\r\n$/s,
    );
    expect(read("app/CLAUDE.md")).toMatch(/^Be kind.\n.*\.claude\/skills\/project-notes\/SKILL.md/s);
    for (const skill of SKILLS) {
      const [, command] = /Run `(.*)`/.exec(read(`app/${skill}/notes/imports.md`));
      expect(`${execFileSync("sh", ["-c", command], { cwd: join(folder, "app") })}`).toBe("plum\nplum\nplum\n");
    }
    const written = statSync(join(folder, "app/AGENTS.md")).mtimeMs;
    expect([(await sync()).changed, (await sync("--check")).code]).toEqual([[], 0]);

    write(folder, { [`app/${SKILLS[0]}/mine.md`]: "Mine." });
    await json("memory", "import", "--replace", folderWith({ "new.md": "New." }));
    expect((await sync("--check")).code).toBe(4);
    await sync();

    expect(readdirSync(join(folder, "app", SKILLS[0]), { recursive: true }).sort()).toEqual([
      "SKILL.md",
      "mine.md",
      "notes",
      "notes/new.md",
      "provenance.json",
    ]);
    expect(statSync(join(folder, "app/AGENTS.md")).mtimeMs).toBe(written);
    expect(await workspaceWith().json("memory", "sync", join(folder, "app"), "--check")).toMatchObject({
      code: 0,
      comparedWithMemory: false,
    });
  });

  test.for([
    ["a note", (app) => appendFileSync(join(app, SKILLS[1], "notes/word"), "Mine.")],
    [
      "the block",
      (app) => write(app, { "AGENTS.md": readFileSync(join(app, "AGENTS.md"), "utf8").replace("Before", "Mine.") }),
    ],
  ])("refuses to overwrite an edit of %s, and then changes nothing", async ([, edit]) => {
    const { json, rsi, folder } = await withMemory({ ...NOTES, "app/keep": "" });
    const grep = (text) => `${execFileSync("sh", ["-c", `grep -rl ${text} app || true`], { cwd: folder })}`;
    await json("memory", "sync", "app");
    edit(join(folder, "app"));
    expect((await rsi("memory", "sync", "app", "--check")).code).toBe(4);
    await json("teach", "Sundays.");

    expect(await rsi("memory", "sync", "app")).toMatchObject({ code: 2, stderr: expect.stringContaining("--force") });
    expect([grep("Mine") !== "", grep("Sundays")]).toEqual([true, ""]);
    await json("memory", "sync", "app", "--force");
    expect([grep("Mine"), grep("Sundays") !== ""]).toEqual(["", true]);
  });

  test("writes once through a team's own links, and never through one that leaves the project", async () => {
    const { json, rsi, folder, read } = await withMemory({ ...NOTES, "app/AGENTS.md": "Ours.\n", "other/keep": "" });
    const outside = folderWith();
    mkdirSync(join(folder, "app/.agents"));
    symlinkSync(".agents", join(folder, "app/.claude"));
    symlinkSync("AGENTS.md", join(folder, "app/CLAUDE.md"));
    symlinkSync(outside, join(folder, "other/.claude"));

    expect((await json("memory", "sync", "app")).folders).toEqual([SKILLS[0]]);
    expect(read("app/CLAUDE.md").match(/rsi:begin/g)).toHaveLength(1);
    expect([(await rsi("memory", "sync", "other")).code, readdirSync(outside)]).toEqual([2, []]);
  });

  test.skipIf(!inject("agents")).for([
    ["claude", ["-p"]],
    ["codex", ["exec", "--skip-git-repo-check"]],
  ])("is found by the real %s", async ([name, flags]) => {
    const { home, run, requests } = await agentHome({ callFor: () => undefined });
    await (await withMemory()).json("memory", "sync", join(home, "work"));

    await run(inject("agents")[name], ...flags, "Hello.");

    expect(JSON.stringify(requests[0])).toContain("Before you start any task here");
    expect(JSON.stringify(requests[0])).toMatch(/- project-notes/);
  });
});
