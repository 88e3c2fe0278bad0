import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { pathToFileURL } from "node:url";

/** Imports point down this list. */
const LAYERS = ["cli", "runtime", "roles", "audits", "adapters", "memory-dir", "sandbox", "primitives"];

const isSource = (path: string): boolean => /\.tsx?$/.test(path) && !path.endsWith(".config.ts");
const rank = (path: string): number => LAYERS.indexOf(path.split("/")[0] ?? "");

/** Loose files, imports that point up or go round, and uses of the process's arguments, environment or terminal outside `cli`. */
export function violations(root: string): string[] {
  const top = readdirSync(root);
  const files = LAYERS.filter((layer) => top.includes(layer)).flatMap((layer) =>
    readdirSync(join(root, layer), { recursive: true, encoding: "utf8" }).map((path) => join(layer, path)),
  );
  const found = top.filter(isSource).map((file) => `${file} stands loose at the root.`);
  const imports = new Map<string, string[]>();
  for (const file of files.filter(isSource).sort()) {
    const text = readFileSync(join(root, file), "utf8");
    const paths = [...text.matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]+)"/g)].map(([, path = ""]) =>
      relative(root, join(root, dirname(file), path)),
    );
    const ambient = rank(file) > 0 ? text.match(/\bprocess\.(env|argv|std(in|out|err))\b|\bconsole\./g) : null;
    imports.set(file, paths);
    found.push(
      ...paths.filter((path) => rank(path) < rank(file)).map((path) => `${file} imports ${path}, which is above it.`),
      ...(ambient ?? []).map((use) => `${file} uses ${use}, which only cli/ may.`),
    );
  }
  return [...found, ...circlesIn(imports).map((circle) => `These imports go round: ${circle.join(" -> ")}.`)];
}

/** Imports of types count too, since a reader has to follow those as well. */
function circlesIn(imports: ReadonlyMap<string, readonly string[]>): string[][] {
  const visited = new Set<string>();
  function visit(file: string, trail: readonly string[]): string[][] {
    if (trail.includes(file)) return [[...trail.slice(trail.indexOf(file)), file]];
    if (visited.has(file)) return [];
    visited.add(file);
    return [...new Set(imports.get(file))].flatMap((next) => visit(next, [...trail, file]));
  }
  return [...imports.keys()].flatMap((file) => visit(file, []));
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? "").href) {
  const found = violations(process.cwd());
  console.log(found.join("\n") || "Imports point down, and none go round.");
  process.exitCode = found.length > 0 ? 1 : 0;
}
