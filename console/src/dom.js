// Makes elements. Strings become text nodes and are never parsed, so nothing recorded can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** An event on the window: the page's own part of it is about to grow or shrink. */
export const BEFORE_RESIZE = "tailspool-before-resize";

const ICONS = {
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10zM14 14l-3.5-3.5",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  start: "M3 2.5h10M8 14V6M4.5 9.5L8 6l3.5 3.5",
  end: "M3 13.5h10M8 2v8M4.5 6.5L8 10l3.5-3.5",
  clock: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12zM8 5v3l2 1.5",
  download: "M2.5 10.5v3h11v-3M8 2v8M5 7l3 3 3-3",
  settings: "M2 5h6M12 5h2M2 11h2M8 11h6M10 7a2 2 0 1 0 0-4 2 2 0 0 0 0 4zM6 13a2 2 0 1 0 0-4 2 2 0 0 0 0 4z",
  filter: "M2 3h12L9.5 8.5v5l-3-1.5V8.5z",
  close: "M4 4l8 8M12 4l-8 8",
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function listens to the event of that name.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * Replaces the children unless they would be the same, so that a refresh spares focus and selection.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const fresh = [...h("div", {}, ...children).childNodes];
  const old = parent.childNodes;
  if (fresh.length === old.length && fresh.every((node, index) => node.isEqualNode(old[index] ?? null))) return;
  parent.replaceChildren(...fresh);
}

/**
 * Changes a node into the likeness of another, and so keeps what is scrolled or focused inside. Not for listeners.
 * @param {ChildNode} node
 * @param {ChildNode} model
 */
export function morph(node, model) {
  if (node.isEqualNode(model)) return;
  if (!(node instanceof Element && model instanceof Element) || node.tagName !== model.tagName)
    return node.replaceWith(model);
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) node.setAttribute(name, value);
  const [old, fresh] = [[...node.childNodes], [...model.childNodes]];
  old.forEach((child, index) => (fresh[index] ? morph(child, fresh[index]) : child.remove()));
  node.append(...fresh.slice(old.length));
}

/**
 * Makes these the children, and does not touch those that are in order already.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * For a button that is about to go, so that the keyboard goes on from its place.
 * @param {HTMLElement} button
 */
export function passFocus({ parentElement: heir }) {
  heir?.setAttribute("tabindex", "-1");
  heir?.focus({ preventScroll: true });
}

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

/**
 * A button that shows a sign, and needs a name.
 * @param {string} name
 * @param {Child} sign
 * @param {() => unknown} click
 * @param {string} [key]
 */
export function signButton(name, sign, click, key) {
  const title = key ? `${name} (${key})` : name;
  return h("button", { type: "button", class: "sign", "aria-label": name, title, click }, sign);
}

/**
 * A button that opens a panel. Escape closes it, and so does a click or the focus going elsewhere.
 * @param {string} name
 * @param {Child[]} face
 * @param {...Child} content
 */
export function menu(name, face, ...content) {
  const button = h("summary", { "aria-label": name, title: name }, ...face);
  const element = h("details", { class: "menu" }, button, h("div", { class: "panel" }, ...content));
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !element.open) return;
    event.stopPropagation();
    element.open = false;
    button.focus();
  });
  return element;
}

/** @param {HTMLSelectElement} select */
export function withChevron(select) {
  return h("span", { class: "select" }, select, icon("down"));
}

/** @param {Event} event */
export function closeOtherMenus({ target }) {
  for (const open of document.querySelectorAll(".menu[open]")) {
    if (!(target instanceof Node && open.contains(target))) open.removeAttribute("open");
  }
}

/**
 * @param {string} name
 * @param {boolean} checked
 * @param {(checked: boolean) => unknown} change
 */
export function checkbox(name, checked, change) {
  const box = h("input", { type: "checkbox", checked });
  box.addEventListener("change", () => change(box.checked));
  return h("label", { class: "choice" }, box, name);
}

/**
 * Stands where content would: nothing yet, nothing found, or a refusal.
 * @param {string} title
 * @param {...Child} advice
 */
export function placeholder(title, ...advice) {
  return h("div", { class: "placeholder" }, h("h2", {}, title), h("p", {}, ...advice));
}
