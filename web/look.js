// For the tests: node look.js CHROMIUM PAGE FOLDER WIDTH HEIGHT TIME… works a page in headless Chromium, with no network.
// It saves a picture at each time, then one after a drag and one after a touch, and prints what it saw as JSON.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, file, folder, ...numbers] = process.argv.slice(2);
const [width, height, ...times] = numbers.map(Number);
const args = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"];
const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage({ viewport: { width, height }, offline: true, hasTouch: true, reducedMotion: "reduce" });
const seen = { errors: [], requests: [] };
page.setDefaultTimeout(60_000);
page.on("console", (message) => message.type() === "error" && seen.errors.push(message.text()));
page.on("request", (request) => /^(file|data|blob):/.test(request.url()) || seen.requests.push(request.url()));
page.on("pageerror", (error) => {
  throw error;
});

async function save(name) {
  await page.evaluate(() => (delete document.getElementById("view").dataset.time, dispatchEvent(new Event("resize"))));
  await page.waitForSelector("#view[data-time]");
  await page.screenshot({ path: `${folder}/${name}.png`, style: "#timeline { visibility: hidden }" });
}

await page.goto(pathToFileURL(file).href);
await page.waitForSelector("#view[data-time]");
seen.title = await page.title();
seen.moves = await page.isVisible("#timeline");
for (const [number, time] of times.entries()) {
  if (seen.moves) await page.fill("#time", String(time));
  await page.waitForSelector(`#view[data-time="${seen.moves ? time : 0}"]`);
  await save(number);
}
await page.mouse.move(width / 2, height / 3);
await page.mouse.down();
await page.mouse.move(0.7 * width, height / 3);
await page.mouse.up();
await save("dragged");
const touches = await page.context().newCDPSession(page);
for (const [type, ...touchPoints] of [["touchStart", { x: width / 2, y: 20 }], ["touchMove", { x: width / 4, y: 60 }], ["touchEnd"]]) {
  await touches.send("Input.dispatchTouchEvent", { type, touchPoints });
}
await save("touched");
if (seen.moves) {
  const before = await page.inputValue("#time");
  await page.click("#play");
  await page.waitForFunction((before) => document.getElementById("time").value !== before, before, { polling: 50 });
  seen.playing = await page.textContent("#play");
}
console.log(JSON.stringify(seen));
await browser.close();
