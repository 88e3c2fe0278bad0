import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { attachMemory } from "../../memory-dir/attachment.ts";
import { packFiles } from "../../sandbox/files/archive.ts";
import { openView, startFresh } from "../../sandbox/lifecycle.ts";
import { observeLiveState } from "../../sandbox/live-state.ts";
import { download, upload } from "../../sandbox/transfer.ts";
import { folderWith } from "./folders.ts";

const run = (sandbox, code, options = {}) =>
  sandbox.run({ language: "bash", code, timeoutMs: 20_000, maxOutputBytes: 10_000, ...options });
const say = async (sandbox, code, options) => (await run(sandbox, code, options)).output.toString();
const SERVE =
  "python3 -m http.server 8123 --bind 127.0.0.1 & until (: </dev/tcp/127.0.0.1/8123) 2>/dev/null; do sleep .05; done";
const fetchFrom = (port) =>
  `python3 -c "import urllib.request as r; print(r.urlopen('http://127.0.0.1:${port}/a.txt').read().decode())" 2>/dev/null || echo unreachable`;

/** What every back end has to do. A case that needs a capability is skipped where that is not declared. */
export function conformance(open) {
  async function start(settings = {}) {
    const backend = await open();
    const files = [{ path: folderWith({ "a.txt": "one", "bin/tool": "#!/bin/sh\necho tool" }) }];
    const environment = { files, variables: {}, network: false, ...settings };
    const sandbox = await startFresh(backend, environment);
    const owned = [sandbox];
    onTestFinished(async () => {
      for (const resource of owned.reverse()) await resource[Symbol.asyncDispose]();
    });
    const view = async (kind, skip) => {
      if (!backend.capabilities.views.includes(kind)) skip(`${backend.name} has no ${kind} view here`);
      const checkpoint = await sandbox.checkpoint();
      owned.push(checkpoint);
      owned.push(await openView(backend, { environment, sandbox, checkpoint }, kind));
      return owned.at(-1);
    };
    return { backend, environment, sandbox, view };
  }

  test("runs Bash and Python among the environment's files", async () => {
    const { sandbox } = await start();
    expect(await say(sandbox, "pwd; cat a.txt; bin/tool; echo 'x = 7' > local.py")).toBe("/app\nonetool\n");
    expect(await say(sandbox, "import local\nprint(local.x, 'é\\\\n')", { language: "python" })).toBe("7 é\\n\n");
  });

  test("Python has process pools, many threads, and tracebacks with their source lines", async () => {
    const { sandbox } = await start({ memoryMb: 512 });
    const program = `import concurrent.futures, multiprocessing, threading, time, local
def square(x): return x * x * local.one
if __name__ == "__main__":
    for method in ["forkserver", "spawn"]:
        with concurrent.futures.ProcessPoolExecutor(2, mp_context=multiprocessing.get_context(method)) as pool:
            print(sum(pool.map(square, range(4))))
    for _ in range(200): threading.Thread(target=time.sleep, args=(0.5,)).start()
    square(None)`;
    await run(sandbox, "echo one = 1 > local.py");

    const output = await say(sandbox, program, { language: "python", timeoutMs: 60_000 });

    expect(output).toMatch(/^14\n14\nTraceback.*:\n {2}File ".*", line 8, in <module>\n {4}square\(None\)\n/);
    expect(output).toContain("return x * x * local.one");
  });

  test("unpacks archives of other owners and read-only folders, has /var/tmp, and knows its own name", async () => {
    const { sandbox } = await start();
    const script = `set -e; mkdir -p in/locked out; cp a.txt in/locked; chmod 555 in/locked
      tar -cf /var/tmp/a.tar --owner=1000 --group=1000 in; tar -xf /var/tmp/a.tar -C out; cat out/in/locked/a.txt
      python3 -c 'import socket; socket.gethostbyname(socket.gethostname())'`;

    expect(await run(sandbox, script)).toMatchObject({ exitCode: 0, output: Buffer.from("one") });
  });

  test("returns a failure as a result, with both streams in order", async () => {
    const { sandbox } = await start();
    const result = await run(sandbox, "echo 1; echo 2 >&2; echo 3 >/dev/stderr; echo 4; exit 3");
    expect(result).toEqual({ exitCode: 3, timedOut: false, output: Buffer.from("1\n2\n3\n4\n") });
  });

  test("gives each program a fresh process, no input and ordinary signals", async () => {
    const { sandbox } = await start();
    await run(sandbox, "export LEFT=over; cd /tmp");
    expect(await say(sandbox, 'cat; echo "[$LEFT]" $PWD; trap "echo caught" INT; kill -INT $$')).toBe(
      "[] /app\ncaught\n",
    );
  });

  test("honours the working directory and variables, whatever they hold", async () => {
    const { sandbox } = await start({ workdir: "/work/it's here", variables: { ODD: "a'b\n$(c) é\n" } });
    expect(await say(sandbox, 'pwd; printf %s "$ODD"')).toBe("/work/it's here\na'b\n$(c) é\n");
  });

  test("kills the whole process group on a timeout, and goes on", async () => {
    const { sandbox } = await start();
    const result = await run(sandbox, "trap '' TERM; echo early; sleep 777 & sleep 777", { timeoutMs: 500 });
    expect([result.timedOut, `${result.output}`]).toEqual([true, "early\n"]);
    expect(await say(sandbox, "cat /proc/[0-9]*/cmdline")).not.toContain("sleep\u0000777");
  });

  test("kills a program in the instant of its start", async () => {
    const { sandbox } = await start();
    for (let round = 0; round < 100; round++)
      expect((await run(sandbox, "sleep 777", { timeoutMs: 0 })).timedOut).toBe(true);
  });

  test("rejects with the signal's reason, and goes on", async () => {
    const { sandbox } = await start();
    await expect(run(sandbox, "sleep 777", { signal: AbortSignal.timeout(200) })).rejects.toThrow(/timeout/);
    expect(await say(sandbox, "echo on")).toBe("on\n");
  });

  test.for([0, 1])("short output of every byte from %i up arrives as it was written", async (first) => {
    const { sandbox } = await start();
    const bytes = Buffer.from([10, 32, ...Array(256).keys(), 92, 10, 32].filter((byte) => byte >= first));
    const { output } = await run(sandbox, "cat", { input: bytes });
    expect([...output]).toEqual([...bytes]);
  });

  test("gives head and tail of long output, and keeps the whole in a file", async () => {
    const { sandbox } = await start();
    const { output, overflow } = await run(sandbox, "seq 100000", { maxOutputBytes: 14 });
    expect([`${output}`, `${overflow.tail}`, overflow.totalBytes]).toEqual(["1\n2\n3\n4", "100000\n", 588_895]);
    expect(await say(sandbox, `wc -l < ${overflow.path}`)).toBe("100000\n");
  });

  test("carries files both ways byte for byte", async () => {
    const { sandbox } = await start();
    const file = { path: `ünï code/${"long".repeat(40)}`, content: randomBytes(3_000_000), executable: true };
    await upload(sandbox, "/tmp/in", await packFiles([file]));
    await run(sandbox, "chmod a-r /tmp/in/*/*");
    const { entries } = await download(sandbox, "/tmp/in", 4);
    expect(entries.map(({ path, executable }) => [path, executable])).toEqual([[file.path, true]]);
    expect(entries[0].content.equals(file.content)).toBe(true);
    expect(await download(sandbox, "/tmp/in", 2)).toEqual({ problem: "/tmp/in holds more than 2 MB" });
    expect(await download(sandbox, "/tmp/no", 2)).toEqual({ problem: "/tmp/no does not exist" });
  });

  test("survives a program that deletes its working directory and the channel's files", async () => {
    const { sandbox } = await start();
    expect(await say(sandbox, "echo before; rm -rf /app /scratch/.rsi* 2>/dev/null; echo after")).toBe(
      "before\nafter\n",
    );
    expect(await say(sandbox, "pwd")).toBe("/app\n");
  });

  test("is reported gone once its channel is killed", async () => {
    const { sandbox } = await start();
    await expect(run(sandbox, "kill -9 $PPID; sleep 5")).rejects.toMatchObject({ name: "SandboxError" });
    await expect(run(sandbox, "true")).rejects.toThrow("The sandbox is gone");
  });

  test("shows nothing of the host's files, variables or network", async ({ skip }) => {
    vi.stubEnv("HOST_CANARY", "canary-in-host");
    onTestFinished(() => vi.unstubAllEnvs());
    const server = createServer((_, response) => response.end("reached")).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    const { backend, sandbox } = await start();
    expect(await say(sandbox, "env; cat /proc/[0-9]*/environ")).not.toContain("canary-in-host");
    expect((await run(sandbox, `test -e ${folderWith()} -o -e ${import.meta.dirname}`)).exitCode).toBe(1);
    if (backend.capabilities.machines) skip("a guest has the network that its provider gives it");
    expect(await say(sandbox, fetchFrom(server.address().port))).toBe("unreachable\n");
  });

  test("knows localhost by name, in a view too", async ({ skip }) => {
    const { sandbox, view } = await start();
    const lookUp = `python3 -c 'import socket; print(socket.gethostbyname("localhost"))'`;
    expect(await say(sandbox, lookUp)).toBe("127.0.0.1\n");
    expect(await say(await view("live", skip), lookUp)).toBe("127.0.0.1\n");
  });

  test("a rollback view has every change but memory and scratch, and cannot touch the candidate", async ({ skip }) => {
    const { sandbox, view } = await start();
    await run(sandbox, "rm a.txt; echo new | tee b.txt /tmp/c /memory/note /scratch/mine; chmod 0 /tmp/c");
    const fork = await view("rollback", skip);
    expect(await say(fork, "ls . /scratch; ls /tmp/c; ls /memory/* 2>/dev/null || echo none")).toBe(
      ".:\nb.txt\nbin\n\n/scratch:\n/tmp/c\nnone\n",
    );
    expect((await run(fork, "rm -r /app/*")).exitCode).toBe(0);
    await fork[Symbol.asyncDispose]();
    expect(await say(sandbox, "cat b.txt /memory/note /scratch/mine")).toBe("new\nnew\nnew\n");
  });

  test.for(["rollback", "readonly"])(
    "changes outside the working directory, deletions too, reach a %s view",
    async (kind, { skip }) => {
      const { backend, sandbox, view } = await start();
      if (!backend.capabilities.images) skip("its system folders are not the Actor's to change");
      const change = `rm -r /usr/bin/tac /usr/share/doc; echo more >> /etc/issue; chmod 600 /etc/issue.net; mv /etc/skel /opt/moved
      rmdir /var/opt && echo file > /var/opt; ln -s /opt /var/link; printf odd > $'/opt/a\\nb\\351'`;
      const state = `ls -d /usr/bin/tac /usr/share/doc /etc/skel 2>&1; tail -n1 /etc/issue; stat -c %a /etc/issue.net; ls -A /var/link/moved; cat /var/opt /opt/a?b?`;
      expect((await run(sandbox, `set -e; ${change}`)).exitCode).toBe(0);
      expect(await say(await view(kind, skip), state)).toBe(await say(sandbox, state));
    },
  );

  test("a readonly view writes only to scratch", async ({ skip }) => {
    const { sandbox, view } = await start();
    await run(sandbox, "echo secret > /memory/note");
    const fork = await view("readonly", skip);
    const tryWrites =
      "for f in /app/a.txt /new /tmp/new /scratch/new $(mktemp); do touch $f 2>/dev/null && dirname $f; done";
    expect(await say(fork, `cat a.txt /memory/* 2>/dev/null; ${tryWrites}`)).toBe("one/scratch\n/scratch\n");
  });

  test("only a live view reaches a service that the candidate left running", async ({ skip }) => {
    const { backend, sandbox, view } = await start();
    if (!backend.capabilities.views.includes("live")) skip("there is no live view");
    expect((await observeLiveState(sandbox)).isListening).toBe(false);
    expect((await run(sandbox, SERVE)).exitCode).toBe(0);
    expect((await observeLiveState(sandbox)).isListening).toBe(true);
    const live = await view("live");
    expect(await say(live, `rm a.txt; ${fetchFrom(8123)}`)).toBe("one\n");
    expect(await say(await view("rollback"), fetchFrom(8123))).toBe("unreachable\n");
  });

  test("attached memory is proven, and a set-up and a health check run before any work", async () => {
    const healthCheck = {
      command: "[ -e up ]",
      timeoutMs: 5000,
      intervalMs: 100,
      startPeriodMs: 0,
      startIntervalMs: 0,
      retries: 100,
    };
    const { sandbox } = await start({ setup: "(sleep .3; cp a.txt up) &", healthCheck });
    const note = { path: "a b/é.md", content: Buffer.from("note"), executable: false };
    await attachMemory(sandbox, [note]);
    expect(await say(sandbox, "cat up /memory/*/*")).toBe("onenote");
    await expect(attachMemory(sandbox, [{ ...note, path: "other.md" }])).rejects.toThrow("did not arrive intact");
  });

  test("a checkpoint outlives its sandbox", async () => {
    const { backend, environment, sandbox } = await start();
    await run(sandbox, "echo kept > b.txt");
    await using checkpoint = await sandbox.checkpoint();
    await sandbox[Symbol.asyncDispose]();
    await using restored = await backend.start({ environment, from: checkpoint, memory: true, network: false });
    expect(await say(restored, "cat b.txt; touch /memory/x; ls /memory")).toBe("kept\nx\n");
  });

  test("a program that runs out of memory fails, and the sandbox goes on", async ({ skip }) => {
    const { backend, sandbox } = await start({ memoryMb: 64 });
    if (!backend.capabilities.limits.memory) skip("this engine cannot limit memory");
    const { exitCode, timedOut, output } = await run(sandbox, "x = b'x' * 500_000_000; import time; time.sleep(15)", {
      language: "python",
    });
    expect([timedOut, exitCode === 137 || output.includes("MemoryError")]).toEqual([false, true]);
    expect(await say(sandbox, "echo on")).toBe("on\n");
  });

  test("a program that forks without end meets the time limit, and leaves nothing", async () => {
    const { sandbox } = await start();
    expect(await run(sandbox, "while :; do sleep 777 & sleep .02; done", { timeoutMs: 1000 })).toMatchObject({
      timedOut: true,
    });
    await vi.waitFor(
      async () => expect(await say(sandbox, "cat /proc/[0-9]*/cmdline")).not.toContain("sleep\u0000777"),
      10_000,
    );
  });

  test("a program that forks as fast as it can meets the limit on processes, and the sandbox goes on", async ({
    skip,
  }) => {
    const { backend, sandbox } = await start();
    if (!backend.capabilities.limits.processes) skip("this back end cannot limit processes here");
    const code = `import os\ntry:\n  for _ in range(2000): os.posix_spawn("/bin/sleep", ["sleep", "777"], {})\nexcept OSError: print("refused")\nos.kill(0, 9)`;
    expect(await say(sandbox, code, { language: "python", timeoutMs: 100_000 })).toBe("refused\n");
    expect(await say(sandbox, "echo on")).toBe("on\n");
  });

  test("a gigabyte of output is counted, and costs the host only its head and tail", async () => {
    const { sandbox } = await start();
    const { exitCode, output, overflow } = await run(sandbox, "head -c 1000000000 /dev/zero; echo end", {
      timeoutMs: 100_000,
    });
    expect([exitCode, output.length, overflow.totalBytes, `${overflow.tail.subarray(-4)}`]).toEqual([
      0,
      5000,
      1_000_000_004,
      "end\n",
    ]);
  });

  test("what a background process prints later goes to no other program's result", async () => {
    const { sandbox } = await start();
    expect(await say(sandbox, "(until [ -e go ]; do sleep .05; done; echo late; touch said) & echo now")).toBe("now\n");
    expect(await say(sandbox, "touch go; until [ -e said ]; do sleep .05; done; echo next")).toBe("next\n");
  });

  test("a program that waits for input, or for a terminal, is not left waiting", async () => {
    const { sandbox } = await start();
    expect(await say(sandbox, "input()", { language: "python" })).toContain("EOFError");
    expect(await run(sandbox, "read -r line </dev/tty")).toMatchObject({ exitCode: 1, timedOut: false });
  });

  test("text that imitates the channel is only text, wherever it is written", async () => {
    const { sandbox } = await start();
    const fake = "00000000-0000-0000-0000-000000000000 exit 0 0\nend\nrsi_run x 1 sh 1 0 ''";
    const result = await run(sandbox, `echo "${fake}"; { echo "${fake}" >/proc/$PPID/fd/1; } 2>/dev/null; exit 7`);
    expect([result.exitCode, `${result.output}`]).toEqual([7, `${fake}\n`]);
    expect(await say(sandbox, "echo on")).toBe("on\n");
  });

  test("stopping programs by name spares the channel", async ({ skip }) => {
    const { backend, sandbox } = await start();
    if (backend.capabilities.machines) skip("the guest server is such a program");
    expect(await say(sandbox, "for name in python sleep tail node; do pkill -f $name; done; echo on")).toBe("on\n");
  });

  test("a service on a Unix socket counts as listening", async () => {
    const { sandbox } = await start();
    const serve =
      "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind('s'); s.listen(); open('up', 'w'); time.sleep(99)";
    await run(sandbox, `python3 -c "${serve}" & until [ -e up ]; do sleep .05; done`);
    expect((await observeLiveState(sandbox)).isListening).toBe(true);
  });
}
