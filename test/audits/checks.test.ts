import { expect, test } from "vitest";
import { Secrets } from "../../audits/journal/secrets.ts";
import { auditFiles, LIMITS } from "../../audits/memory/checks.ts";

const entry = (path, content = "", kind = "file") => ({ path, kind, content: Buffer.from(content), executable: false });
const audit = (entries, budget) => auditFiles(entries, new Secrets(["my-own-password"]), budget);
const PEM = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");
const TOKEN = `sk-ant-${"a1B2".repeat(8)}`;

test.for([
  ["leads out", [entry("../x")]],
  ["leads out", [entry("/etc/x")]],
  ["leads out", [entry("a/../../x")]],
  ["is a link", [entry("a", "/etc/passwd", "link")]],
  ["special file", [entry("a", "", "special")]],
  ["tool/.git is a nested git repository", [entry("tool/.git/HEAD"), entry("tool/.git/config")]],
  ["nested git", [entry(".GIT/x")]],
  ["nested git", [entry(".g\u200cit/x")]],
  ["control character", [entry("a\x1b[2Jb")]],
  ["A.md and a.md are one name", [entry("a.md"), entry("A.md")]],
  ["Docs/ and docs/ are one name", [entry("docs/a"), entry("Docs/b")]],
  ["one name", [entry("\u00e9"), entry("e\u0301")]],
  ["a and a/ are one name", [entry("a"), entry("a/b")]],
  ["deeper than 16", [entry(`${"a/".repeat(16)}b`)]],
  ["too long a name", [entry("é".repeat(128))]],
  ["larger than 4 MB", [entry("a", Buffer.alloc((4 << 20) + 1))]],
  ["keep at most 10,000", Array.from({ length: LIMITS.files + 1 }, (_, index) => entry(`${index}`))],
  ["line 2, holds an API key", [entry("a", `ok\nkey=${TOKEN}`)]],
  ["holds an API key", [entry("a", Buffer.from(TOKEN, "utf16le"))]],
  ["holds a private key", [entry("a", ["-----BEGIN OPENSSH", "PRIVATE KEY-----\nabc"].join(" "))]],
  ["holds a private key", [entry("a", `${PEM}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,1\n\n${"a1B2".repeat(16)}`)]],
  ["holds a private key", [entry("a", JSON.stringify({ key: `${PEM}\n${"a1B2".repeat(16)}\n` }))]],
  ["line 2, holds an API key", [entry("a", `sk-ant-${"x".repeat(32)}\n${TOKEN}`)]],
  ["holds one of the host's keys", [entry("a", "use my-own-password")]],
  ["[masked] has a key in its name", [entry(TOKEN)]],
])("finds, once: %s", ([finding, entries]) => {
  const { findings } = audit(entries);
  expect(findings).toEqual([expect.stringContaining(finding)]);
  expect(findings[0]).not.toMatch(/a1B2|my-own-password|\p{Cc}/u);
});

test.for([
  `export GH_TOKEN=ghp_${"x".repeat(36)}`,
  "Keys look like AKIAIOSFODNN7EXAMPLE, or sk-ant-your-api-key-goes-here-please.",
  `The file must start with ${PEM} and end likewise.`,
  `${PEM}\nMIIE...\n`,
])("a note that only shows a key's shape is accepted, and is not masked: %s", (text) => {
  expect([audit([entry("a", text)]).findings, new Secrets().mask(text)]).toEqual([[], text]);
});

test("the size budget is a finding", () => {
  expect(audit([entry("a", "12345")], 4).findings).toEqual([expect.stringContaining("5 bytes, over the budget of 4")]);
});

test("ordinary notes pass, and clutter is dropped and noted", () => {
  const notes = [
    entry(".gitignore", "*"),
    entry(
      "keys.md",
      "Keys look like sk-ant-... and stand in $TOKEN. See the task-force-alpha-beta-gamma-delta-epsilon.",
    ),
    entry("日本語/é.bin", Buffer.from([0, 255])),
  ];
  const { files, findings, dropped } = audit([
    ...notes,
    entry("a/__pycache__/x.pyc"),
    entry("a/__pycache__/y.pyc"),
    entry(".DS_Store"),
  ]);
  expect([files.map(({ path }) => path), findings, dropped]).toEqual([
    notes.map(({ path }) => path),
    [],
    ["a/__pycache__/", ".DS_Store"],
  ]);
});
