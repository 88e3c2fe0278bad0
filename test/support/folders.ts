import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

export function write(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, { mode: String(content).startsWith("#!") ? 0o755 : 0o644 });
  }
  return folder;
}

/** A folder that holds `files` and lasts for one test. */
export function folderWith(files = {}, parent = tmpdir()) {
  const folder = realpathSync(mkdtempSync(join(parent, "rsi-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return write(folder, files);
}
