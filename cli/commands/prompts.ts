import { suggestion } from "../../adapters/input-files.ts";
import { UserError } from "../../primitives/errors.ts";
import { Prompts } from "../../roles/prompts.ts";
import { type OutputFlags, present } from "../output/terminal.ts";

export function prompts(name: string | undefined, flags: OutputFlags): void {
  const { texts } = new Prompts();
  const names = Object.keys(texts);
  if (name !== undefined && !names.includes(name)) {
    throw new UserError(`There is no prompt "${name}"${suggestion(name, names)}.`, {
      fix: "`rsi prompts` lists their names.",
    });
  }
  if (name === undefined) present(flags, { prompts: names }, () => names.join("\n"));
  else present(flags, { name, text: texts[name] }, () => texts[name]?.trimEnd() ?? "");
}
