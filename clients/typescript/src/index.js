// Read, watch and append to the streams of a Tailspool server, from Node or a browser.

export { Client } from "./client.js";
export { TailspoolError } from "./errors.js";
export * from "./runs.js";
export * from "./values.js";
export { Watch } from "./watch.js";
