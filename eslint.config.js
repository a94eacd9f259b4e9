import js from "@eslint/js";

// Not all of the browser's: a forgotten variable called `name`, `top` or `event` would pass as one of those.
const GLOBALS = `Blob DecompressionStream ResizeObserver Response URLSearchParams addEventListener atob clearTimeout
  document getComputedStyle history innerWidth localStorage location matchMedia navigator performance
  requestAnimationFrame setTimeout window`.split(/\s+/);

const CONDITION = ":matches(ConditionalExpression, LogicalExpression[operator='&&'])";
const LISTENING =
  ":matches(CallExpression[callee.name=/^(addEventListener|onClick)$/], " +
  "CallExpression[callee.property.name=/^(addEventListener|forEach)$/], Property[key.name='click'])";

const RESTRICTED = {
  "ConditionalExpression ConditionalExpression": "Write a condition within a condition as an `if`.",
  [`ForOfStatement > ${CONDITION}.right`]: "Write the condition as an `if` around the loop.",
  [`${LISTENING} > ArrowFunctionExpression > ${CONDITION}.body`]: "Write the condition as an `if`.",
  ":not(ExpressionStatement, ForStatement) > AssignmentExpression": "Give an assignment a statement of its own.",
  "CallExpression[callee.object.name='Object'][callee.property.name='assign']": "Assign each, so that tsc checks it.",
  // protodump/viewer/scripts.py reads these forms of import and export, and no others.
  [[
    "ImportDefaultSpecifier",
    "ImportNamespaceSpecifier",
    "ImportExpression",
    "ImportDeclaration[specifiers.length=0]",
    "ImportDeclaration[source.value!=/^\\.\\W\\w+\\.js$/]",
  ].join()]: 'Write `import { name } from "./file.js"`.',
  [[
    "ExportDefaultDeclaration",
    "ExportAllDeclaration",
    "ExportSpecifier",
    "ExportNamedDeclaration > VariableDeclaration[kind!='const']",
    "ExportNamedDeclaration > VariableDeclaration > VariableDeclarator[id.type!='Identifier']",
  ].join()]: "Put `export` before one named const, function or class.",
};

export default [
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2023, globals: Object.fromEntries(GLOBALS.map((name) => [name, "readonly"])) },
    rules: {
      "array-callback-return": "error",
      "consistent-return": "error",
      eqeqeq: "error",
      "id-denylist": ["error", "each"],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Text from a model stays text. Build elements with elements.js.",
        })),
      ],
      "no-restricted-syntax": [
        "error",
        ...Object.entries(RESTRICTED).map(([selector, message]) => ({ selector, message })),
      ],
      "no-sequences": "error",
      "no-unused-expressions": "error",
      "no-var": "error",
      "no-void": "error",
      "one-var": ["error", "never"],
      "prefer-const": "error",
    },
  },
];
