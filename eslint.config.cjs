// Run by .ci/lint-js. A page's scripts share one scope, so each may use what the others declare.
const fs = require("node:fs");
const js = require("@eslint/js");
const globals = require("globals");

const ASSETS = "tinygrad_edu/page/assets";

const scriptsIn = (folder) =>
  fs
    .readdirSync(`${ASSETS}/${folder}`)
    .filter((name) => name.endsWith(".js"))
    .map((name) => `${ASSETS}/${folder}/${name}`);

const declaredIn = (path) =>
  [...fs.readFileSync(path, "utf8").matchAll(/^(const|let|function\*?|class) ([\w$]+)/gm)].map(
    ([, kind, name]) => [name, kind === "let" ? "writable" : "readonly"],
  );

module.exports = ["shared", "lab", "stepper"].flatMap((folder) => {
  const scope = [...scriptsIn("shared"), ...scriptsIn(folder)];
  return scriptsIn(folder).map((path) => ({
    files: [path],
    languageOptions: {
      sourceType: "script",
      globals: {
        ...globals.browser,
        ...Object.fromEntries(scope.filter((other) => other !== path).flatMap(declaredIn)),
        DATA: "readonly",
      },
    },
    rules: {
      ...js.configs.recommended.rules,
      "no-unused-vars": ["error", { vars: "local" }],
      eqeqeq: "error",
    },
  }));
});
