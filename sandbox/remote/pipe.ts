import { type Connection, channelCommand, quote } from "../channel.ts";
import type { Guest } from "./guest.ts";

/** One argument may have 128 KB, and Base64 adds a third. */
const MAX_INLINE_BYTES = 48 << 10;
const CHUNK_BYTES = 4 << 20;

/**
 * The streams of a process in a guest, whose server only answers requests. Input goes to a named pipe, and output is
 * read from a file. `starter` wraps the channel's command.
 */
export async function openPipe(
  guest: Guest,
  folder: string,
  starter: (command: string) => string,
): Promise<Pick<Connection, "write" | "output" | "complaint" | "close">> {
  // Output passes through a pipe, since a program could truncate a file that the channel has open.
  const wrapper = `cd /; { ${starter(channelCommand().map(quote).join(" "))}; sleep .1; : >${folder}/ended; } | cat`;
  // The wrapper holds the pipe open, so that nothing is lost before the channel reads.
  await guest.execute(`mkdir -p ${folder} && cd ${folder} && mkfifo -m 600 in && : >out && : >err &&
    setsid -f env --default-signal sh -c ${quote(wrapper)} 0<>in >>out 2>>err`);

  const pending: Buffer[] = [];
  let sending = Promise.resolve();
  let fault: unknown;
  let complaint = "";
  let isClosed = false;

  async function send(): Promise<void> {
    let input = Buffer.concat(pending.splice(0));
    for (; input.length > MAX_INLINE_BYTES && !fault; input = input.subarray(CHUNK_BYTES)) {
      await guest.write(`${folder}/chunk`, input.subarray(0, CHUNK_BYTES));
      await guest.execute(`cd ${folder} && timeout 100 cat chunk 1<>in && rm chunk`);
    }
    if (input.length > 0 && !fault)
      await guest.execute(`cd ${folder} && printf %s ${input.toString("base64")} | timeout 100 base64 -d 1<>in`);
  }

  function write(bytes: Buffer | string): void {
    pending.push(Buffer.from(bytes));
    sending = sending.then(send).catch((error: unknown) => {
      fault = error;
    });
  }

  /** Each wait is short, in case the server takes one request at a time. */
  async function* read(): AsyncGenerator<Buffer> {
    for (let offset = 0; !isClosed; ) {
      if (fault) throw fault;
      const reply = await guest.execute(`cd ${folder} || exit
        for pause in .005 .01 .02 .04 .08 .15 .2; do
          [ -e ended ] || [ "$(wc -c <out)" -gt ${offset} ] && break
          sleep $pause
        done
        [ ! -e ended ] || { printf 'ended '; tail -c 500 err | base64 -w0; }
        echo; tail -c +${offset + 1} out | head -c ${CHUNK_BYTES} | base64 -w0`);
      const [state = "", data = ""] = reply.split("\n");
      const bytes = Buffer.from(data, "base64");
      offset += bytes.length;
      if (bytes.length > 0) yield bytes;
      else if (state) {
        complaint = Buffer.from(state.slice("ended ".length), "base64").toString();
        return;
      }
    }
  }

  return {
    write,
    output: read(),
    complaint: () => complaint,
    async close() {
      isClosed = true;
      write("\nexit\n");
      await sending;
      // What outlives this, or a guest that no longer answers, is left to the end of the lease.
      await guest
        .execute(`for pause in .02 .1 .1 .3 .5 1; do [ -e ${folder}/ended ] || sleep $pause; done; rm -rf ${folder}`)
        .catch(() => {});
    },
  };
}
