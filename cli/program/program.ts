import { Command, Option } from "commander";
import { packageVersion } from "../../primitives/installation.ts";
import { collect, flagFor, numberParser, refuseRepeats } from "../config/flags.ts";
import { addBank } from "./bank-program.ts";
import { at, branch, command, dryRun } from "./builders.ts";
import { addHelp } from "./help.ts";

/** Each action loads its own module, so that a command pays only for what it uses. */
export function createProgram(): Command {
  const rsi = new Command("rsi")
    .description(
      "An agent practises in your environment and keeps notes; rsi audits them and measures whether they help.",
    )
    .version(packageVersion())
    .exitOverride()
    .showHelpAfterError("  fix: add --help to see how to call this command");

  command(
    rsi,
    "init [DIR]",
    "make a workspace: a config for the repository here, or else one with a first task",
  ).action(async (folder, flags) => (await import("../commands/init.ts")).init(folder, flags));
  command(
    rsi,
    "trust",
    "allow the settings of rsi.toml and .env that run code, hand out variables or redirect a key",
  ).action(async (flags) => (await import("../commands/trust.ts")).trust(flags));
  command(
    rsi,
    "doctor",
    "check the config, the tasks, the keys and the sandbox; with --model, talk to it briefly",
    "doctor",
  ).action(async (flags) => (await import("../commands/doctor.ts")).doctor(flags));
  command(rsi, "demo", "run the whole job on the bundled example: a replay, or live with --model", "demo").action(
    async (flags) => (await import("../commands/demo.ts")).demo(flags),
  );
  command(rsi, "explore", "practise and keep notes", "explore")
    .addOption(dryRun())
    .addOption(branch())
    .option("--from <SNAPSHOT>", "start the branch from this snapshot, or from `empty`")
    .option("--broad", "in waves of projects that the Curriculum writes for the goal")
    .option("--deep", "on targets, with practice aimed at what goes wrong")
    .addOption(
      flagFor(
        "tasks",
        "with --deep the targets (key: targets), with --broad tasks to learn from (key: practice_tasks)",
      ),
    )
    .action(async (flags) => (await import("../commands/start.ts")).explore(flags));
  command(rsi, "questions", "list the judgement calls that wait for a person")
    .addOption(branch())
    .action(async (flags) => (await import("../commands/questions.ts")).questions(flags));
  command(
    rsi,
    "teach [TEXT]",
    "state a rule, answer a question or overrule a verdict, or find such words in agents' logs",
    "teach",
  )
    .option("--question <ID>", "the question that TEXT answers")
    .option("--episode <RUN/ID>", "the episode whose verdict TEXT overrules")
    .addOption(new Option("--verdict <VERDICT>", "the right verdict on that episode").choices(["pass", "fail"]))
    .option("--no-mend", "only store the words, and call no model to mend the other notes")
    .option("--logs <PATH>", "a session log of Claude Code or Codex, or a folder of them")
    .option("--include-headless", "read the logs of headless runs too")
    .option("--dry-run", "show what of the logs a model would be sent, and send nothing")
    .option("--yes", "send the logs and accept every proposed statement, without asking")
    .addOption(branch())
    .action(async (text, flags) => (await import("../commands/teach.ts")).teachCommand(text, flags));
  command(rsi, "freeze <NAME>", "make the present memory a snapshot", "freeze")
    .addOption(branch())
    .action(async (name, flags) => (await import("../commands/freeze.ts")).freezeCommand(name, flags));
  command(rsi, "eval", "measure a snapshot against no memory, or against others", "eval")
    .addOption(dryRun())
    .option("--frozen <NAME>", "the snapshot; repeat it, oldest first, for a learning curve", collect)
    .option(
      "--arm <LABEL=MEMORY>",
      "in place of --frozen: an arm with a snapshot, `empty` or a path, and perhaps ,model=M or ,agent=A; may be repeated",
      collect,
    )
    .option("--against <SNAPSHOT>", "compare with this snapshot, or with `empty`; may be repeated", collect)
    .option("--ablate <FILE>", "compare with the snapshot less this file or folder; may be repeated", collect)
    .option("--out <DIR>", "write the report's files here too")
    .option("--no-baseline", "run only the arm with memory")
    .option("--no-verifier", "save the Verifier's cost wherever a task has a grader")
    .action(async (flags) => (await import("../commands/start.ts")).evaluate(flags));
  command(rsi, "run", "attempt each task once", "run")
    .addOption(dryRun())
    .option("--learn", "take the tasks as a stream, and learn from each before the next")
    .option("--frozen <NAME>", "attach this snapshot, not the latest memory")
    .addOption(branch())
    .option("--no-verifier", "run the Actor alone")
    .action(async (flags) => (await import("../commands/start.ts")).run(flags));
  command(rsi, "resume [RUN]", "go on with a run, by default the newest that has work left", "resume").action(
    async (run, flags) => (await import("../commands/resume.ts")).resume(run, flags),
  );
  command(rsi, "clean", "remove the sandboxes and checkpoints that killed runs of this workspace left")
    .option("--all", "also the checkpoints that a resume would use, and the cached environments")
    .action(async (flags) => (await import("../commands/clean.ts")).clean(flags));
  command(rsi, "runs [RUN...]", "list the runs, or show one by its id, a part of it, or `last`")
    .addOption(
      new Option(
        "--export <FORMAT>",
        "save the runs for replay/FILE, as ATIF trajectories, or as SWE-bench's predictions",
      ).choices(["recording", "atif", "predictions"]),
    )
    .option(
      "--out <PATH>",
      "the recording's file, or a folder for the others (default: standard output, or in the run's folder)",
    )
    .action(async (names, flags) => (await import("../commands/runs.ts")).runs(names, flags));
  addAudit(rsi.command("audit").description("review the history of the memory"));
  addMemory(rsi.command("memory").description("read, import, export and sync the notes"));
  addBank(rsi);
  const tasks = rsi.command("tasks").description("check and make tasks");
  command(tasks, "check <PATH>", "read tasks and name each fault", "check")
    .option("--run", "also prove that each reference solution scores 1, and that doing nothing scores 0")
    .action(async (path, flags) => (await import("../commands/tasks.ts")).checkTasks(path, flags));
  command(tasks, "generate", "have a fresh Curriculum write held-out tasks", "generate")
    .addOption(dryRun())
    .requiredOption("--count <N>", "how many", numberParser({ type: "integer", min: 1, max: 1000 }))
    .requiredOption("--out <DIR>", "a new folder for them")
    .action(async (flags) => (await import("../commands/start.ts")).generate(flags));
  command(tasks, "from-git", "make graded tasks of a repository's past changes, with no model needed", "from-git")
    .addOption(dryRun())
    .requiredOption("--out <DIR>", "a new folder for them")
    .option("--count <N>", "how many at most", numberParser({ type: "integer", min: 1, max: 10_000 }), 30)
    .addOption(flagFor("split", "hold out this share, the newest, in DIR/held-out, and put the rest in DIR/practice"))
    .option("--no-rewrite", "keep the commit messages as the requests, although a model is set")
    .action(async (flags) => (await import("../commands/start.ts")).fromGit(flags));
  command(tasks, "export <PATH>", "copy tasks so that each stands alone, as Harbor needs it")
    .requiredOption("--out <DIR>", "a new folder for them")
    .addOption(flagFor("repo"))
    .addOption(flagFor("only"))
    .action(async (path, flags) => (await import("../commands/tasks-export.ts")).exportTasks(path, flags));
  command(rsi, "view", "review memory, episodes and evaluations in a local page")
    .option(
      "--port <N>",
      "where to listen on 127.0.0.1 (default: 4180, or else any free port)",
      numberParser({ type: "integer", min: 0, max: 65_535 }),
    )
    .option("--out <DIR>", "write a static copy to a new folder, and serve nothing")
    .action(async (flags) => (await import("../commands/view.ts")).view(flags));
  command(rsi, "prompts [NAME]", "list the built-in prompts, or print one").action(async (name, flags) =>
    (await import("../commands/prompts.ts")).prompts(name, flags),
  );
  addHelp(rsi);
  refuseRepeats(rsi);
  return rsi;
}

