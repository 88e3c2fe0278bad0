import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { readText, suggestion } from "../adapters/input-files.ts";
import { UserError } from "../primitives/errors.ts";
import { packagePath } from "../primitives/installation.ts";

const PLACEHOLDER = /\{\{\s*(\w+)\s*\}\}/g;

function readPrompts(folder: string): Record<string, string> {
  const files = readdirSync(folder).filter((name) => /^[^.].*\.md$/.test(name) && name !== "README.md");
  return Object.fromEntries(files.sort().map((name) => [name.slice(0, -3), readText(join(folder, name))]));
}

function placeholdersOf(text: string): string[] {
  return [...text.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);
}

/** The Markdown files that the roles are told, with `{{name}}` for what is filled in. */
export class Prompts {
  texts: Readonly<Record<string, string>>;

  /** The prompts that a run recorded. */
  static from(texts: Record<string, string>): Prompts {
    return Object.assign(new Prompts(), { texts });
  }

  /** A file in `replacements` takes the place of the built-in prompt of the same name. */
  constructor(replacements?: string) {
    const builtIn = readPrompts(packagePath("roles/prompts"));
    if (replacements && !statSync(replacements, { throwIfNoEntry: false })?.isDirectory()) {
      throw new UserError(`The prompts folder ${replacements} does not exist.`, {
        fix: "Make it, or remove the setting.",
      });
    }
    const own = replacements ? readPrompts(replacements) : {};
    for (const [name, text] of Object.entries(own)) {
      const path = join(replacements ?? "", `${name}.md`);
      if (!Object.hasOwn(builtIn, name)) {
        throw new UserError(`${path} replaces no prompt${suggestion(name, Object.keys(builtIn))}.`, {
          fix: "`rsi prompts` lists their names.",
        });
      }
      if (!text.trim())
        throw new UserError(`${path} is empty.`, { fix: `Delete it, or start from \`rsi prompts ${name}\`.` });
      const known = placeholdersOf(builtIn[name] ?? "");
      const unknown = placeholdersOf(text).find((placeholder) => !known.includes(placeholder));
      if (unknown) {
        throw new UserError(`${path} uses {{${unknown}}}, which that prompt does not have.`, {
          fix: known.length > 0 ? `Use only: ${known.map((one) => `{{${one}}}`).join(", ")}.` : "Remove it.",
        });
      }
    }
    this.texts = { ...builtIn, ...own };
  }

  /** Values go in as they are: braces inside them are not filled in. */
  fill(name: string, values: Record<string, string | number> = {}): string {
    const text = this.texts[name];
    if (text === undefined) throw new Error(`There is no prompt named ${name}.`);
    const paragraphs = text.split("\n\n").map((paragraph) =>
      paragraph.replace(PLACEHOLDER, (_, key: string) => {
        if (!(key in values)) throw new Error(`The prompt ${name} was given no value for ${key}.`);
        return `${values[key]}`;
      }),
    );
    return paragraphs
      .filter((paragraph) => paragraph.trim())
      .join("\n\n")
      .trim();
  }
}
