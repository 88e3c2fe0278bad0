import { execFile, execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SETTINGS, spelled } from "../../cli/config/config.ts";
import { EXAMPLES } from "../../cli/program/examples.ts";
import { createProgram } from "../../cli/program/program.ts";
import { packagePath } from "../../primitives/installation.ts";
import { working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { bash, call, done, lessons, plan, practise, scriptedModel, verdict } from "../support/model.ts";
import { KEY, MAIN } from "../support/rsi.ts";
import { staging, TOKEN } from "../support/staging.ts";

const PAGES = readdirSync(packagePath("docs")).filter((name) => name.endsWith(".md"));
const read = (...path) => readFileSync(packagePath(...path), "utf8");
const commandsOf = (page) =>
  [...read("docs", page).matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");
const everyCommand = (command) => [command, ...command.commands.flatMap(everyCommand)];

test("every command's help fits 60 lines and has an example, and each example is accepted", async () => {
  for (const command of everyCommand(createProgram())) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text), getOutHelpWidth: () => 80 }).outputHelp();
    expect(help).toMatch(/Examples?:\n {2}rsi /);
    expect(help.split("\n").length, command.name()).toBeLessThanOrEqual(60);
  }
  for (const example of EXAMPLES) {
    const program = createProgram();
    for (const command of everyCommand(program)) if (command.commands.length === 0) command.action(() => {});
    await program.parseAsync(example.match(/'[^']*'|\S+/g).slice(1), { from: "user" });
  }
});

test("every link between the pages leads to a file and a heading, and every setting is documented", () => {
  const anchorsOf = (path) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  for (const page of ["README.md", "CONTRIBUTING.md", ...PAGES.map((name) => `docs/${name}`)]) {
    for (const [link, file, anchor] of read(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)) {
      const path = file ? join(dirname(packagePath(page)), file) : packagePath(page);
      expect(existsSync(path) && (!anchor || anchorsOf(path).includes(anchor)), `${page}: ${link}`).toBe(true);
    }
  }
  const named = execFileSync("grep", ["-rohE", "--exclude-dir=for-tests", "docs/[a-z-]+\\.md", packagePath("dist")], {
    encoding: "utf8",
  });
  expect(named.split("\n").filter((path) => !existsSync(packagePath(path)))).toEqual([]);
  expect(Object.keys(SETTINGS).filter((name) => !read("docs/config.md").includes(`\`${spelled(name, "_")}\``))).toEqual(
    [],
  );
});

test.skipIf(!working.includes("bubblewrap"))(
  "the tutorial runs, and then the commands of every other page",
  { timeout: 600_000 },
  async () => {
    const { log, tool } = await staging();
    let projects = 0;
    const model = await scriptedModel({
      unprompted: { calls: [{ name: "echo", args: { word: "ready" } }] },
      curriculum({ opening, round, step }) {
        if (round > 1) return plan("stop");
        if (step === 0) projects++;
        return practise({
          [opening.includes("writing a test") ? "dock-note" : `p${projects}`]: `Project ${projects}.`,
        });
      },
      actor: [bash("./our-tool work; cat /memory/imports.md"), done()],
      verifier: [bash("true"), verdict("pass")],
      retract: call("disagreements", { reasoning: "None.", lessons: [] }),
      teach: done(),
      lessons: lessons("Mind the dates."),
      distil: [bash("cd /memory; mkdir -p scripts; echo Dates. >> imports.md; echo : > scripts/a.sh"), done()],
    });
    const home = folderWith({
      "bin/rsi": `#!/bin/sh\nexec "${process.execPath}" "${MAIN}" "$@"`,
      "our-tool/our-tool": tool,
      "our-tool-practice/targets/t/task.toml": "",
      "our-tool-practice/targets/t/instruction.md": "The target.",
    });
    const env = {
      PATH: `${home}/bin:${process.env.PATH}`,
      HOME: home,
      DOCKER_HOST: `unix://${home}/no-engine.sock`,
      ANTHROPIC_BASE_URL: model.url,
      ANTHROPIC_API_KEY: KEY,
      TOOL_TOKEN: TOKEN,
      MEMORY_URL: join(home, "shared.git"),
    };
    const run = (cwd, script) => promisify(execFile)("bash", ["-exc", script], { cwd, env });
    await run(home, 'git init -q --bare "$MEMORY_URL"');

    await run(home, commandsOf("tool-tutorial.md"));

    const workspace = join(home, "our-tool-practice");
    expect(existsSync(join(home, ".claude/skills/our-tool/notes/imports.md"))).toBe(true);
    expect(log.join(" ")).toContain("reset work reset work");
    for (const page of PAGES.filter((name) => !["tool-tutorial.md", "repository.md"].includes(name)))
      await run(workspace, commandsOf(page));
  },
);
