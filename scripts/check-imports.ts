import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { pathToFileURL } from "node:url";

/** Imports point down this list. The files at the top of the package lie below it all. */
const LAYERS = ["cli", "runtime", "roles", "audits", "adapters", "memory-dir", "sandbox"];

/** Imports that point up, and uses of the process's arguments, environment or terminal outside `cli`. */
export function violations(root: string): string[] {
  const isSource = (path: string): boolean => /\.tsx?$/.test(path) && !path.endsWith(".config.ts");
  const top = readdirSync(root);
  const layered = LAYERS.filter((layer) => top.includes(layer)).flatMap((layer) =>
    readdirSync(join(root, layer), { recursive: true, encoding: "utf8" }).map((path) => join(layer, path)),
  );
  const rank = (path: string): number =>
    path.includes("/") ? LAYERS.indexOf(path.split("/")[0] ?? "") : LAYERS.length;

  return [...top, ...layered].filter(isSource).flatMap((file) => {
    const text = readFileSync(join(root, file), "utf8");
    const imports = [...text.matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]+)"/g)].map(([, path = ""]) =>
      relative(root, join(root, dirname(file), path)),
    );
    const ambient = rank(file) > 0 ? text.match(/\bprocess\.(env|argv|std(in|out|err))\b|\bconsole\./g) : null;
    return [
      ...imports.filter((path) => rank(path) < rank(file)).map((path) => `${file} imports ${path}, which is above it.`),
      ...(ambient ?? []).map((use) => `${file} uses ${use}, which only cli/ may.`),
    ];
  });
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? "").href) {
  const found = violations(process.cwd());
  console.log(found.join("\n") || "Imports point down.");
  process.exitCode = found.length > 0 ? 1 : 0;
}
