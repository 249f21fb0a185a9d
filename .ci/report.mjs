// @ts-check
// Started by check-report, with the path of Chromium and a directory for screenshots.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, shots] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });

/** @type {[string, "light" | "dark", string, string, number][]} */
const cases = [
  ["small", "light", "light", "sections", 4],
  ["small", "dark", "dark", "sections", 4],
  ["large", "light", "large", "job-999", 1000],
];
for (const [file, colorScheme, shot, name, count] of cases) {
  const page = await browser.newPage({ colorScheme, viewport: { width: 1080, height: 760 } });
  page.on("request", (request) => assert.ok(request.url().startsWith("file:"), request.url()));
  page.on("pageerror", (error) => assert.fail(error));
  await page.goto(`file://${process.cwd()}/${file}.html`);
  assert.match(await page.title(), /git-prose report/);
  assert.equal(await page.locator("#graph a").count(), count);
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(background === "rgb(255, 255, 255)", colorScheme === "light");
  await page.screenshot({ path: `${shots}/${shot}.png` });

  // By keyboard alone: filter, move to the one node that is left, and open it.
  await page.keyboard.type(`/${name}`);
  assert.equal(await page.locator("#count").textContent(), `1 of ${count}`);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.match(await page.locator("#nodes details[open]").innerText(), /Truth[^]*Latest receipts/);
  await page.screenshot({ path: `${shots}/${shot}-node.png`, fullPage: true });

  await page.locator("#graph a").first().click();
  await page.locator("#n0[open]").waitFor();
  await page.setViewportSize({ width: 380, height: 700 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it scrolls sideways on a phone");
}
await browser.close();
console.log("the report works");
