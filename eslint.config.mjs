import { existsSync, readdirSync } from "node:fs";
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import { createNodeResolver, importX } from "eslint-plugin-import-x";
import tseslint from "typescript-eslint";

const cloudNames = readdirSync(new URL("drivers", import.meta.url))
  .map((cloud) => `drivers/${cloud}/names.ts`)
  .filter((file) => existsSync(new URL(file, import.meta.url)));

// Which top-level folders each one may import. Everything else is refused.
const mayImport = {
  engine: [],
  drivers: ["engine"],
  providers: ["engine", "drivers"],
  // A cloud's components share with its driver the names by which they speak to it.
  // A source of checks holds its own config keys.
  components: ["engine", "providers", ...cloudNames, "drivers/checks/index.ts"],
  // A stack reads its project's other stacks, as `fleet` does.
  stacks: ["engine", "components", "drivers/project"],
  sandbox: ["engine", "drivers"],
  // `check` and `bump` read rollout settings by the config's rules.
  cli: ["engine", "drivers", "sandbox", "components/config/rollout.ts"],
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

const cloudSdks = ["@aws-sdk/*", "@kubernetes/*", "google-auth-library", "undici"];
const forbiddenPackages = {
  engine: ["@pulumi/*", ...cloudSdks, "node:*", "!node:crypto", "!node:util", "!node:timers"],
  drivers: ["@pulumi/*"],
  providers: cloudSdks,
  components: cloudSdks,
  stacks: cloudSdks,
  cli: cloudSdks,
};

function packageRule([layer, group]) {
  return { files: [`${layer}/**`], rules: { "no-restricted-imports": ["error", { patterns: [{ group }] }] } };
}

function layerZone([layer, allowed]) {
  return {
    target: layer,
    from: ".",
    except: [layer, ...allowed, "node_modules", "package.json"],
    message: `${layer}/ may import only: ${allowed.join(", ") || "itself"}`,
  };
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

const USE_A_PORT = "the engine reaches the outside only through engine/ports";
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
  Object.entries(forbiddenPackages).map(packageRule),
  {
    // A forecast and the simulation tests run the engine on a virtual clock, and must repeat exactly.
    files: ["engine/**"],
    ignores: ["engine/ports/clock.ts"],
    rules: {
      "no-restricted-globals": [
        "error",
        ...["console", "fetch", "performance", "process", "setInterval", "setTimeout"].map((name) => ({
          name,
          message: USE_A_PORT,
        })),
      ],
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now", message: USE_A_PORT },
        { object: "Math", property: "random", message: USE_A_PORT },
      ],
    },
  },
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
    plugins: { "import-x": importX },
    settings: {
      "import-x/extensions": [".ts"],
      "import-x/resolver-next": [
        createNodeResolver({ extensions: [".ts"], extensionAlias: { ".js": [".ts"] } }),
      ],
    },
    rules: {
      "import-x/no-cycle": ["error", { includeTypes: true, ignoreExternal: true }],
      "import-x/no-restricted-paths": [
        "error",
        {
          basePath: import.meta.dirname,
          zones: [...Object.entries(mayImport).map(layerZone), ...engineLayers.map(engineZone)],
        },
      ],
    },
  },
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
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
