import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { call, failure, scriptedModel } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

function forward(socket, port) {
  socket
    .on("error", () => {})
    .pipe(connect(port, "127.0.0.1").on("error", () => {}))
    .pipe(socket);
}

/** A model behind TLS with a certificate of its own, and a proxy that leads only there. */
async function privateServer() {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(folderWith(), name));
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=model -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
  const model = await scriptedModel({ unprompted: call("echo", { word: "ready" }) });
  const files = { key: readFileSync(key), cert: readFileSync(cert) };
  const port = await portOf(createTlsServer(files, (socket) => forward(socket, new URL(model.url).port)));
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url, headers }, socket) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa("pat:word")}`)
      return socket.end("HTTP/1.1 407 Log in\r\n\r\n");
    tunnels.push(url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    forward(socket, port);
  });
  async function doctor(variables, { provider = "anthropic", url = `https://127.0.0.1:${port}` } = {}) {
    const { json } = workspaceWith({}, { variables: { ANTHROPIC_API_KEY: "made-up", ...variables } });
    const { checks } = await json("doctor", "--model", `${provider}/scripted`, "--base-url", url);
    return checks.find(({ name }) => name === "model");
  }
  return { model, doctor, tunnels, cert, proxy: `127.0.0.1:${await portOf(proxy)}` };
}

test("HTTPS_PROXY, NO_PROXY and a private certificate are honoured", async () => {
  const { model, doctor, tunnels, cert, proxy } = await privateServer();
  const variables = { NODE_EXTRA_CA_CERTS: cert, HTTPS_PROXY: `http://pat:word@${proxy}` };

  expect(await doctor({ ...variables, NO_PROXY: "example.invalid,127.0.0.1" })).toMatchObject({ ok: true });
  expect(await doctor({ HTTP_PROXY: variables.HTTPS_PROXY }, { provider: "compat", url: model.url })).toMatchObject({
    ok: true,
  });
  expect(tunnels).toEqual([]);
  expect(await doctor(variables)).toMatchObject({ ok: true });
  expect(tunnels).not.toEqual([]);
});

test("an unknown certificate and a proxy that refuses are named, with their fixes", async () => {
  const { doctor, proxy } = await privateServer();

  expect((await doctor({})).detail).toMatch(/self.signed.*NODE_EXTRA_CA_CERTS/);
  expect((await doctor({ HTTPS_PROXY: `http://${proxy}` }, { provider: "compat" })).detail).toMatch(/407.*HTTPS_PROXY/);
  expect((await doctor({ HTTPS_PROXY: "no url" })).detail).toContain("is not a URL");
});

onOneBackend((sandbox) => {
  test("a gateway's header takes its secret from a variable, which no journal keeps", async () => {
    const files = { ...task("t", "Try.", { grader: "true" }), ".env": "GATE=a-secret-of-the-gateway" };
    const actor = ({ headers }) => failure(400, `Not with ${headers["gate-auth"]}.`);
    const { json, rsi, model, journal } = await scripted(sandbox, { actor }, { files });

    const { run } = await json(
      "run",
      "--tasks",
      "t",
      "--header",
      "Gate-Auth: Bearer $GATE",
      "--header",
      "X-Team: depot",
    );

    expect(model.requests[0].headers).toMatchObject({
      "gate-auth": "Bearer a-secret-of-the-gateway",
      "x-team": "depot",
    });
    expect(JSON.stringify(journal(run))).not.toContain("a-secret-of");
    expect(await rsi("run", "--tasks", "t", "--header", "Gate-Auth: typed-in")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("$VARIABLE"),
    });
  });
});
