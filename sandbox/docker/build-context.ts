import { join, posix } from "node:path";
import dockerignore from "@balena/dockerignore";
import { decodeText } from "../../primitives/decoding.ts";
import { parseJson } from "../../primitives/json.ts";
import { type Environment, type Folder, ImageError } from "../contract.ts";
import { readListed } from "../files/folder.ts";
import { lineageOf, listFolder, resolved } from "../files/listing.ts";

/** The folder less what its `.dockerignore` names, which is the client's job to leave out. */
export async function contextOf(folder: Folder, dockerfile: string): Promise<Folder> {
  const listing = listFolder(folder);
  const [file] = await readListed(listing.filter(({ path }) => path === ".dockerignore"));
  if (!file) return folder;
  const rules = dockerignore.default({ ignorecase: false }).add(decodeText(file.content));
  const all = listing.map(({ path }) => path);
  // A folder stays if an exception keeps something in it.
  const kept = new Set([dockerfile, ...rules.filter(all)].flatMap(lineageOf));
  const ignored = new Set(all.flatMap((name) => lineageOf(name).findLast((part) => !kept.has(part)) ?? []));
  const { path, without } = resolved(folder);
  const hasFreshGit = folder.hasFreshGit && !rules.ignores(".git");
  return { ...folder, path, hasFreshGit, without: [...without, ...[...ignored].map((name) => join(path, name))] };
}

/** Rejects with `ImageError` if the Dockerfile and its folder alone show that the build cannot succeed. It needs no engine. */
export async function requireBuildable({ build, dockerfile = "Dockerfile" }: Environment): Promise<void> {
  if (!build) return;
  const { DockerfileParser, JSONInstruction } = await import("dockerfile-ast");
  const listing = listFolder(await contextOf(build, dockerfile));
  const [file] = await readListed(listing.filter(({ path }) => path === dockerfile));
  const place = join(build.path, dockerfile);
  const parsed = DockerfileParser.parse(decodeText(file?.content ?? Buffer.alloc(0)));
  if (parsed.getFROMs().length === 0 && file?.kind !== "link")
    throw new ImageError(`${place} has no FROM line.`, { fix: "Begin it with the image to build on." });

  const links = listing.filter(({ type }) => type === "symlink").map(({ path }) => path);
  const present = new Set([".", ...listing.flatMap(({ path }) => lineageOf(path))]);
  for (const step of parsed.getInstructions()) {
    if (!(step instanceof JSONInstruction) || !["COPY", "ADD"].includes(step.getKeyword())) continue;
    const list = parseJson(step.getArgumentsContent() ?? "");
    const words = Array.isArray(list) ? list.map(String) : step.getArguments().map((word) => word.getValue());
    if (step.getFlags().some((flag) => flag.getName() === "from") || words.some((word) => word.startsWith("<<")))
      continue;
    // Only the builder knows what a variable, a pattern, a quotation or an address stands for.
    const sources = words.slice(0, -1).filter((word) => !/[$*?[\\"':]/.test(word));
    const missing = sources.find((source) => {
      const path = posix.relative("/", posix.join("/", source)) || ".";
      return !present.has(path) && !lineageOf(path).some((part) => links.includes(part));
    });
    if (missing)
      throw new ImageError(
        `${place}, line ${step.getRange().start.line + 1}, copies ${missing}, which is not in its folder.`,
        {
          fix: "Add that, or take it out of .dockerignore. Git keeps no empty folder.",
        },
      );
  }
}
