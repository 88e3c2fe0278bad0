import { describe, inject } from "vitest";
import { openBubblewrap } from "../../sandbox/bubblewrap/backend.ts";
import { openDocker } from "../../sandbox/docker/backend.ts";
import { folderWith } from "./folders.ts";

export const working = inject("backends");

/** Marks a test's name as long on Docker, for a case that is slow there and that other cases there come close to. */
export const longOn = (sandbox, isLong = true) => (sandbox === "docker" && isLong ? " [long]" : "");

export function openBackend(name, masked = []) {
  return name === "docker"
    ? openDocker({ variables: process.env, workspace: "tests" })
    : openBubblewrap({ workspace: folderWith(), masked });
}

export function onBothBackends(suite) {
  for (const name of ["bubblewrap", "docker"]) {
    describe.skipIf(!working.includes(name))(`on ${name}`, () => suite(name));
  }
}

/** For behaviour that does not depend on the back end. */
export function onOneBackend(suite) {
  describe.skipIf(working.length === 0)(`on ${working[0] ?? "any back end"}`, () => suite(working[0]));
}
