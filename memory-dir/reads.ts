import type { TreeFile } from "../primitives/files.ts";
import { quote } from "../sandbox/channel.ts";
import { MEMORY, type Sandbox } from "../sandbox/contract.ts";
import { shell } from "../sandbox/transfer.ts";

/** Even under `relatime`, Linux notes the next read of a file whose access time is this old. */
const BACKDATE = "touch -a -t 200001010000";
const IS_READ = "-atime -3650";

/** Resolves to the files that have been opened, or to null if that cannot be told. */
export type ReadWatch = () => Promise<string[] | null>;

/** Watches an attached memory by its files' access times, once a trial read has shown that the sandbox keeps them. */
export async function watchReads(sandbox: Sandbox, files: readonly TreeFile[], folder = MEMORY): Promise<ReadWatch> {
  const trial = files.find(({ content }) => content.length > 0) ?? files[0];
  if (!trial) return async () => [];
  const path = quote(`./${trial.path}`);
  const prepare = `cd ${folder} && ${BACKDATE} ${path} && head -c 1 ${path} && [ -n "$(find ${path} ${IS_READ})" ] &&
    find . -type f -exec ${BACKDATE} {} +`;
  if ((await shell(sandbox, prepare)).exitCode !== 0) return async () => null;

  return async () => {
    const list = `cd ${folder} && find . -type f && find . -type f ${IS_READ} -exec printf 'read %s\\n' {} +`;
    const { exitCode, output } = await shell(sandbox, list, 1 << 26);
    const lines = new Set(output.toString().split("\n"));
    const paths = files.map((file) => file.path);
    // A file that was moved or deleted took its access time along.
    const isWhole = exitCode === 0 && paths.every((name) => lines.has(`./${name}`));
    return isWhole ? paths.filter((name) => lines.has(`read ./${name}`)) : null;
  };
}
