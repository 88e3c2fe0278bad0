import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Trajectory } from "../../audits/journal/trajectory.ts";
import { dot } from "../../memory-dir/bank/vector-cache.ts";
import { ReasoningBank } from "../../runtime/bank/reasoning-bank.ts";
import { alternate, duration, elapsedMs, range, times } from "../figures.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { type MofloBank, mofloTrajectory, openMoflo } from "../moflo.ts";

const DIMENSIONS = 768;
const LESSONS = 10_000;
const PER_CLUSTER = 100;
/** Every lesson with a multiple of this as its number repeats the one before it. */
const COPY_EVERY = 50;
const QUERIES = 300;
const K = 5;
const FIRST_QUERY = 1_000_000;

function gaussians(seed: number): Float32Array {
  const bytes = createHash("shake128", { outputLength: DIMENSIONS * 4 })
    .update(`${seed}`)
    .digest();
  // The sum of four even draws is close enough to normal.
  return Float32Array.from({ length: DIMENSIONS }, (_, at) =>
    bytes.subarray(4 * at, 4 * at + 4).reduce((sum, byte) => sum + byte, -510),
  );
}

/** Seeded vectors in clusters, with as much noise as centre. They are made ahead, so that no embedder is timed. */
function vectorsFor(lessons: number, numbers: readonly number[]): Float32Array[] {
  const centres = range(lessons / PER_CLUSTER).map((cluster) => gaussians(-1 - cluster));
  return numbers.map((number) => {
    const isCopy = number < lessons && number > 0 && number % COPY_EVERY === 0;
    const own = isCopy ? number - 1 : number;
    const [centre, noise, jitter] = [
      centres[own % centres.length] as Float32Array,
      gaussians(own),
      isCopy && gaussians(number),
    ];
    const vector = noise.map(
      (value, at) => value + (centre[at] as number) + (jitter ? 0.1 * (jitter[at] as number) : 0),
    );
    const norm = Math.sqrt(dot(vector, vector));
    return vector.map((value) => value / norm);
  });
}

function trajectory(number: number): Trajectory {
  return {
    id: `${number}`,
    input: `Task ${number}: bring the ledger of the warehouse up to date.`,
    actions: ["read the ledger", "book the orders", "check the totals"],
    outcome: "success",
  };
}

/** A persistent bank, loaded with one commit. `loadMs` ends when it has answered a first query. */
async function loadRsi(workspace: string, lessons: number) {
  const vectors = vectorsFor(lessons, range(lessons + 100));
  const queries = vectorsFor(
    lessons,
    range(QUERIES).map((index) => FIRST_QUERY + index),
  );
  const embed = async (texts: string[]) =>
    texts.map((text) => vectors[Number(/^Task (\d+)/.exec(text)?.[1] ?? 0)] as Float32Array);
  const open = (mmrLambda?: number): ReasoningBank =>
    new ReasoningBank({
      workspace,
      mmrLambda,
      embedder: { name: "seeded", embed },
      minRelevance: 0,
      variables: { PATH: process.env.PATH },
    });
  const [bank, trajectories] = [open(), range(lessons).map(trajectory)];
  const loadMs = await elapsedMs(async () => {
    assert.equal((await bank.distillBatch(trajectories)).length, lessons);
    await bank.retrieve(queries[0] as Float32Array, K);
  });
  return { bank, open, vectors: vectors.slice(0, lessons), queries, loadMs };
}

/** The share of the true `K` nearest, by a plain scan, among the ids found. */
async function recallOf(
  vectors: readonly Float32Array[],
  queries: readonly Float32Array[],
  find: (query: Float32Array) => Promise<string[]>,
): Promise<number> {
  let found = 0;
  for (const query of queries) {
    const scores = vectors.map((vector) => dot(vector, query));
    const least = Float64Array.from(scores).sort().at(-K) as number;
    found += (await find(query)).filter((id) => (scores[Number(id)] as number) >= least).length;
  }
  return found / (K * queries.length);
}

function nearestIn(bank: ReasoningBank): (query: Float32Array) => Promise<string[]> {
  return async (query) => (await bank.retrieve(query, K)).map(({ memory }) => memory.trajectory);
}

