// The form that asks for a token, or a link.

import { h } from "./dom.js";
import { check, explain, isUnknownToken, redeem } from "./server.js";

/**
 * @param {string} reason Why the reader is here, if not for the first time.
 * @param {(token: string) => void} onToken
 */
export function signInPage(reason, onToken) {
  const input = h("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "off",
    "aria-describedby": "refusal",
  });
  const refusal = h("p", { id: "refusal", class: "refusal", role: "alert" }, reason);
  const button = h("button", { class: "primary" }, "Sign in");

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    button.disabled = true;
    refusal.textContent = "";
    try {
      onToken(await tokenFor(input.value.trim()));
    } catch (error) {
      refusal.textContent = whyRefused(error, linkCode(input.value) ? "link" : "token");
      input.select();
    }
    button.disabled = false;
  }

  const form = h(
    "form",
    { submit },
    h("h1", {}, h("img", { src: "assets/console/src/icon.svg", alt: "" }), "Tailspool"),
    h("label", { for: "token" }, "Token"),
    input,
    refusal,
    button,
    h("p", { class: "dim" }, "Or run this on the server's machine, and paste the one-time link that it prints:"),
    h("code", {}, "tailspool token link"),
  );
  return { element: h("main", { class: "sign-in" }, form), input };
}

/**
 * @param {unknown} error
 * @param {"link" | "token"} what Was given.
 */
export function whyRefused(error, what) {
  if (!isUnknownToken(error)) return explain(error);
  return what === "link" ? "This link has been used, or has expired." : "This token is unknown, expired or revoked.";
}

/** @param {string} address */
export function linkCode(address) {
  return /[#&]link=([\w-]+)/.exec(address)?.[1];
}

/** @param {string} pasted A token, a link, or a link's code, which looks like a token. */
async function tokenFor(pasted) {
  const code = linkCode(pasted);
  if (code) return redeem(code);
  try {
    await check(pasted);
    return pasted;
  } catch (error) {
    if (isUnknownToken(error)) return redeem(pasted);
    throw error;
  }
}