function addAudit(audit: Command): void {
  const load = () => import("../commands/audit.ts");
  audit
    .command("log", { isDefault: true })
    .description("list commits and refused writes, newest first")
    .option("-p, --patch", "show each diff")
    .option("--run <RUN>", "only those of this run")
    .addOption(new Option("--verdict <VERDICT>", "only those that followed this verdict").choices(["pass", "fail"]))
    .option("--file <PATH>", "only those that changed this file or folder")
    .option("--grep <TEXT>", "only those with this text, in any case, in the message or in a changed line")
    .option("-n, --limit <N>", "only the newest N", numberParser({ type: "integer", min: 1, max: 1e9 }))
    .option("--json", "print the result as one JSON document")
    .action(async (flags) => (await load()).log(flags));
  command(audit, "show <COMMIT>", "show a commit with its task, verdict and evidence").action(async (commit, flags) =>
    (await load()).show(commit, flags),
  );
  command(audit, "diff <A> [B]", "compare two commits or snapshots; B is the latest memory unless given")
    .option("--file <PATH>", "only this file or folder")
    .action(async (older, newer, flags) => (await load()).diff(older, newer, flags));
  command(audit, "blame <FILE>", "show the episode and the verdict behind each line")
    .addOption(at())
    .action(async (file, flags) => (await load()).blame(file, flags));
  command(audit, "verify", "check the objects, the snapshots, and every commit against the journals").action(
    async (flags) => (await load()).verify(flags),
  );
  command(audit, "revert <COMMIT>", "undo a commit by a new one")
    .option("--reason <TEXT>", "why, for the history")
    .action(async (commit, flags) => (await load()).revert(commit, flags));
  command(audit, "usage", "show which files the attempts opened, and what followed")
    .addOption(at())
    .action(async (flags) => (await import("../commands/audit-usage.ts")).usage(flags));
  command(audit, "bisect", "find the commit at which a task began to fail", "bisect")
    .addOption(dryRun())
    .requiredOption("--good <COMMIT>", "a commit or snapshot on which it passes, or `empty`")
    .option("--bad <COMMIT>", "a later one on which it fails, if not the latest memory")
    .action(async (flags) => (await import("../commands/start.ts")).bisect(flags));
  for (const child of audit.commands) if (!["show", "verify"].includes(child.name())) child.addOption(branch());
}

