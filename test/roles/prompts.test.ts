import { expect, test } from "vitest";
import { Prompts } from "../../roles/prompts.ts";

test.for(["distil", "reconcile", "mend", "bank-lessons"])(
  "the prompt %s, which writes memory, warns of judgement calls",
  (name) => {
    expect(new Prompts().texts[name]).toMatch(/no experiment (here )?can.*a reader\s+will\s+copy/is);
  },
);
