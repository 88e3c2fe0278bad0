import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../primitives/errors.ts";
import { readText, schemaProblem } from "../input-files.ts";
import type { Model, ModelRequest } from "./model.ts";
import { fromWritten, toWritten, type WrittenReply, writtenReplySchema } from "./written.ts";

const POLL_MS = 100;
const REPLY_SCHEMA = { ...writtenReplySchema, additionalProperties: false };

/** Writes each request to a file and waits, without a timeout, for a person or a program to write the reply. */
export function manualModel(folder: string): Model {
  return {
    name: `manual/${folder}`,
    async complete(request, signal) {
      const place = join(
        folder,
        ...request.conversation.split("/").map((part) => part.replace(/^\.|[\\:*?"<>|]/g, "_")),
      );
      const stem = `${request.turn}`.padStart(3, "0");
      const file = (suffix: string): string => join(place, `${stem}.${suffix}`);
      await mkdir(place, { recursive: true });

      const text = await describe(request, place, `${stem}.reply.json`);
      const earlier = await readFile(file("request.json"), "utf8").catch(() => text);
      // A reply left by an earlier run answers another question.
      if (earlier !== text && existsSync(file("reply.json")))
        await rename(file("reply.json"), file(`reply.${Date.now()}.old`));
      await writeFile(file("request.part"), text);
      await rename(file("request.part"), file("request.json"));

      for (let complaint = ""; ; await sleep(POLL_MS, undefined, { signal }).catch(() => signal.throwIfAborted())) {
        if (!existsSync(file("reply.json"))) continue;
        try {
          const reply = readReply(file("reply.json"));
          await rm(file("problem.txt"), { force: true });
          return fromWritten(reply, request.turn);
        } catch (error) {
          // The reply may be half written, so a fault in it is shown and waited out.
          if (messageOf(error) !== complaint) await writeFile(file("problem.txt"), `${messageOf(error)}\n`);
          complaint = messageOf(error);
        }
      }
    },
  };
}

function readReply(path: string): WrittenReply {
  const reply = JSON.parse(readText(path, 16));
  const problem = schemaProblem(REPLY_SCHEMA, reply);
  if (problem) throw new Error(`In the reply, ${problem}.`);
  return reply;
}

async function describe(
  { conversation, turn, system, tools, messages }: ModelRequest,
  place: string,
  replyFile: string,
): Promise<string> {
  const written = messages.map(async (message, index) => {
    if (message.role === "assistant") return { role: message.role, ...toWritten(message) };
    if (!message.image) return { role: message.role, text: message.text };
    const image = `image-${index + 1}.${message.image.mediaType.slice("image/".length)}`;
    await writeFile(join(place, image), message.image.base64, "base64");
    return { role: message.role, text: message.text, image };
  });
  const howToReply = `Write ${replyFile} beside this file: {"text": "optional", "calls": [{"name": "TOOL", "arguments": {}}]}`;
  const whole = { version: 1, conversation, turn, howToReply, system, tools, messages: await Promise.all(written) };
  return `${JSON.stringify(whole, null, 2)}\n`;
}
