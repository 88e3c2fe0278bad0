import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatLesson, newLesson, parseLesson, pathOf } from "../../memory-dir/bank/lesson.ts";
import { packagePath } from "../../primitives/installation.ts";
import { ReasoningBank } from "../../runtime/bank/index.ts";
import { wordEmbedder } from "../support/embedder.ts";

const line = (task_id, query, content, more = {}) =>
  JSON.stringify({
    task_id,
    query,
    memory_items: `## Title Advice\n## Content ${content}`,
    status: "success",
    ...more,
  });

async function bankOf(lines, options = {}) {
  const bank = new ReasoningBank({ inMemory: true, embedder: "lexical", ...options });
  await bank.importJsonLines(lines.join("\n"));
  return bank;
}
const tasksOf = (hits) => hits.map(({ memory }) => memory.task);

test("any text survives a lesson's file, also when that is saved with CRLF and a byte order mark", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "é", "\n", "\n---\n", '"', "\u2028", ": ", "\\", "title: x") });
  fc.assert(
    fc.property(text, text, text, (title, query, content) => {
      const lesson = newLesson({
        namespace: "a:b",
        title,
        description: "",
        content,
        task: "7",
        query,
        trajectory: "t",
        outcome: "failure",
        confidence: 0.5,
        created: "2026",
        number: 2,
      });
      const bytes = formatLesson(lesson);
      expect(parseLesson(pathOf(lesson), bytes)).toEqual(lesson);
      expect(parseLesson(pathOf(lesson), Buffer.from(`\ufeff${bytes}`.replaceAll("\n", "\r\n")))).toEqual(lesson);
    }),
    { seed: 1 },
  );
  expect(() => parseLesson("n/ab/abc.md", Buffer.from("---\nversion: 2\n---\n"))).toThrow("format version 2");
  expect(parseLesson("n/ab/abc.md", Buffer.from("---\nversion: 1\ntitle: Mind: dates\n---\nBody"))).toMatchObject({
    title: "Mind: dates",
    content: "Body",
  });
  const yaml =
    "---\nversion: 1\ntitle: >-\n  Folded\n  title\ndescription: `ls` #1\ntask: two\n  lines\nquery: 'It''s'\n---\n";
  expect(parseLesson("n/ab/abc.md", Buffer.from(yaml))).toMatchObject({
    title: "Folded title",
    description: "`ls` #1",
    task: "two lines",
    query: "It's",
  });
});

test.each(["lexical", wordEmbedder()])(
  "retrieval has a floor, and lambda 1 is pure relevance (%#)",
  async (embedder) => {
    const lines = [
      line("a", "import orders csv ledger", "Parse dates as day first."),
      line("b", "import orders csv ledger", "Parse dates as day first, mostly."),
      line("c", "import orders spreadsheet", "Quantities count boxes."),
      line("d", "rotate kernel keys", "Reboot afterwards."),
    ];
    const query = "import orders csv ledger spreadsheet dates";
    const relevant = await (await bankOf(lines, { embedder, mmrLambda: 1 })).retrieveByContent(query, 2);
    const diverse = await (await bankOf(lines, { embedder, mmrLambda: 0.4 })).retrieveByContent(query, 4);
    expect(tasksOf(relevant).sort()).toEqual(["a", "b"]);
    expect(tasksOf(diverse)).toEqual(["a", "c", "b"]);
    expect(diverse[2].diversityScore).toBeLessThan(0.2);
    expect(diverse[1].combinedScore).toBeCloseTo(0.4 * diverse[1].relevanceScore + 0.6 * diverse[1].diversityScore);
  },
);

test("words are stemmed and weighed by their rarity, in any script", async () => {
  const common = ["a", "b", "c"].map((id) => line(id, `update the report ${id}${id}`, "Save it."));
  const bank = await bankOf([
    ...common,
    line("z", "migrating databases", "Back up."),
    line("j", "注文を台帳に取り込む", "日付に注意"),
  ]);
  expect(tasksOf(await bank.retrieveByContent("update: migrate the database", 1))).toEqual(["z"]);
  expect(tasksOf(await bank.retrieveByContent("台帳の注文"))).toEqual(["j"]);
  await expect(bank.retrieve([1, 0])).rejects.toThrow("needs an embedder");
});

