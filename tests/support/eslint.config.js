import js from "@eslint/js";

const globals = [
  ...["AbortController", "TextDecoder", "TextEncoder", "URL", "URLSearchParams"],
  ...["btoa", "clearTimeout", "console", "crypto", "fetch", "performance", "setTimeout"],
  ...["Buffer", "process"],
];

export default [
  js.configs.recommended,
  { languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) } },
];