function against(measure: string, rsiMs: number, mofloMs: number, factor: number, remark = ""): Row {
  return {
    measure,
    figures: `**${times(mofloMs / rsiMs)}**: rsi ${duration(rsiMs)}; moflo ${duration(mofloMs)}${remark}`,
    target: `${factor}x faster`,
    result: judge(mofloMs >= factor * rsiMs),
  };
}

export async function bankSpeed({ folder }: Bench): Promise<Row[]> {
  const moflo = await openMoflo(DIMENSIONS);
  const { bank, open, vectors, queries, loadMs } = await loadRsi(folder, LESSONS);
  const theirs = vectors.map((vector, number) => mofloTrajectory(`${number}`, vector));
  const mofloLoadMs = await elapsedMs(async () => assert.equal((await moflo.distillBatch(theirs)).length, LESSONS));
  const asking = (one: Pick<MofloBank, "retrieve"> | ReasoningBank) => async (round: number) =>
    assert.equal((await one.retrieve(queries[round] as Float32Array, K)).length, K);
  const retrieval = against("Retrieval of 5 with MMR", ...(await alternate(QUERIES, asking(bank), asking(moflo))), 3);
  const recall = await recallOf(vectors, queries, nearestIn(open(1)));
  const removed = { rsi: 0, moflo: 0 };
  const consolidateMs = await elapsedMs(async () => {
    removed.rsi = (await bank.consolidate()).removedDuplicates;
  });
  const mofloConsolidateMs = await elapsedMs(async () => {
    removed.moflo = (await moflo.consolidate()).removedDuplicates ?? 0;
  });
  await moflo.shutdown();
  return [
    {
      ...retrieval,
      figures: `${retrieval.figures}; rsi's recall ${recall.toFixed(3)}`,
      target: "3x faster, at recall 0.99",
      result: judge(retrieval.result === "met" && recall >= 0.99),
    },
    against("Loading 10,000 lessons", loadMs, mofloLoadMs, 10),
    against(
      "Consolidation",
      consolidateMs,
      mofloConsolidateMs,
      20,
      `; of ${LESSONS / COPY_EVERY - 1} copies they removed ${removed.rsi} and ${removed.moflo}`,
    ),
  ];
}

export async function bankScaling({ folder }: Bench): Promise<Row[]> {
  const [small, large] = [
    await loadRsi(join(folder, "small"), LESSONS),
    await loadRsi(join(folder, "large"), 10 * LESSONS),
  ];
  type Loaded = typeof small;
  const tenfold = async (
    measure: string,
    rounds: number,
    most: number,
    work: (one: Loaded, round: number) => Promise<unknown>,
  ): Promise<Row> => {
    const [smallMs, largeMs] = await alternate(
      rounds,
      (round) => work(small, round),
      (round) => work(large, round),
    );
    const figures = `**${times(largeMs / smallMs)}**: ${duration(smallMs)} at 10,000 lessons; ${duration(largeMs)} at 100,000`;
    return {
      measure,
      figures,
      ...(most
        ? { target: `under ${most}x`, result: judge(largeMs < most * smallMs) }
        : { target: "", result: "reported" }),
    };
  };
  const recall = await recallOf(large.vectors, large.queries.slice(0, 100), nearestIn(large.open(1)));
  return [
    await tenfold("Retrieval", QUERIES, 10, ({ bank, queries }, round) =>
      bank.retrieve(queries[round] as Float32Array, K),
    ),
    await tenfold(
      "Recording one lesson, until it can be retrieved",
      30,
      3,
      async ({ bank, vectors, queries }, round) => {
        assert(await bank.distill(trajectory(vectors.length + round)));
        await bank.retrieve(queries[0] as Float32Array, K);
      },
    ),
    await tenfold("Opening the bank with its cache, and one retrieval", 1, 0, ({ open, queries }) =>
      open().retrieve(queries[0] as Float32Array, K),
    ),
    {
      measure: "At 100,000 lessons",
      figures: `recall ${recall.toFixed(3)}; loading took ${duration(large.loadMs)}`,
      target: "",
      result: "reported",
    },
  ];
}
