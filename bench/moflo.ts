import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { UserError } from "../primitives/errors.ts";
import { packagePath } from "../primitives/installation.ts";
import { execute } from "./processes.ts";

const VERSION = "4.12";

/** The part of moflo's ReasoningBank that is timed. */
export interface MofloBank {
  distillBatch(trajectories: object[]): Promise<{ trajectoryId: string }[]>;
  retrieve(vector: Float32Array, k: number): Promise<{ memory: { trajectoryId: string } }[]>;
  consolidate(): Promise<Record<string, number>>;
  getStats(): Record<string, number>;
  shutdown(): Promise<void>;
}

/** From the package's folder in `RSI_BENCH_MOFLO`, or else from npm. Rejects unless its index is on. */
export async function openMoflo(vectorDimension: number): Promise<MofloBank> {
  const folder = process.env.RSI_BENCH_MOFLO ?? packagePath(".venv/moflo/node_modules/moflo");
  if (!existsSync(folder)) {
    await execute("npm", [
      "install",
      "--prefix",
      packagePath(".venv/moflo"),
      "--ignore-scripts",
      `moflo@${VERSION}`,
    ]).catch((cause) => {
      throw new UserError(`moflo ${VERSION} could not be installed.`, {
        fix: "Set RSI_BENCH_MOFLO to a folder that holds the package.",
        cause,
      });
    });
  }
  const { createInitializedReasoningBank } = await import(
    pathToFileURL(join(folder, "dist/src/cli/neural/reasoning-bank.js")).href
  );
  const bank: MofloBank = await createInitializedReasoningBank({ vectorDimension, enableMofloDb: true });
  assert.equal(bank.getStats().mofloDbEnabled, 1, "moflo's index is off.");
  return bank;
}

/** moflo takes a lesson's vector from the states of its steps. */
export function mofloTrajectory(trajectoryId: string, vector: Float32Array): object {
  const steps = [
    {
      stepId: "1",
      timestamp: Date.now(),
      action: `act ${trajectoryId}`,
      stateBefore: vector,
      stateAfter: vector,
      reward: 1,
    },
  ];
  return {
    trajectoryId,
    context: trajectoryId,
    domain: "code",
    steps,
    qualityScore: 1,
    isComplete: true,
    startTime: Date.now(),
  };
}
