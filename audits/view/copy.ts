import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import type { Secrets } from "../journal/secrets.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { pageFiles } from "./assets.ts";
import { type Documents, documentsOf } from "./documents.ts";
import { scriptFor } from "./keys.ts";

const AT_ONCE = 4;

/** Writes the page with every commit and run, and the files of each snapshot and branch. Resolves to how many documents that is. */
export async function writeStaticView(workspace: Workspace, secrets: Secrets, folder: string): Promise<number> {
  const documents = documentsOf(workspace, { isStill: true });
  const limit = pLimit(AT_ONCE);
  const saved = new Set<string>();
  await mkdir(join(folder, "data"), { recursive: true });
  for (const [name, { content }] of Object.entries(pageFiles("files"))) await writeFile(join(folder, name), content);

  function save<Name extends keyof Documents>(
    name: Name,
    ...args: Parameters<Documents[Name]>
  ): ReturnType<Documents[Name]> {
    const script = scriptFor([name, ...args]);
    saved.add(script);
    return limit(async () => {
      const document = await (documents[name] as (...args: string[]) => Promise<unknown>)(...args);
      const literal = JSON.stringify(JSON.stringify(secrets.maskFreeText(document)));
      await writeFile(join(folder, script), `document.currentScript.dataset.json=${literal};\n`);
      return document;
    }) as ReturnType<Documents[Name]>;
  }

  const { branches, snapshots } = await save("home");
  for (const branch of branches) {
    await save("usage", branch);
    await save("questions", branch);
    for (let from: string | null = ""; from !== null; ) {
      from = ((await save("log", branch, from)) as Awaited<ReturnType<Documents["log"]>>).next;
    }
  }
  for (const ref of [...branches.map((name) => `heads/${name}`), ...snapshots.map((name) => `tags/${name}`)]) {
    const unsaved = (await save("commits", ref)).filter((commit) => !saved.has(scriptFor(["commit", commit])));
    await Promise.all(unsaved.map((commit) => save("commit", commit)));
    await Promise.all((await save("files", ref)).files.map(({ path }) => save("file", ref, path)));
  }
  for (const { run } of await save("runs")) {
    const { rows, conversations } = await save("run", run);
    for (const key of [...rows.map(({ id }) => id), ...conversations]) {
      for (const event of (await save("transcript", run, key)).events)
        if ("image" in event && event.image) await save("image", run, event.image);
    }
  }
  return saved.size;
}
