import { expect, test } from "vitest";
import { seededRandom } from "../../bench/simulation.ts";
import { Search } from "../../runtime/evaluate/search.ts";

const searching = (scoreAt) => new Search(async (position, trials) => trials.map(() => scoreAt(position)), 3);
const ENDS = { good: 0, bad: 30 };

test("with 10% random failures, it finds each of 30 commits, and tests at most 5 between the ends", async () => {
  const random = seededRandom(1);
  const found = { right: 0, wrong: 0, none: 0 };
  for (let run = 0; run < 600; run++) {
    const culprit = (run % 30) + 1;
    const search = searching((position) => Number(position < culprit && random() >= 0.1));
    const { good, bad, isDrop } = await search.find(ENDS);
    found[!isDrop || bad - good > 1 ? "none" : bad === culprit ? "right" : "wrong"]++;
    expect(search.tested.size).toBeLessThanOrEqual(7);
  }
  expect(found.right).toBeGreaterThanOrEqual(0.95 * 600);
  expect(found.wrong).toBeLessThanOrEqual(0.01 * 600);
});

test("with 10% random failures and no harm, it confirms a drop in under 1% of 2,000 searches", async () => {
  const random = seededRandom(2);
  let drops = 0;
  for (let run = 0; run < 2000; run++)
    drops += Number((await searching(() => Number(random() >= 0.1)).find(ENDS)).isDrop);
  expect(drops).toBeLessThan(20);
});

test("it follows partial rewards, and takes errors for no evidence", async () => {
  expect(await searching((position) => (position < 9 ? 0.8 : 0.6)).find(ENDS)).toMatchObject({ good: 8, bad: 9 });
  expect(await searching((position) => (position === 0 ? 1 : null)).find(ENDS)).toMatchObject({ isDrop: false });
  const stuck = searching((position) => (position === 15 ? null : Number(position < 9)));
  expect(await stuck.find(ENDS)).toMatchObject({ ...ENDS, isDrop: true });
  expect(stuck.tested.get(15)).toEqual({ scores: Array(9).fill(null), judged: "undecided" });
});