test.each(["lexical", wordEmbedder()])(
  "consolidation counts truly, and withholds a contradiction until it is settled (%#)",
  async (embedder) => {
    const long =
      "reconcile the monthly warehouse ledger against supplier invoices then book every missing delivery and archive closed bins";
    const bank = await bankOf(
      [
        ...["d1", "d2", "d3"].map((id) => line(id, `task ${id}`, "Quote paths that hold spaces.")),
        line("m1", long, "Check totals."),
        line("m2", long, "Check rounding."),
        line("yes", "publish the branch", "Always push with force."),
        line("no", "a quite different job", "Don't push with force."),
        line("n1", "page through the customer endpoint", "The limit is 100 rows."),
        line("n2", "page through the customer endpoint", "The limit is 500 rows."),
      ],
      { embedder, mergeThreshold: 0.8 },
    );
    const counts = {
      removedDuplicates: 2,
      mergedPatterns: 1,
      contradictionsDetected: 2,
      prunedPatterns: 0,
      before: 9,
      after: 6,
      withheld: 4,
    };
    expect(await bank.consolidate({ dryRun: true })).toMatchObject(counts);
    expect(await bank.list()).toHaveLength(9);
    expect(await bank.consolidate()).toMatchObject(counts);
    expect((await bank.consolidate()).actions).toEqual([]);

    const lessons = await bank.list();
    const of = (task) => lessons.find((lesson) => lesson.task.startsWith(task));
    expect(of("m").content).toMatch(/totals.*rounding|rounding.*totals/s);
    expect([of("d"), ...of("d").also].map(({ task }) => task).sort()).toEqual(["d1", "d2", "d3"]);
    expect(await bank.retrieveByContent("publish the branch push with force")).toEqual([]);

    expect((await bank.settle([of("no").id])).removed).toEqual([of("yes").id]);
    await bank.settle([of("n1").id, of("n2").id]);
    expect(tasksOf(await bank.retrieveByContent("push with force"))).toEqual(["no"]);
    expect(await bank.consolidate()).toMatchObject({ actions: [], withheld: 0, after: 5 });
  },
);

test("ReasoningBank's shapes are read, no text is lost, and an export reads back the same", async () => {
  const item = (number, title) => `# Memory Item ${number}\n## Title ${title}\n## Description Why.\n## Content Do it.`;
  const records = [
    {
      task_id: 1,
      query: "q",
      status: "fail",
      template_id: 9,
      think_list: ["t", null],
      action_list: ["a", "b"],
      memory_items:
        `Here they are:\n\n\`\`\`markdown\n${item(1, "A")}\n\`\`\`\n\n\`\`\`\n${item(1, "B")}\n\`\`\``.split("\n\n"),
    },
    {
      task_id: "1",
      query: "r",
      memory_items:
        "# Memory Item 1\n## Title\nC\n\n## Description:\nWhy.\n## Content\nRun:\n```sh\nls\n```\n## Title of a book",
    },
    { task_id: "2", query: "s", status: "success", memory_items: ["Only prose.", "More."] },
    { task_id: "3", query: "t", memory_items: [] },
  ];
  const bank = await bankOf(records.map((record) => JSON.stringify(record)));
  const lessons = (await bank.list()).sort((one, other) => one.title.localeCompare(other.title));
  expect(lessons).toMatchObject([
    { title: "A", description: "Why.", content: "Do it.", outcome: "failure", template: 9, preamble: "Here they are:" },
    { title: "B", content: "Do it." },
    { title: "C", description: "Why.", content: "Run:\n```sh\nls\n```\n## Title of a book", outcome: "unknown" },
    { content: "Only prose.\n\nMore.", outcome: "success" },
  ]);
  const exported = await bank.exportJsonLines();
  expect(
    exported
      .trim()
      .split("\n")
      .map((text) => JSON.parse(text))
      .find(({ query }) => query === "q"),
  ).toMatchObject({ status: "fail", template_id: 9, think_list: ["t", null], action_list: ["a", "b"] });
  expect(await bank.importJsonLines(exported)).toMatchObject({ lessons: 4, added: 0 });
});

test.for([
  ["주문서를 가져오기 전에 날짜형식을 확인한다", "주문서 날짜형식이 틀렸다"],
  ["Перед импортом заказов проверьте формат даты", "импорт заказа: неверная дата"],
  ["导入订单文件时先检查日期格式", "订单日期导入出错了怎么办"],
  ["ตรวจสอบรูปแบบวันที่ก่อนนำเข้าคำสั่งซื้อ", "วันที่ของคำสั่งซื้อผิด"],
])("the lesson %s is found by other forms of its words", async ([lesson, query]) => {
  const bank = await bankOf([line("own", lesson, lesson), line("other", "Rotate the logs", "Compress them.")]);

  expect(tasksOf(await bank.retrieveByContent(query))).toEqual(["own"]);
});

test("at most one in ten unrelated tasks is given a lesson by its words", async () => {
  const { tasks, unrelated } = JSON.parse(readFileSync(packagePath("bench/paraphrases.json"), "utf8"));
  const bank = await bankOf(tasks.map(({ task, lesson }, index) => line(index, task, lesson)));
  const shareAnswered = async (queries) =>
    (await Promise.all(queries.map((query) => bank.retrieveByContent(query)))).filter(({ length }) => length).length /
    queries.length;

  expect(await shareAnswered(unrelated)).toBeLessThanOrEqual(0.1);
  expect(await shareAnswered(tasks.map(({ paraphrases }) => paraphrases[0]))).toBeGreaterThan(0.6);
});

test("reworded advice from unlike tasks becomes one lesson that loses no words", async () => {
  const bank = await bankOf([
    line(
      "a",
      "Import the orders of March",
      "Check the date format of the order file first, since the importer reads the day first.",
    ),
    line(
      "b",
      "Reconcile a supplier's ledger",
      "Always check the order file's date format, because the importer reads the month first.",
    ),
    line("c", "Import the orders of April", "Check the currency of each order, since the importer converts nothing."),
  ]);

  expect(await bank.consolidate()).toMatchObject({ mergedPatterns: 1, removedDuplicates: 0 });
  expect(
    (await bank.list()).filter(({ content }) => /day first/.test(content) && /month first/.test(content)),
  ).toHaveLength(1);
});
