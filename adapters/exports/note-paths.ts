import { posix } from "node:path";
import { escapeRegExp } from "es-toolkit/string";
import { DEFAULT_WORKDIR, MEMORY, SCRATCH } from "../../sandbox/contract.ts";

// Notes name the folders of a sandbox. Here those paths are rewritten for another place, and back.

export const SANDBOX_PATH = new RegExp(
  `(?<![\\w.~/})\\]])(?:${[MEMORY, DEFAULT_WORKDIR, SCRATCH].join("|")})(?![\\w-]|\\.\\w)`,
  "g",
);

/** A comment, a here-document with its delimiter's quote, a string in either quotes, or a run of anything else. */
const SHELL_TOKEN =
  /(?<=^|\s)#[^\n]*|<<-?\s*(['"\\]?)(\w+).*?\n\t*\2(?=\n|$)|'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^#<'"\\]+/gs;
/** A comment, or a string with its prefix and its quotes. */
const PYTHON_TOKEN = /#[^\n]*|(\b[rfub]{1,2})?("""|'''|"|')((?:\\.|[^\\])*?)\2/gis;
const OWN_FOLDER_IN_PYTHON = '__file__.rpartition("/")[0] + ';
/** A command that empties the working directory is harmless in a sandbox, and must never be aimed at a checkout. */
const WIPES_WORKDIR = /\b(rm|rmtree|find(?=.*-(delete|exec rm)))\b[^\n`;&|]*\/app["'/.*]*([`);\s]|$)/m;
/** Among the notes, it stands for the scratch. A shared folder such as /tmp would not be safe to empty. */
export const OWN_SCRATCH = ".scratch";

/** Where some notes have gone. */
export interface NotesPlace {
  /** Their folder, as a command writes it. */
  folder: string;
  /** That path is from the top of the project, which was the sandbox's working directory. */
  isInProject: boolean;
}

/** What stands for one folder of the sandbox. */
interface Move {
  from: string;
  /** For prose, whose commands are run from the top of the project. */
  plain: string;
  /** For a script, which may be run from anywhere: the path from its own folder, and a shell variable for that. */
  relative: string;
  variable: string;
}

function movesFor(notePath: string, { folder, isInProject }: NotesPlace): Move[] {
  const upTo = (path: string): string => posix.relative(posix.dirname(`/${path}`), "/") || ".";
  const project = {
    from: DEFAULT_WORKDIR,
    plain: ".",
    relative: upTo(`${folder}/${notePath}`),
    variable: "RSI_PROJECT",
  };
  return [
    ...(isInProject ? [project] : []),
    { from: MEMORY, plain: folder, relative: upTo(notePath), variable: "RSI_NOTES" },
  ];
}

function replacePaths(text: string, moves: readonly Move[], spell = (move: Move): string => move.plain): string {
  return text.replace(SANDBOX_PATH, (found) => {
    const move = moves.find(({ from }) => from === found);
    return move ? spell(move) : found;
  });
}

function assignment({ variable, relative }: Move): string {
  return `${variable}=$(cd "$(dirname "\${BASH_SOURCE:-$0}")/${relative}" && pwd)\n`;
}

function relocateShell(text: string, moves: readonly Move[]): string {
  const body = text.replace(SHELL_TOKEN, (token, delimiterQuote) => {
    if (token.startsWith("#") || delimiterQuote) return replacePaths(token, moves);
    const quotes = token.startsWith("'") ? [`'"`, `"'`] : /^("|<<)/.test(token) ? ["", ""] : ['"', '"'];
    return replacePaths(token, moves, ({ variable }) => `${quotes[0]}\${${variable}}${quotes[1]}`);
  });
  const used = moves.filter(({ variable }) => body.includes(`\${${variable}}`));
  return body.replace(/^(#!.*\n)?/, (firstLine) => firstLine + used.map(assignment).join(""));
}

function relocatePython(text: string, moves: readonly Move[]): string {
  return text.replace(PYTHON_TOKEN, (token, prefix = "", quote = "", body = "", at = 0) => {
    const move = moves.find(({ from }) => body.startsWith(from) && body.search(SANDBOX_PATH) === 0);
    // Python joins two strings that stand side by side, and no expression can take the place of either.
    const isJoined = /["']$/.test(text.slice(0, at).trimEnd()) || /^\s*\w{0,2}["']/.test(text.slice(at + token.length));
    if (!move || isJoined || quote.length > 1 || /b/i.test(prefix)) return replacePaths(token, moves);
    const rest = replacePaths(body.slice(move.from.length), moves);
    return `(${OWN_FOLDER_IN_PYTHON}${prefix}${quote}/${move.relative}${rest}${quote})`;
  });
}

/** A note as it has to read in its new place. Shell and Python scripts find that by their own path. */
export function relocateNote(path: string, note: string, place: NotesPlace): string {
  if (note.search(SANDBOX_PATH) < 0) return note;
  const moves = movesFor(path, { ...place, isInProject: place.isInProject && !WIPES_WORKDIR.test(note) });
  const text = note.replace(SANDBOX_PATH, (found) =>
    found === SCRATCH && place.isInProject ? `${MEMORY}/${OWN_SCRATCH}` : found,
  );
  if (/\.(ba)?sh$/.test(path) || /^#!.*\b(ba|da|z)?sh\b/.test(text)) return relocateShell(text, moves);
  return path.endsWith(".py") || /^#!.*python/.test(text) ? relocatePython(text, moves) : replacePaths(text, moves);
}

/** A relocated note as it has to read in a sandbox again. A path from the top of the project is right there too. */
export function restoreNote(path: string, text: string, place: NotesPlace): string {
  let restored = text.replaceAll(place.folder, MEMORY);
  for (const move of movesFor(path, place)) {
    const variable = `\${${move.variable}}`;
    restored = restored
      .replace(assignment(move), "")
      .replaceAll(`'"${variable}"'`, move.from)
      .replaceAll(`"${variable}"`, move.from)
      .replaceAll(variable, move.from)
      .replace(pythonPathTo(move), `$1$2${move.from}$3$2`);
  }
  return restored.replaceAll(`${MEMORY}/${OWN_SCRATCH}`, SCRATCH);
}

function pythonPathTo({ relative }: Move): RegExp {
  return new RegExp(`\\(${escapeRegExp(OWN_FOLDER_IN_PYTHON)}(\\w*)(["'])/${escapeRegExp(relative)}(.*?)\\2\\)`, "g");
}