function addMemory(memory: Command): void {
  const load = () => import("../commands/memory.ts");
  command(memory, "ls", "list the notes and the lessons")
    .addOption(at())
    .action(async (flags) => (await load()).ls(flags));
  command(memory, "cat <FILE>", "print a note or a lesson")
    .addOption(at())
    .action(async (file, flags) => (await load()).cat(file, flags));
  command(
    memory,
    "import <PATH>",
    "add a folder's files, or one file such as AGENTS.md, to the notes, as one audited commit",
  )
    .option("--replace", "delete the notes that the folder does not have")
    .action(async (folder, flags) => (await load()).importFolder(folder, flags));
  command(memory, "export <DIR>", "copy the notes to a folder, as they are or as an Agent Skill")
    .addOption(at())
    .addOption(new Option("--format <FORMAT>", "the layout").choices(["dir", "skills"]).default("dir"))
    .option("--description <TEXT>", "when an agent is to use the skill, if not told by the goal")
    .addOption(flagFor("namespace", "the part of the bank whose lessons come along"))
    .option("--force", "overwrite what was edited since the last export")
    .action(async (folder, flags) => (await import("../commands/export.ts")).exportFolder(folder, flags));
  command(memory, "sync <DIR>", "put the memory into a project, where Claude Code and Codex find it")
    .addOption(at())
    .option("--name <NAME>", "the skill's name (default: the one that it has, or project-notes)")
    .option("--description <TEXT>", "when an agent is to use the skill, if not told by the goal")
    .addOption(flagFor("namespace", "the part of the bank whose lessons come along"))
    .addOption(
      new Option("--check", "write nothing, and exit with 4 if the project is out of date or was edited").conflicts([
        "description",
        "force",
      ]),
    )
    .option("--force", "overwrite what was edited by hand")
    .action(async (project, flags) => (await import("../commands/sync.ts")).sync(project, flags));
  command(memory, "check", "name the notes whose paths or scripts no longer exist or work in the repository", "stale")
    .addOption(at())
    .action(async (flags) => (await import("../commands/memory-check.ts")).checkMemory(flags));
  for (const child of memory.commands) child.addOption(branch());
}
