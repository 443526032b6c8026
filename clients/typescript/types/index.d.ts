export { Client } from "./client.js";
export { TailspoolError } from "./errors.js";
export * from "./runs.js";
export * from "./values.js";
export { Watch } from "./watch.js";
