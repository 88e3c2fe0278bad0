import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A stand-in for a model, which counts a text's words into buckets. Another `salt` is another model. */
export function wordEmbedder(salt = "", dimensions = 256) {
  const seen = [];
  async function embed(texts) {
    seen.push(...texts);
    return texts.map((text) => {
      const vector = new Array(dimensions).fill(0);
      for (const word of text.toLowerCase().match(/\w+/g))
        vector[
          createHash("md5")
            .update(salt + word)
            .digest()
            .readUInt16LE() % dimensions
        ]++;
      return vector;
    });
  }
  return { name: "words", embed, seen };
}

/** The same behind OpenAI's protocol. With `state.status` set it fails. */
export async function embedderServer() {
  const embedder = wordEmbedder();
  const state = { status: 200, keys: [] };
  const server = createServer(async (request, response) => {
    state.keys.push(request.headers.authorization);
    const vectors = await embedder.embed((await json(request)).input);
    const data = vectors.map((embedding, index) => ({ embedding, index })).reverse();
    response
      .writeHead(state.status, { "content-type": "application/json" })
      .end(JSON.stringify(state.status === 200 ? { data } : { error: { message: "No such model." } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}/v1`, state, seen: embedder.seen };
}
