// Starts the console: signs in, and shows the page that the address names.

import { currentView, href } from "./address.js";
import { closeOtherMenus, h, placeholder } from "./dom.js";
import { press, showKeys } from "./keys.js";
import { loadPage, loadedPage } from "./pages.js";
import { Server, explain, isAbort, isKind, isUnknownToken, redeem, release } from "./server.js";
import { forgetTabSettings, remember, setting } from "./settings.js";
import { Shell, applySettings, say } from "./shell.js";
import { linkCode, signInPage, whyRefused } from "./sign-in.js";
import { inert } from "./text/controls.js";

/**
 * @typedef {object} Context What a page is given.
 * @property {Server} server
 * @property {Shell} shell
 * @property {AbortSignal} signal Aborted when the page is left.
 * @property {(error: unknown) => void} fail Ends the page, for what it cannot deal with.
 */

/** @type {{token: string, server: Server, shell: Shell, life: AbortController} | undefined} */
let session;
/** @type {{name: string, page: import("./pages.js").Page, life: AbortController} | undefined} */
let shown;

/** @returns {Promise<void>} */
async function route() {
  const code = linkCode(location.hash);
  if (code) return signInByLink(code);
  const token = setting("token");
  if (!token) return askForToken(setting("refusal") || (session ? "You have signed out in another tab." : ""));
  if (session?.token !== token) begin(token);
  if (!session) return;

  const view = currentView();
  const name = href({ stream: view.stream, page: view.page });
  if (shown?.name !== name) {
    leave();
    const Page = loadedPage(view);
    // The reader may have gone on to another page meanwhile.
    if (!Page) return loadPage(view).then(() => (shown ? undefined : route()), showUnloaded);
    session.shell.pointHome();
    const life = new AbortController();
    const fail = (/** @type {unknown} */ error) => void (life.signal.aborted || isAbort(error) || showFailure(error));
    const context = { server: session.server, shell: session.shell, signal: life.signal, fail };
    shown = { name, page: new Page(context, view.stream ?? ""), life };
  }
  shown.page.show(view);
}

/** A browser does not ask again for a module that has failed, so only a reload helps. */
function showUnloaded() {
  const failure = placeholder("This page could not be loaded", "The server may be down.");
  failure.setAttribute("role", "alert");
  failure.append(h("button", { click: () => location.reload() }, "Load it again"));
  if (!shown) session?.shell.main.replaceChildren(failure);
}

/** @param {string} token */
function begin(token) {
  end();
  const life = new AbortController();
  const shell = new Shell({ signOut, showKeys: () => showKeys(bindings()), redraw: () => shown?.page.redraw() });
  /** @type {import("./connection.js").Listener} */
  const listener = {
    troubled: (error) => shell.showTrouble(error),
    identified: (identity) => shell.showIdentity(identity),
    denied: showFailure,
  };
  try {
    session = { token, shell, life, server: new Server(token, listener, life.signal) };
    document.body.replaceChildren(...shell.elements);
  } catch (error) {
    forgetToken(explain(error));
  }
}

function leave() {
  shown?.life.abort();
  say("");
  shown = undefined;
}

function end() {
  leave();
  session?.life.abort();
  session = undefined;
}

/** @param {string} code */
async function signInByLink(code) {
  history.replaceState(null, "", href(currentView()));
  try {
    await signIn(await redeem(code));
  } catch (error) {
    const reason = whyRefused(error, "link");
    if (!setting("token")) return askForToken(reason);
    await route();
    say(`${reason} You are still signed in as before.`);
  }
}

/** @param {string} token */
async function signIn(token) {
  const replaced = setting("token");
  remember("token", token);
  remember("refusal", "");
  await route();
  // Nobody holds it now. If this fails, it still ends at its time.
  if (replaced && replaced !== token) release(replaced).catch(() => {});
}

async function signOut() {
  const token = setting("token");
  forgetToken("");
  try {
    await release(token);
  } catch (error) {
    if (isUnknownToken(error) || session) return;
    askForToken(
      "You are signed out, but the token could not be revoked on the server. It works until it expires or is revoked.",
    );
  }
}

/** @param {string} reason Every tab shows it. */
function forgetToken(reason) {
  remember("refusal", reason);
  remember("token", "");
  askForToken(reason);
}

/** @param {string} reason */
function askForToken(reason) {
  end();
  forgetTabSettings();
  const { element, input } = signInPage(inert(reason), signIn);
  document.title = "Sign in · Tailspool";
  document.body.replaceChildren(element);
  input.focus();
}

/** @param {unknown} error */
function showFailure(error) {
  // Another tab has signed in or out, and this one has yet to hear of it.
  if (session?.token !== setting("token")) return route();
  if (isUnknownToken(error)) return forgetToken("Your token has expired or been revoked.");
  const isDenied = isKind(error, "denied");
  leave();
  const action = isDenied
    ? h("button", { click: signOut }, "Use another token")
    : h("button", { click: route }, "Try again");
  const failure = placeholder(isDenied ? "Access denied" : "This cannot be shown", inert(explain(error)));
  failure.setAttribute("role", "alert");
  failure.append(action);
  session?.shell.showTrouble();
  session?.shell.main.replaceChildren(failure);
}

/** @returns {import("./keys.js").Binding[]} */
function bindings() {
  return shown ? [...shown.page.bindings, [["?"], "Show these keys", () => showKeys(bindings())]] : [];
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
