import type { Sandbox } from "../../sandbox/contract.ts";
import type { Grading } from "./task.ts";

/** What every role is told of a machine behind a guest server. */
export const GUEST_GUIDE = `This is a whole machine with a desktop. Look at the screen, and drive its programs from code, with pyautogui or xdotool where they are installed. Programs that you start in the background keep running. If sudo asks for a password, it is in $SUDO_PASSWORD. A Python server on this machine carries your programs: leave it running.

A rollback view is here the machine itself, desktop and network included, and is put back afterwards.`;

/** Has the harness that set the machine up grade it. */
export async function gradeByHarness(
  sandbox: Sandbox,
  parameters: object,
  signal: AbortSignal,
  { keepOutput }: Grading,
): Promise<number> {
  const score = await sandbox.askHarness?.("evaluate", parameters, { signal, onOutput: keepOutput });
  if (typeof score !== "number") throw new Error("The grader gave no score.");
  return score;
}
