import { chromium } from "playwright-core";
import { inject, onTestFinished } from "vitest";

export const { browser: executablePath } = inject("programs");

/** A page in a real browser, and all that went wrong in it or was asked of any other place. */
export async function open(url, options = {}) {
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath, args });
  onTestFinished(() => browser.close());
  const page = await browser.newPage(options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (sent) => sent.url().startsWith(new URL(".", url).href) || faults.push(sent.url()));
  await page.goto(url);
  const link = (name) => page.getByRole("link", { name }).first();
  return { page, faults, link, see: (text) => page.getByText(text).first().waitFor() };
}
