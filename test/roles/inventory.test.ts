import { expect, test } from "vitest";
import { inventory } from "../../roles/inventory.ts";

const notes = (amount, pathOf) => Array.from({ length: amount }, (_, index) => ({ path: pathOf(index), bytes: 10 }));

test("a small memory is listed whole, with sizes", () => {
  expect(
    inventory([
      { path: "b/c/d.md", bytes: 1200 },
      { path: "a.md", bytes: 1 },
    ]),
  ).toBe("/memory holds 2 files, 1,201 bytes in all:\n- a.md (1 byte)\n- b/c/d.md (1,200 bytes)");
});

test("5,000 files in folders are shown by their folders, as deep as fits", () => {
  const lines = inventory(notes(5000, (index) => `tools/t${index % 10}/n${index}.md`)).split("\n");
  expect(lines).toHaveLength(12);
  expect(lines[1]).toBe("- tools/t0/ (500 files, 5,000 bytes)");
});

test("5,000 files side by side are cut short, with the index kept", () => {
  const lines = inventory([...notes(5000, (index) => `a${index}.md`), { path: "index.md", bytes: 5 }]).split("\n");
  expect(lines).toHaveLength(83);
  expect([lines[1], lines.at(-2)]).toEqual(["- index.md (5 bytes)", "- and 4,921 more"]);
});
