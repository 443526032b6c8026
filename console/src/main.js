// Starts the console: signs in, and shows the page that the address names.

import { currentView, href } from "./address.js";
import { closeOtherMenus, h, placeholder } from "./dom.js";
import { press, showKeys } from "./keys.js";
import { ListPage } from "./list/page.js";
import { Server, explain, isAbort, isKind, redeem } from "./server.js";
import { remember, setting } from "./settings.js";
import { Shell, applySettings, say } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { StreamPage } from "./stream/page.js";
import { inert } from "./text/controls.js";

/**
 * @typedef {object} Context What a page is given.
 * @property {Server} server
 * @property {Shell} shell
 * @property {AbortSignal} signal Aborted when the page is left.
 * @property {(error: unknown) => void} fail Ends the page, for what it cannot deal with.
 */

/** @type {{token: string, server: Server, shell: Shell} | undefined} */
let session;
/** @type {{stream?: string, page: ListPage | StreamPage, life: AbortController} | undefined} */
let shown;

async function route() {
  const code = new URLSearchParams(location.hash.slice(1)).get("link");
  if (code !== null) return signInByLink(code);
  const token = setting("token");
  if (!token) return askForToken("");
  if (session?.token !== token) begin(token);
  if (!session) return;

  const view = currentView();
  if (!shown || shown.stream !== view.stream) {
    const cameFrom = shown?.stream;
    leave();
    const life = new AbortController();
    const fail = (/** @type {unknown} */ error) => void (life.signal.aborted || isAbort(error) || showFailure(error));
    const context = { ...session, signal: life.signal, fail };
    const page = view.stream ? new StreamPage(context, view.stream) : new ListPage(context, cameFrom);
    shown = { stream: view.stream, page, life };
  }
  shown.page.show(view);
}

/** @param {string} token */
function begin(token) {
  leave();
  const shell = new Shell({
    signOut: () => signOut(""),
    showKeys: () => showKeys(bindings()),
    redraw: () => shown?.page.redraw(),
  });
  try {
    session = { token, shell, server: new Server(token, (error) => shell.showTrouble(error)) };
    document.body.replaceChildren(...shell.elements);
  } catch (error) {
    signOut(explain(error));
  }
}

function leave() {
  shown?.life.abort();
  say("");
  shown = undefined;
}

/** @param {string} code */
async function signInByLink(code) {
  history.replaceState(null, "", href(currentView()));
  try {
    remember("token", await redeem(code));
    await route();
  } catch (error) {
    const reason = isKind(error, "denied") ? "This link has been used, or has expired." : explain(error);
    if (!setting("token")) return askForToken(reason);
    await route();
    say(`${reason} You are still signed in as before.`);
  }
}

/** @param {string} reason */
function signOut(reason) {
  remember("token", "");
  askForToken(reason);
}

/** @param {string} reason */
function askForToken(reason) {
  leave();
  session = undefined;
  const { element, input } = signInPage(inert(reason), (token) => {
    remember("token", token);
    route();
  });
  document.title = "Sign in · Tailspool";
  document.body.replaceChildren(element);
  input.focus();
}

/** @param {unknown} error */
function showFailure(error) {
  const isDenied = isKind(error, "denied");
  if (isDenied && error.status === 401) return signOut("Your token has expired or been revoked.");
  leave();
  const action = isDenied
    ? h("button", { click: () => signOut("") }, "Use another token")
    : h("button", { click: route }, "Try again");
  const failure = placeholder(isDenied ? "Access denied" : "This cannot be shown", inert(explain(error)));
  failure.setAttribute("role", "alert");
  failure.append(action);
  session?.shell.showTrouble();
  session?.shell.main.replaceChildren(failure);
}

/** @returns {import("./keys.js").Binding[]} */
function bindings() {
  return shown ? [...shown.page.bindings, [["?"], "These keys", () => showKeys(bindings())]] : [];
}

addEventListener("popstate", route);
addEventListener("storage", () => {
  applySettings();
  if (setting("token") !== (session?.token ?? "")) route();
  else shown?.page.redraw();
});
addEventListener("keydown", (event) => press(event, bindings()));
addEventListener("pointerdown", closeOtherMenus);
addEventListener("focusin", closeOtherMenus);
applySettings();
route();
