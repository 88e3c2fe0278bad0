import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { UserError } from "../primitives/errors.ts";
import { packagePath } from "../primitives/installation.ts";
import { execute } from "./processes.ts";

export const IMAGE = "python:3.12-slim";

/** The image must be there already, so that no pull is timed. */
export async function requireDocker(): Promise<void> {
  await execute("docker", ["version"]).catch((cause: unknown) => {
    throw new UserError("The docker command is missing, or no engine answers it.", {
      fix: "Set DOCKER_HOST, or run `scripts/with-docker.sh npm run bench`.",
      cause,
    });
  });
  await execute("docker", ["image", "inspect", IMAGE]).catch((cause: unknown) => {
    throw new UserError(`The Docker engine lacks the image ${IMAGE}.`, { fix: `Run \`docker pull ${IMAGE}\`.`, cause });
  });
}

/** Resolves to the Python of `.venv/peers`, once that holds the pinned peers. */
export async function installPeers(): Promise<string> {
  const venv = packagePath(".venv/peers");
  const python = `${venv}/bin/python`;
  const requirements = packagePath("bench/peers/requirements.txt");
  const pins = (await readFile(requirements, "utf8")).trim().split("\n");
  try {
    if (!existsSync(python)) await execute("python3", ["-m", "venv", venv]);
    const pip = ["-m", "pip", "--disable-pip-version-check"];
    const installed = (await execute(python, [...pip, "freeze"])).replaceAll("_", "-").split("\n");
    if (pins.every((pin) => installed.includes(pin))) return python;
    console.error(`Installing ${pins.join(" and ")} into .venv/peers.`);
    await execute(python, [...pip, "install", "--quiet", "--requirement", requirements]);
    return python;
  } catch (cause) {
    throw new UserError("The peers could not be installed into .venv/peers.", {
      fix: "Delete that folder, and check that python3 is 3.10 or later, has venv, and reaches PyPI.",
      cause,
    });
  }
}
