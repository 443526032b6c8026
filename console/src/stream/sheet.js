// A sheet over the page, for what needs more room than a row or the summary has.

import { h, icon, signButton } from "../dom.js";
import { within } from "../pacing.js";
import { explain, isAbort } from "../server.js";
import { inert } from "../text/controls.js";

/**
 * It closes when the view changes, so its links lead into the page.
 * @param {import("../main.js").Context} context
 * @param {string} name
 * @param {import("../dom.js").Child[]} header What follows the name.
 * @param {(body: HTMLElement, signal: AbortSignal) => Promise<void>} load Appends the content.
 */
export async function openSheet(context, name, header, load) {
  const life = within(context.signal);
  const busy = h("p", { class: "placeholder busy" }, "Loading");
  const body = h("div", { class: "content", tabindex: 0, autofocus: true }, busy);
  const close = signButton("Close", icon("close"), () => sheet.close());
  const heading = h("header", {}, h("h2", {}, inert(name)), ...header, close);
  /** @type {HTMLDialogElement} */
  const sheet = h("dialog", { class: "sheet", "aria-label": inert(name) }, heading, body);
  sheet.addEventListener("close", () => life.abort());
  sheet.addEventListener("click", ({ target }) => {
    if (target === sheet || (target instanceof Element && target.closest("a"))) sheet.close();
  });
  addEventListener("popstate", () => sheet.close(), { signal: life.signal });
  life.signal.addEventListener("abort", () => sheet.remove());
  document.body.append(sheet);
  sheet.showModal();
  try {
    await load(body, life.signal);
  } catch (error) {
    if (!isAbort(error)) body.append(h("p", { class: "placeholder refusal", role: "alert" }, inert(explain(error))));
  } finally {
    busy.remove();
  }
}
