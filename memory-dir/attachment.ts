import { sha256, type TreeFile } from "../primitives/files.ts";
import { MEMORY, type Sandbox, SandboxError } from "../sandbox/contract.ts";
import { packFiles } from "../sandbox/files/archive.ts";
import { shell } from "../sandbox/transfer.ts";

const LIST = `find . -type d -o ! -type f -exec printf 'other %s\\n' {} + -o \\
  -exec sha256sum {} + -perm -100 -exec printf 'executable %s\\n' {} +`;

/** Fills the sandbox's empty `/memory`, or another empty folder, and proves by hashing there that it holds exactly `files`. */
export async function attachMemory(sandbox: Sandbox, files: readonly TreeFile[], folder = MEMORY): Promise<void> {
  const input = files.length > 0 ? await packFiles(files) : undefined;
  const { exitCode, output } = await shell(
    sandbox,
    `cd ${folder} && ${input ? "tar -xof - && " : ""}exec ${LIST}`,
    1 << 26,
    input,
  );
  const found = new Set(output.toString().split("\n").filter(Boolean).map(unescaped));
  const expected = files.flatMap(({ path, content, executable }) => [
    `${sha256(content)}  ./${path}`,
    ...(executable ? [`executable ./${path}`] : []),
  ]);
  const missing = expected.filter((line) => !found.delete(line));
  const [difference] = [...missing, ...found];
  if (exitCode !== 0 || difference) {
    const detail =
      exitCode === 0
        ? difference?.replace(/^\S+ +\.\//, "").slice(0, 200)
        : `exit ${exitCode}: ${output.subarray(-200)}`.trim();
    throw new SandboxError(`The memory did not arrive intact in the sandbox (${detail}).`);
  }
}

/** sha256sum marks a line whose file name it has escaped with a leading backslash. */
function unescaped(line: string): string {
  return line.startsWith("\\") ? line.slice(1).replaceAll("\\\\", "\\") : line;
}

/** Empties `/memory`, which as a mount point cannot be removed. */
export async function detachMemory(sandbox: Sandbox): Promise<void> {
  const code = `cd ${MEMORY} && chmod -R u+rwX . 2>/dev/null; rm -rf ${MEMORY}/* ${MEMORY}/.[!.]* ${MEMORY}/..?*`;
  if ((await shell(sandbox, code)).exitCode !== 0)
    throw new SandboxError("Could not take the memory out of the sandbox.");
}
