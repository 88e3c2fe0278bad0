import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../primitives/installation.ts";
import { findBackend } from "../../sandbox/choice.ts";

// Apart from the project's own packages, so that every other test ranks by words.
const EMBEDDER_MODULES = packagePath(".venv/embedder/node_modules");
const AGENT_MODULES = packagePath(".venv/agents/node_modules");

/** The Linux builds of Claude Code and Codex, or undefined if they are not installed. */
function findAgents() {
  const claude = join(AGENT_MODULES, `@anthropic-ai/claude-code-linux-${process.arch}/claude`);
  const vendor = join(AGENT_MODULES, `@openai/codex-linux-${process.arch}/vendor`);
  return existsSync(claude) && existsSync(vendor)
    ? { claude, codex: join(vendor, readdirSync(vendor)[0], "bin/codex") }
    : undefined;
}

async function probe(name) {
  if (name === "docker" && !process.env.DOCKER_HOST)
    throw new Error("docker: DOCKER_HOST is not set (see scripts/with-docker.sh).");
  const environments = [{ files: [], variables: {}, network: false }];
  await findBackend({ name, environments, workspace: "tests", variables: process.env });
}

/** Finds the back ends that really start, and lists the others at the end. In CI, a missing one is a failure. */
export default async function setup({ provide }) {
  const working = [];
  const skipped = [];
  for (const name of ["bubblewrap", "docker"]) {
    await probe(name).then(
      () => working.push(name),
      (error) => skipped.push(`Skipped the suites on ${error.message.split("\n").at(-1).trim()}`),
    );
  }
  // Bubblewrap shows the host's programs, so that is where the screen is tested.
  const hasDisplay =
    working.includes("bubblewrap") && ["Xvfb", "scrot", "xsetroot"].every((name) => existsSync(`/usr/bin/${name}`));
  if (!hasDisplay) skipped.push("Skipped the screen suite: it needs bubblewrap, Xvfb, scrot and xsetroot.");
  provide("hasDisplay", hasDisplay);
  const isRoot = process.getuid?.() === 0 && process.platform === "linux";
  if (!isRoot) skipped.push("Skipped the full disk and the restarted engine: they need root on Linux.");
  provide("isRoot", isRoot);
  const onPath = (name) =>
    process.env.PATH.split(":")
      .map((folder) => join(folder, name))
      .find((path) => existsSync(path));
  const programs = { browser: onPath("google-chrome") ?? onPath("chromium"), skillsRef: onPath("agentskills") };
  if (!programs.browser) skipped.push("Skipped the review page in a browser: it needs Chromium.");
  if (!programs.skillsRef) skipped.push("Skipped the validation of skills: it needs `pip install skills-ref`.");
  provide("programs", programs);
  const hasEmbedder = existsSync(join(EMBEDDER_MODULES, "@huggingface/transformers"));
  if (!hasEmbedder)
    skipped.push(
      "Skipped the local embedder: it needs `npm install --prefix .venv/embedder --ignore-scripts @huggingface/transformers@4`.",
    );
  provide("embedderModules", hasEmbedder && EMBEDDER_MODULES);
  const agents = working.includes("bubblewrap") && findAgents();
  if (!agents)
    skipped.push(
      "Skipped the real agents: they need bubblewrap and `npm install --prefix .venv/agents --ignore-scripts @anthropic-ai/claude-code @openai/codex`.",
    );
  provide("agents", agents);
  if (skipped.length > 0 && process.env.RSI_REQUIRE_SERVICES) throw new Error(skipped.join("\n"));
  provide("backends", working);
  skipped.push("Tests marked [long] run only with `npm run test:long`.");
  if (!process.env.RSI_TEST_LLAMA_URL) skipped.push("Skipped the opt-in llama.cpp suite (see scripts/with-llama.sh).");
  if (!process.env.RSI_TEST_BENCHMARKS)
    skipped.push("Skipped the opt-in suites with the benchmarks' own packages (see scripts/with-benchmarks.sh).");
  if (!process.env.RSI_TEST_REGISTRY)
    skipped.push("Skipped the suites on Kubernetes (see scripts/with-kubernetes.sh).");
  return () => console.log(skipped.join("\n"));
}
