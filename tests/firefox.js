// The main flow of a review in Firefox, which Playwright drives only in a build of its own. test_review_skin.py runs it.
// Arguments: the program, the page's address, and a folder for page.png. It prints what the page showed.

import process from "node:process";
import { launch } from "puppeteer-core";

const [executablePath, address, folder] = process.argv.slice(2);
const PATIENCE_MS = 120_000;
const extraPrefsFirefox = {
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "webgl.force-enabled": true,
};
// Without a display, Firefox has no WebGL.
const browser = await launch({
  browser: "firefox",
  headless: false,
  executablePath,
  extraPrefsFirefox,
  timeout: PATIENCE_MS,
});
try {
  const page = await browser.newPage();
  const errors = [];
  const said = [];
  const text = (selector) => page.$eval(selector, (element) => element.textContent);
  const settle = async () => {
    await page.waitForSelector("body:not(.busy)");
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  };
  const press = async (key) => {
    await page.keyboard.press(key);
    await settle();
    said.push(await text("#said"));
  };
  page.on("pageerror", (error) => errors.push(String(error)));
  page.setDefaultTimeout(PATIENCE_MS);
  await page.setViewport({ width: 1280, height: 720 });
  await page.goto(address);
  await page.waitForSelector(".card");
  await page.evaluate(async () => void (await import("skin.js")));
  await page.click(".card");
  await press("t");
  await page.keyboard.type("seen in Firefox");
  await press("Escape");
  await press("o");
  const { x, y, width, height } = await (await page.$("#view1")).boundingBox();
  for (const [across, down] of [
    [-70, -70],
    [70, -70],
    [70, 70],
    [-70, 70],
  ])
    await page.mouse.click(x + width / 2 + across, y + height / 2 + down);
  await press("Enter");
  await press("c");
  await page.click("#save");
  await settle();
  await page.screenshot({ path: `${folder}/page.png` });
  const shown = { errors, said: said.filter(Boolean), saved: await text("#saved"), trouble: await text("#trouble") };
  console.log(JSON.stringify(shown));
} finally {
  await browser.close();
}
