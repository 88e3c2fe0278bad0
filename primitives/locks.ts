import { closeSync, openSync } from "node:fs";
import { tryLock, waitForLock, waitForLockSync } from "fs-native-extensions";
import pLimit from "p-limit";

// These are the kernel's own locks, so each ends with the process that holds it.
// The library's version is pinned, since 1.6.0 crashes Node 20 as it loads.

/** A look at a lock takes it for a moment. It uses a byte of its own, so that it never keeps a claimant out. */
const [CLAIMED_BYTE, SHOWN_BYTE] = [0, 1];

/** A wait takes one of Node's few worker threads, so only one waits at a time. */
const oneWaiter = pLimit(1);

/** Undefined if another holder excludes this one. */
export function tryLockFile(path: string, { shared = false } = {}): Disposable | undefined {
  const file = openSync(path, "a+");
  if (!tryLock(file, CLAIMED_BYTE, 1, { shared })) return void closeSync(file);
  if (!shared) waitForLockSync(file, SHOWN_BYTE, 1);
  return { [Symbol.dispose]: () => closeSync(file) };
}

/** Whether someone holds the file alone. */
export function isLocked(path: string): boolean {
  const file = openSync(path, "r");
  try {
    return !tryLock(file, SHOWN_BYTE, 1, { shared: true });
  } finally {
    closeSync(file);
  }
}

export function withLockedFile<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  return oneWaiter(async () => {
    const file = openSync(path, "a+");
    try {
      await waitForLock(file);
      return await work();
    } finally {
      closeSync(file);
    }
  });
}
