import { readFileSync } from "node:fs";
import { packagePath } from "../../primitives/installation.ts";

/** The page runs its own script alone, and can reach nothing but the place that it came from. */
export const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'";

/** The files of the page, by name. */
export function pageFiles(source: "server" | "files"): Record<string, { type: string; content: string }> {
  const built = (name: string): string => readFileSync(packagePath("dist/page", name), "utf8");
  const html = `<!doctype html>
<html lang="en" data-source="${source}">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rsi</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="main.css">
<script src="main.js" defer></script>
<body></body>
</html>
`;
  return {
    "index.html": { type: "text/html", content: html },
    "main.js": { type: "text/javascript", content: built("main.js") },
    "main.css": { type: "text/css", content: built("main.css") },
  };
}
