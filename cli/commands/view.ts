import { join } from "node:path";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { writeStaticView } from "../../audits/view/copy.ts";
import { serveView } from "../../audits/view/server.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { recordExport, requireEmptyFolder } from "../output/destinations.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { secretsAt } from "../wiring/host.ts";
import { workspaceAt } from "../wiring/workspaces.ts";

const USUAL_PORT = 4180;

export async function view({ out, port, ...flags }: OutputFlags & { out?: string; port?: number }): Promise<void> {
  const workspace = workspaceAt();
  const secrets = await secretsAt(workspace);
  if (out === undefined) {
    await workspace.findMemory();
    const { url } = await listen(workspace, secrets, port);
    return present(flags, { url }, () => `Open ${url} in a browser. Ctrl-C stops it.`);
  }
  await workspace.requireMemory();
  requireEmptyFolder(out);
  const documents = await writeStaticView(workspace, secrets, out);
  recordExport(workspace, out);
  present(flags, { folder: out, documents }, () =>
    oneLine(
      `Wrote ${count(documents, "document")}. Open ${join(out, "index.html")} in a browser. The copy holds every transcript.`,
    ),
  );
}

function listen(workspace: Workspace, secrets: Secrets, port: number | undefined): ReturnType<typeof serveView> {
  return serveView(workspace, secrets, port ?? USUAL_PORT).catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== "EADDRINUSE") throw cause;
    if (port === undefined) return serveView(workspace, secrets, 0);
    throw new UserError(`The port ${port} is in use.`, { fix: "Choose another, or leave out --port.", cause });
  });
}
