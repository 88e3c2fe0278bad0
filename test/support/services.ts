import { tmpdir } from "node:os";
import { openBubblewrap } from "../../sandbox/bubblewrap/backend.ts";
import { openDocker } from "../../sandbox/docker/backend.ts";
import { chooseBackend } from "../../sandbox/lifecycle.ts";

const services = {
  bubblewrap: () => openBubblewrap({ stateFolder: tmpdir(), masked: [] }),
  docker: async () => {
    if (!process.env.DOCKER_HOST) throw new Error("DOCKER_HOST is not set; see scripts/with-docker.sh");
    return openDocker({ variables: process.env, workspace: "tests" });
  },
};

/** Finds the back ends that really start, and lists the others at the end. In CI, a missing one is a failure. */
export default async function setup({ provide }) {
  const working = [];
  const skipped = [];
  for (const [name, open] of Object.entries(services)) {
    await chooseBackend([{ name, open }], [{ files: [], variables: {}, network: false }]).then(
      () => working.push(name),
      (error) => skipped.push(`Skipped the suites on ${error.message.split("\n").slice(1).join(" ").trim()}`),
    );
  }
  if (skipped.length > 0 && process.env.RSI_REQUIRE_SERVICES) throw new Error(skipped.join("\n"));
  provide("backends", working);
  return () => console.log(skipped.join("\n") || "No suite was skipped.");
}
