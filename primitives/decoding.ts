import { getBOMEncoding } from "@exodus/bytes/encoding.js";

/** UTF-8, or what the byte order mark says. Throws on bytes that are not valid in that encoding. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
}
