// What stands around every page: the bar, the connection's state, and passing notices.

import { BEFORE_RESIZE, checkbox, fill, h, icon, menu, withChevron } from "./dom.js";
import { moment } from "./format.js";
import { explain } from "./server.js";
import { remember, rememberInTab, setting, tabSetting } from "./settings.js";
import { inert } from "./text/controls.js";

/** @import { TailspoolError } from "../../clients/typescript/src/index.js" */

const NOTICE_MS = 4000;
const THEMES = { "": "System default", light: "Light", dark: "Dark" };
const notice = h("div", { class: "notice", role: "status" });
let noticeTimer = 0;

/**
 * @param {string} text
 * @param {boolean} [stays] Until the next notice.
 */
export function say(text, stays = false) {
  clearTimeout(noticeTimer);
  notice.textContent = inert(text);
  if (!stays) noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}

/**
 * @param {string} text
 * @param {string} what
 */
export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    say(`Copied the ${what}.`);
  } catch {
    // Plain HTTP beyond loopback has no clipboard.
    prompt(`Copy the ${what}:`, text);
  }
}

export function applySettings() {
  document.documentElement.dataset.theme = setting("theme");
  document.documentElement.classList.toggle("nowrap", setting("nowrap") !== "");
}

export class Shell {
  /** The page's own part of the bar. */
  heading = h("div", { class: "heading" });
  main = h("main");
  #trouble = h("div", { class: "trouble", role: "status" });
  #subject = h("span", { class: "subject wide" });
  #identity = h("div", { class: "identity" });

  /** @param {{signOut: () => void, showKeys: () => void, redraw: () => void}} actions */
  constructor({ signOut, showKeys, redraw }) {
    /** @param {import("./settings.js").Name} name @param {string} value */
    const set = (name, value) => {
      remember(name, value);
      applySettings();
      redraw();
    };
    const theme = h("select", {}, ...Object.entries(THEMES).map(([value, name]) => h("option", { value }, name)));
    theme.value = setting("theme");
    theme.addEventListener("change", () => set("theme", theme.value));
    const settings = menu(
      "Settings",
      [this.#subject, icon("settings")],
      this.#identity,
      h("hr"),
      h("label", { class: "choice spread" }, "Theme", withChevron(theme)),
      checkbox("Times in UTC", setting("utc") !== "", (isOn) => set("utc", isOn ? "1" : "")),
      checkbox("Wrap long lines", setting("nowrap") === "", (isOn) => set("nowrap", isOn ? "" : "1")),
      h("hr"),
      h("button", { class: "entry", click: showKeys }, "Keys", h("kbd", { "aria-hidden": "true" }, "?")),
      h("button", { class: "entry", click: signOut }, "Sign out"),
    );
    const logo = h("img", { src: "assets/console/src/icon.svg", alt: "" });
    this.home = h("a", { class: "brand" }, logo, h("span", {}, "Tailspool"));
    const bar = h("header", { class: "bar" }, this.home, this.heading, settings);
    this.elements = [bar, this.#trouble, this.main, notice];
  }

  /**
   * From a list the logo leads home, and from a stream back to the list that was shown last.
   * @param {string} [list] The address of the list that is shown.
   */
  pointHome(list) {
    if (list) rememberInTab("list", list);
    this.home.href = (!list && tabSetting("list")) || "#";
    this.home.ariaLabel = list ? "All runs" : "Back to the list";
  }

  /** @param {import("./connection.js").Identity} identity */
  showIdentity({ name, subject, scopes, streams = [], selector = {}, expires }) {
    const reach = [...streams, ...Object.entries(selector).map((pair) => pair.join("="))];
    const facts = [
      name !== subject && `Token ${name}`,
      `Scopes: ${scopes.join(", ")}`,
      reach.length > 0 && `Can access only ${reach.join(", ")}`,
      expires && `Until ${moment(expires)}`,
    ];
    fill(this.#subject, inert(subject));
    fill(
      this.#identity,
      h("p", {}, "Signed in as ", h("strong", {}, inert(subject))),
      ...facts.map((fact) => fact && h("p", { class: "dim" }, inert(fact))),
    );
  }

  /** @param {TailspoolError} [error] */
  showTrouble(error) {
    dispatchEvent(new Event(BEFORE_RESIZE));
    const why = error?.code ? inert(explain(error)) : "The server cannot be reached.";
    fill(this.#trouble, error && h("strong", { class: "busy" }, "Reconnecting"), error && ` ${why}`);
  }
}
