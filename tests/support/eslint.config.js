import js from "@eslint/js";

const globals = ["AbortController", "Buffer", "URL", "console", "process", "setTimeout"];

export default [
  js.configs.recommended,
  { languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) } },
];
