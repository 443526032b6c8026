// Opens an HTML report from its file at a phone's width, and prints what it did and shows, as JSON.

import { pathToFileURL } from "node:url";
import { launch } from "../chromium.js";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 360, height: 700 } });
const requests = [];
const complaints = [];
page.on("request", (request) => requests.push(request.url()));
page.on("console", (message) => complaints.push(message.text()));
await page.goto(pathToFileURL(process.argv[2]).href);

const backgrounds = [];
for (const media of [{ colorScheme: "light" }, { colorScheme: "dark" }, { media: "print" }]) {
  await page.emulateMedia(media);
  backgrounds.push(await page.locator("html").evaluate((it) => it.computedStyleMap().get("background-color").toString()));
}
await page.emulateMedia({ media: "screen" });
const folded = await page.locator("body").innerText();
await page.locator("details").evaluateAll((all) => all.forEach((it) => (it.open = true)));
const unfolded = await page.locator("body").innerText();
const names = await page.locator("body *").evaluateAll((all) => all.flatMap((it) => [it.localName, ...it.getAttributeNames()]));
const links = await page.locator("a").evaluateAll((all) => all.map((it) => it.getAttribute("href")));
const width = await page.locator("html").evaluate((it) => it.scrollWidth);
await browser.close();

const found = { requests: requests.length, complaints, backgrounds, folded, unfolded, names: [...new Set(names)], links, width };
process.stdout.write(`${JSON.stringify(found)}\n`);
