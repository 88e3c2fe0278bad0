/** The script that holds a document in a static copy. A page opened from a disk may load scripts, but not fetch. */
export function scriptFor(key: readonly string[]): string {
  // FNV-1a with 64 bits, since a key may be too long or too odd for a file's name.
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(JSON.stringify(key)))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return `data/${hash.toString(16)}.js`;
}
