import { sha256 } from "./files.ts";

/** An order that depends on `seed` and on each item's name alone. */
export function shuffled<Item>(items: readonly Item[], seed: string, nameOf: (item: Item) => string): Item[] {
  return items
    .map((item) => ({ item, rank: sha256(`${seed}\0${nameOf(item)}`) }))
    .sort((one, other) => (one.rank < other.rank ? -1 : 1))
    .map(({ item }) => item);
}
