import type { Secrets } from "../../audits/journal/secrets.ts";
import { count } from "../../primitives/text.ts";
import { MAX_KEPT_OUTPUT_BYTES, type Program, type Sandbox } from "../../sandbox/contract.ts";
import type { ToolResult } from "../loop/transcript.ts";

/** Bytes that are not UTF-8 become U+FFFD, and zero bytes, which some servers refuse, become their symbol. */
function decode(bytes: Buffer): string {
  return bytes.toString().replaceAll("\0", "␀");
}

/** Runs a role's program, and words the result for the model. */
export async function runProgram(sandbox: Sandbox, program: Program, secrets: Secrets): Promise<ToolResult> {
  const { exitCode, timedOut, output, overflow } = await sandbox.run(program);
  const status = timedOut
    ? `Timed out after ${Math.round(program.timeoutMs / 100) / 10} s, and was killed.`
    : `Exit code ${exitCode}.`;
  const [head, tail] = overflow
    ? secrets.maskCut(decode(output), decode(overflow.tail))
    : [secrets.maskKnown(decode(output)), ""];
  const parts = [status, head || "(no output)"];
  if (overflow) {
    const left = count(overflow.totalBytes - output.length - overflow.tail.length, "byte");
    parts.push(`[... ${left} left out; the whole output is in ${overflow.path} ...]`, tail);
  }
  if (overflow && overflow.totalBytes >= MAX_KEPT_OUTPUT_BYTES)
    parts.push("[The output was cut off at 2 GB, and the program could write no more.]");
  if (exitCode === 137 && !timedOut) parts.push("[It was killed, which may mean that it ran out of memory.]");
  return { text: parts.join("\n"), ending: timedOut ? "timeout" : `exit ${exitCode}` };
}
