import { defineConfig } from "vitest/config";

export default defineConfig({
  // Node 20 needs `await using` transpiled.
  oxc: { target: "es2022" },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/services.ts", "test/support/bundle.ts"],
    // `npm run test:long` runs those with this mark in their names.
    testNamePattern: /^(?!.*\[long\])/,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
  },
});
