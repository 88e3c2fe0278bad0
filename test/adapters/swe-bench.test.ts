import { describe, expect, test } from "vitest";
import { loadTasks } from "../../adapters/tasks/load.ts";
import { patchOf } from "../../adapters/tasks/swe-bench.ts";
import { startFresh } from "../../sandbox/lifecycle.ts";
import { shell } from "../../sandbox/transfer.ts";
import { openBackend, working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";

const GIT = "git -c user.name=a -c user.email=a@example.invalid";
/** As some images are made: the whole repository, set back to the instance's commit. */
const REPOSITORY = `git init -q; echo bug > code; git add .; ${GIT} commit -qm Start; git tag v1
  echo THE-FIX > code; ${GIT} commit -qam Mend; git tag v2; git update-ref refs/remotes/origin/main HEAD
  git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main; git gc -q; git reset -q --hard v1`;

async function instanceSandbox() {
  const folder = folderWith({ "rows.jsonl": JSON.stringify({ instance_id: "a__b-1", problem_statement: "Mend." }) });
  const [{ environment }] = await loadTasks(`${folder}/rows.jsonl`);
  return startFresh(await openBackend("bubblewrap"), {
    ...environment,
    image: undefined,
    setup: `${REPOSITORY}\n${environment.setup}`,
  });
}

describe.skipIf(!working.includes("bubblewrap"))("an instance", () => {
  test("keeps its past, and holds no object of a later commit", async () => {
    await using sandbox = await instanceSandbox();

    const { output } = await shell(
      sandbox,
      "git tag; git log --all --format=%s; git cat-file --batch-all-objects --batch | grep -ac THE-FIX",
    );

    expect(`${output}`).toBe("v1\nStart\n0\n");
  });

  test.for([
    "head -c 20000000 /dev/urandom > tool.bin",
    "seq 3000000 > build.log",
    "mkdir build; seq 3000000 | split -l 20000 - build/part",
  ])("has a patch with the fix after `%s`", async (build) => {
    await using sandbox = await instanceSandbox();
    await shell(sandbox, `echo mended > code; echo more > new.py; ${build}`);

    expect((await patchOf(sandbox)).match(/^diff .*/gm)).toEqual([
      "diff --git a/code b/code",
      "diff --git a/new.py b/new.py",
    ]);
  });
});
