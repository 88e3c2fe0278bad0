import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

export const TOKEN = "staging+token/4f1c9e77d2";

/** A team's staging server on loopback, with a tool that needs its token. `log` has the path of each accepted call. */
export async function staging() {
  const log = [];
  const server = createServer(({ url, headers }, response) => {
    const isKnown = headers.authorization === TOKEN;
    if (isKnown) log.push(url.slice(1));
    response.writeHead(isKnown ? 200 : 401).end(`done with ${headers.authorization}\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const tool = `#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/${server.address().port}
printf 'GET /%s HTTP/1.0\\r\\nAuthorization: %s\\r\\n\\r\\n' "$1" "$TOOL_TOKEN" >&3
tail -n 1 <&3
`;
  return { log, tool };
}
