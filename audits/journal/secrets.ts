export const MIN_KNOWN_LENGTH = 8;
const MIN_PART_LENGTH = 4;
/** A line of a longer secret counts as one by itself from this length. */
const MIN_LINE_LENGTH = 16;

/** A private key is its header and a body of Base64, on lines of its own or flattened. The header alone may stand in any text. */
const PRIVATE_KEY = new RegExp(
  [
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/,
    /(?:(?:\\[nr]|\s)*(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)*/,
    /(?=(?:\\[nr]|\s)*[A-Za-z0-9+/]{32}|(?:\\[nr]|\r?\n)+[ \t]*[A-Za-z0-9+/=]+(?:\\[nr]|[\r\n"]|$))/,
    /(?:\\[nr]|[\w+/=\s])*/,
  ]
    .map(({ source }) => source)
    .join(""),
  "g",
);
/** What people write to show a key's shape. A random key has next to no chance of holding one of these. */
const PLACEHOLDER = /x{8}|0{12}|EXAMPLE|placeholder|redacted|your[-_]?(api|key|token|secret)/i;

/** Shapes that are keys and next to nothing else. A password of no fixed shape is found only if it is known. */
const SHAPES: Record<string, RegExp> = {
  "a private key": PRIVATE_KEY,
  "an API key": /(?<![\w-])sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})/g,
  "an AWS key": /(?<![\w+/-])(?:AKIA|ASIA)[A-Z0-9]{16}(?![\w+/-])/g,
  "a GitHub token": /(?<![\w-])(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})/g,
  "a GitLab token": /(?<![\w-])glpat-[\w-]{20,}/g,
  "a Slack token": /(?<![\w-])xox[abprs]-\d[A-Za-z0-9-]{10,}/g,
  "a Google key": /(?<![\w+/-])AIza[\w-]{35}(?![\w-])/g,
  "a Stripe key": /(?<![\w-])[sr]k_live_[A-Za-z0-9]{20,}/g,
  "a package registry token": /(?<![\w-])(?:npm_[A-Za-z0-9]{36}|hf_[A-Za-z0-9]{34,}|pypi-AgE[\w-]{50,})/g,
  "a signed web token": /(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}/g,
};

/** What stands before a credential of no fixed shape. These also fit harmless text, so they serve only where a lost word costs little. */
const BEFORE_CREDENTIAL = [
  /(?:passw(?:or)?d|secret|token|credentials?|api[_-]?key|access[_-]?key|private[_-]?key|_pwd)\w{0,30}\\?["']?\s{0,3}[=:]\s{0,3}/,
  /--(?:password|token|secret|api-key)\s{1,3}/,
  /(?:Authorization:\s{0,3}\w{1,12}|Bearer)\s{1,3}/,
];
const CREDENTIAL = new RegExp(
  `(${BEFORE_CREDENTIAL.map(({ source }) => source).join("|")})(?:\\\\?"[^"\\n]*"|'[^'\\n]*'|[^\\s"']+)`,
  "gi",
);
const PASSWORD_IN_URL = /(:\/\/[^\s/:@]{0,100}:)[^\s/@]{1,200}(?=@)/g;

/** The fields of events, results and commits that hold what a person, a model or a program wrote. A new such field goes here. */
const FREE_TEXT = new Set([
  ...[
    "text",
    "system",
    "prompts",
    "instruction",
    "goal",
    "arguments",
    "request",
    "workLog",
    "summary",
    "description",
    "code",
  ],
  ...[
    "report",
    "evidence",
    "diagnosis",
    "rationale",
    "claim",
    "reasoning",
    "input",
    "actions",
    "metadata",
    "subject",
    "diff",
  ],
  ...["error", "message", "output", "submission", "damage", "retriedAfter", "undone", "words", "findings", "reasons"],
  ...["refused", "dropped", "failures", "reset", "baseUrl", "embedderUrl", "site", "providerOption", "extra"],
  ...["questions", "answer", "also", "standard", "lines", "context", "failedCheck"],
]);
/** In a provider's own form of a reply, all is free text but for these. */
const PROTOCOL_FIELDS = new Set(["type", "role", "id", "call_id", "name", "status"]);

const ANY_SHAPE = new RegExp(
  Object.values(SHAPES)
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/** A private key's match may run on into the prose after it, so only its start counts. */
function isPlaceholder(found: string): boolean {
  return PLACEHOLDER.test(found.slice(0, 100));
}

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const hex = (code: number, digits: number): string =>
  code
    .toString(16)
    .padStart(digits, "0")
    .replace(/[a-f]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);

/** One character as it is, as its bytes read in Latin-1, and as a URL, JSON or a shell may escape it. */
function patternFor(character: string): string {
  if (/[A-Za-z0-9]/.test(character)) return character;
  const bytes = Buffer.from(character);
  const forms = [
    `\\\\?${literal(character)}`,
    literal(bytes.toString("latin1")),
    literal(JSON.stringify(character).slice(1, -1)),
    [...bytes].map((byte) => `%${hex(byte, 2)}`).join(""),
    character
      .split("")
      .map((unit) => `\\\\u${hex(unit.charCodeAt(0), 4)}`)
      .join(""),
  ];
  // Forms that are the same would only make the search go back and forth.
  return `(?:${[...new Set(forms)].filter((form) => form !== literal(character)).join("|")}${character === " " ? "|\\+" : ""})`;
}

/** In Base64 the bytes before a value decide its spelling, and a line may end anywhere. */
function patternsFor(value: string): string[] {
  const bytes = Buffer.from(value);
  const encoded = [0, 1, 2].map((skip) =>
    bytes.toString("base64", skip, skip + Math.floor((bytes.length - skip) / 3) * 3),
  );
  return [[...value].map(patternFor).join(""), ...encoded.map((text) => [...text].map(literal).join("\\r?\\n?"))];
}

/** Finds and masks keys: those whose values the host knows, and those of a well-known shape. */
export class Secrets {
  readonly #known: string[];
  readonly #pattern?: RegExp;

  constructor(known: readonly string[] = []) {
    // A placeholder key such as "x" would mask ordinary text.
    const values = known.filter((value) => value.length >= MIN_KNOWN_LENGTH);
    const lines = values.flatMap((value) => value.split(/\r?\n/)).filter((line) => line.length >= MIN_LINE_LENGTH);
    // The longest first, since one value may hold another.
    this.#known = [...new Set([...values, ...lines])].sort((one, other) => other.length - one.length);
    if (values.length > 0) this.#pattern = new RegExp(this.#known.flatMap(patternsFor).join("|"), "g");
  }

  /** For text on its way to a model, which may have work to do with a key that it finds in the environment. */
  maskKnown(text: string): string {
    return this.#pattern ? text.replace(this.#pattern, "[masked]") : text;
  }

  /** For the two ends of a text whose middle was cut out, perhaps through a secret. */
  maskCut(head: string, tail: string): [string, string] {
    const [start, end] = [this.maskKnown(head), this.maskKnown(tail)];
    const longest = (isPart: (value: string, length: number) => boolean): number => {
      let length = (this.#known[0]?.length ?? 0) - 1;
      while (length >= MIN_PART_LENGTH && !this.#known.some((value) => length < value.length && isPart(value, length)))
        length--;
      return length >= MIN_PART_LENGTH ? length : 0;
    };
    const before = longest((value, length) => start.endsWith(value.slice(0, length)));
    const after = longest((value, length) => end.startsWith(value.slice(-length)));
    return [before ? `${start.slice(0, -before)}[masked]` : start, after ? `[masked]${end.slice(after)}` : end];
  }

  /** For text on its way to the disk. */
  mask(text: string): string {
    return text.length < MIN_KNOWN_LENGTH
      ? text
      : this.maskKnown(text).replace(ANY_SHAPE, (found) => (isPlaceholder(found) ? found : "[masked]"));
  }

  /** For text that was never meant for us, such as an agent's log. It also masks whatever stands where a credential would. */
  maskEagerly(text: string): string {
    return this.mask(text).replace(CREDENTIAL, "$1[masked]").replace(PASSWORD_IN_URL, "$1[masked]");
  }

  /** Masks every text in a value that came from outside. */
  toJson(value: unknown): string {
    return JSON.stringify(value, (_, part) => (typeof part === "string" ? this.mask(part) : part));
  }

  /**
   * A copy of one of our own records, with its free text masked. Ids, paths and kinds stay as they are, since a secret may
   * be a common word or a part of a path, and a resume depends on them.
   */
  maskFreeText<Value>(value: Value, within?: "text" | "raw"): Value {
    if (typeof value === "string") return (within ? this.mask(value) : value) as Value;
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.maskFreeText(item, within)) as Value;
    const masked = Object.entries(value).map(([key, part]) => {
      if (within === "raw" && PROTOCOL_FIELDS.has(key) && typeof part === "string") return [key, part];
      return [
        key,
        this.maskFreeText(part, within ?? (key === "raw" ? "raw" : FREE_TEXT.has(key) ? "text" : undefined)),
      ];
    });
    return Object.fromEntries(masked);
  }

  /** Without its zero bytes, UTF-16 text reads as ASCII. */
  findIn(content: Buffer): ReturnType<Secrets["find"]> {
    return this.find(content.toString("latin1").replaceAll("\0", ""));
  }

  /** The kind and the line of a secret in `text`, never its value. */
  find(text: string): { kind: string; line: number } | undefined {
    const places = [
      { kind: "one of the host's keys", at: this.#pattern ? text.search(this.#pattern) : -1 },
      ...Object.entries(SHAPES).map(([kind, shape]) => ({
        kind,
        at: [...text.matchAll(shape)].find(([found]) => !isPlaceholder(found))?.index ?? -1,
      })),
    ];
    const found = places.find(({ at }) => at >= 0);
    return found && { kind: found.kind, line: text.slice(0, found.at).split("\n").length };
  }
}
