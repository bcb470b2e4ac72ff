import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import { createNodeResolver, importX } from "eslint-plugin-import-x";
import tseslint from "typescript-eslint";

// Which top-level folders each one may import. Everything else is refused.
const mayImport = {
  engine: [],
  drivers: ["engine"],
  providers: ["engine", "drivers"],
  components: ["engine", "providers"],
  stacks: ["engine", "components"],
  sandbox: ["engine", "drivers"],
  cli: ["engine", "drivers", "sandbox"],
};

// Each of the engine's folders may import only those before it.
const engineLayers = [
  "domain",
  "config",
  "ports",
  "scheduling",
  "pods",
  "machines",
  "checks",
  "strategies",
  "rollout",
  "rings",
  "observe",
  "actuate",
  "report",
  "controller",
  "preflight",
  "simulation",
  "capture",
];
const pureLayers = engineLayers.slice(engineLayers.indexOf("scheduling"), engineLayers.indexOf("observe"));

const sdks = ["@pulumi/*", "@aws-sdk/*", "@kubernetes/*", "google-auth-library", "undici"];
const forbiddenPackages = { engine: sdks, drivers: ["@pulumi/*"], providers: sdks.slice(1) };

function layerRule([layer, allowed]) {
  const others = Object.keys(mayImport).filter((name) => name !== layer && !allowed.includes(name));
  // A cloud's components share with its driver the names by which they speak to it.
  // A source of checks holds its own config keys.
  // A stack reads its project's other stacks, as `fleet` does.
  // `check` reads its flags by the config's rules.
  const exception =
    {
      components: "(?!drivers/(\\w+/names|checks)$)",
      stacks: "(?!drivers/project/)",
      cli: "(?!components/config/rollout$)",
    }[layer] ?? "";
  return [0, 1, 2, 3].map((depth) => ({
    files: [`${layer}/${"*/".repeat(depth)}*.ts`],
    rules: {
      "no-restricted-imports": [
        "error",
        {
          patterns: [
            {
              regex: `^(\\.\\./){${depth + 1}}${exception}(${[...others, "test", "bench"].join("|")})(/|$)`,
              message: `${layer}/ may import only: ${allowed.join(", ") || "itself"}`,
            },
            ...(forbiddenPackages[layer] ? [{ group: forbiddenPackages[layer] }] : []),
          ],
        },
      ],
    },
  }));
}

/** Lists what is allowed, so that engine/index.ts and a folder that is in no layer are refused too. */
function engineZone(layer, index) {
  const allowed = engineLayers.slice(0, index).filter((it) => it !== "ports" || !pureLayers.includes(layer));
  return {
    target: `engine/${layer}`,
    from: "engine",
    except: [layer, ...allowed],
    message: `engine/${layer}/ may import only: ${allowed.join(", ") || "itself"}`,
  };
}

const strategyName = "Literal[value=/^(surge|blue-green|in-place)$/]";

export default defineConfig(
  { ignores: ["dist", ".tools", ".sandbox"] },
  js.configs.recommended,
  tseslint.configs.strict,
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
  },
  {
    files: ["**/*.{js,mjs,cjs}"],
    languageOptions: {
      globals: Object.fromEntries(
        ["process", "console", "require", "module", "__dirname", "URL"].map((name) => [name, "readonly"]),
      ),
    },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
  { files: ["test/**"], rules: { "@typescript-eslint/no-non-null-assertion": "off" } },
  Object.entries(mayImport).flatMap(layerRule),
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
    plugins: { "import-x": importX },
    settings: {
      "import-x/extensions": [".ts"],
      "import-x/resolver-next": [createNodeResolver({ extensions: [".ts"] })],
    },
    rules: {
      "import-x/no-cycle": ["error", { includeTypes: true, ignoreExternal: true }],
      "import-x/no-restricted-paths": [
        "error",
        { basePath: import.meta.dirname, zones: engineLayers.map(engineZone) },
      ],
    },
  },
  {
    files: ["**/*.ts"],
    ignores: ["test/**", "engine/strategies/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: `:matches(BinaryExpression, SwitchCase) > ${strategyName}`,
          message: "ask the Strategy (engine/strategies) what it does, instead of comparing its name",
        },
      ],
    },
  },
);
